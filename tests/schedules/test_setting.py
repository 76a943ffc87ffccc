"""Making, reading and deleting schedules."""

import pytest

from models.access import crypto
from tests.schedules.support import fire, make_due, put, request
from tests.support.api import LOOKUP, turn_body


def test_a_schedule_is_read_as_it_was_put_and_is_gone_once_deleted(api):
    sent = request("a\0b", spec={"mcp_servers": [{"name": "s", "url": "https://localhost", "headers": {"A": "b"}}]})
    made = put(api, "reports/é", cron=" 30 2  29 feb *\n", timezone="asia/kolkata", request=sent)
    assert (made["cron"], made["timezone"], made["next_at"][4:]) == (
        "30 2 29 feb *",
        "Asia/Kolkata",
        "-02-28T21:00:00Z",
    )
    del sent["spec"]["mcp_servers"][0]["headers"]
    assert made["request"] == sent and api.pages("/v1/schedules") == [api.get("/v1/schedules/reports/é")] == [made]
    assert not api.pages("/v1/sessions") and not api.pages("/v1/agents")
    api.expect(204, "DELETE", "/v1/schedules/reports/é")
    api.expect(404, "GET", "/v1/schedules/reports/é")


def test_a_time_with_no_offset_is_read_in_the_timezone(api):
    assert put(api, at="2999-07-01T09:00:00", timezone="Europe/Paris")["next_at"] == "2999-07-01T07:00:00Z"


def test_putting_it_again_keeps_a_firing_that_is_due_and_pausing_drops_it(api, stack):
    stack.sql("UPDATE schedules SET next_at = '2020-01-01Z' WHERE id = %s", (schedule := put(api))["id"])
    assert put(api, request=request("other words"))["next_at"] == "2020-01-01T00:00:00Z"
    assert put(api, paused=True)["next_at"] is None
    make_due(stack, schedule)
    assert api.expect(200, "PATCH", "/v1/schedules/nightly", {"paused": False})["next_at"] == schedule["next_at"]


def test_each_tenant_has_its_own_keys(api, new_api):
    one, other = (new_api(api.app, tenant_key=tenant) for tenant in ("one", "other"))
    first, second = put(one), put(other)
    assert one.pages("/v1/schedules") == [first] and other.get("/v1/schedules/nightly") == second
    assert "Several tenants" in api.expect(400, "DELETE", "/v1/schedules/nightly")["message"]
    put(one, status=403, request=request(tenant_key="other"))
    api.expect(204, "DELETE", "/v1/schedules/nightly", tenant_key="one")
    assert api.get("/v1/schedules/nightly") == second


@pytest.mark.parametrize(
    ("members", "place"),
    [
        *(
            ({"cron": cron}, "/cron")
            for cron in ("", " ", "* * * *", "* * * * * *", "61 * * * *", "0 0 30 2 *", "@reboot")
        ),
        ({"cron": "0 0 */31 2 1#5"}, "/cron"),
        ({"cron": "@daily", "at": "2999-01-01T00:00:00Z"}, "/cron"),
        *(({"at": at}, "/at") for at in ("2999-01-01T00:00:00", "tomorrow", "9999-12-31T23:59:59-10:00", 5)),
        *(({"timezone": zone}, "/timezone") for zone in ("Mars/Olympus", "../etc/passwd", "+02:00")),
        ({"request": turn_body()}, "/request/idempotency_key"),
        ({"request": request(provider="nobody", model="m")}, "/request/spec/model/provider"),
        ({"request": request(notify={"url": "https://localhost/a"})}, "/request/notify"),
        (
            {"request": request(session_options={"compaction": {"trigger_tokens": "auto"}}, provider="local")},
            "/request/session_options",
        ),
        ({"request": request(spec={"tools": [LOOKUP | {"input_schema": {"type": 1}}]})}, "/request/spec/tools/0"),
    ],
)
def test_a_bad_schedule_is_refused_at_once(api, members, place):
    assert put(api, status=400, **members)["message"].startswith(place)


@pytest.mark.infrastructure
def test_a_tenant_has_only_so_many(own_stack):
    api = own_stack("serve", TURNKEEP_TENANT_SCHEDULES="2").api
    put(api, "a"), put(api, "b"), put(api, "a"), put(api, request=request(tenant_key="other"))
    assert put(api, "c", status=403)["details"]["reason"] == "too_many_schedules"
    api.expect(204, "DELETE", "/v1/schedules/a")
    put(api, "c")


def test_a_request_in_the_form_in_which_it_was_first_stored_still_fires(api, stack):
    stored = """{"agent_key": "agent", "session_options": {"compaction": null, "retention": {"ttl_seconds": 3600}},
        "content": [{"type": "text", "text": "hello"}], "media": {},
        "spec": {"model": {"provider": "echo", "id": "echo"}},
        "spec_as_sent": {"model": {"provider": "echo", "id": "echo"}}, "credentials": [], "if_active": "reject"}"""
    stack.sql("UPDATE schedules SET sealed = %s WHERE id = %s", crypto.encrypt(stored), (schedule := put(api))["id"])
    assert fire(api, stack, schedule)["status"] == "admitted"
