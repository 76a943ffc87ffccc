"""What an Admin key does for its App, and for no other."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest

from tests.api.test_credentials import key_used, source
from tests.business.support import reason, set_tenant
from tests.outbound.test_deliveries import is_signed
from tests.support.api import Api, unique
from tests.support.peers import reply
from tests.support.stack import eventually


def mint(admin, status=201, **members):
    return admin.expect(status, "POST", "/v1/keys", {"profile": "runtime", **members})


def identity(api):
    return api.get("/v1/identity")["authentication"]


def test_an_admin_key_is_a_runtime_key_and_more(api, admin, stack):
    assert [(identity(one)["effective_profile"], identity(one)["is_admin"]) for one in (api, admin)] == [
        ("Runtime", False),
        ("Runtime", True),
    ]
    assert admin.run().output_text == "ok"
    narrow = stack.cli("keys", "create", "--app", api.app, "--profile", "admin", "--tenant", "acme", check=False)
    assert narrow.returncode and "whole App" in narrow.stderr
    mint(admin, 400, profile="admin", tenant_key="acme")


def test_a_key_is_shown_once_listed_and_revoked(admin, stack):
    made = mint(admin, profile="Viewer", tenant_key="acme", name="reports", idempotency_key="k")
    caller = Api(admin.url, made["key"])
    assert identity(caller)["tenant_key"] == "acme"
    assert mint(admin, profile="viewer", tenant_key="acme", name="reports", idempotency_key="k") == made | {"key": None}
    assert mint(admin, 409, idempotency_key="k")["code"] == "idempotency_conflict"
    assert [key | {"key": made["key"]} for key in admin.pages("/v1/keys", tenant_key="acme")] == [made]
    assert len(admin.pages("/v1/keys", limit=1)) == 3 and made["key"] not in stack.dump()
    for _ in range(2):
        admin.expect(204, "DELETE", f"/v1/keys/{made['id']}")
    eventually(lambda: caller.send("GET", "/v1/identity").status_code == 401)


def test_racing_replays_make_one_key(admin):
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda _: mint(admin, name="raced", idempotency_key="k"), range(8)))
    assert len({key["id"] for key in made}) == 1 == [key["name"] for key in admin.pages("/v1/keys")].count("raced")
    [shown] = [key["key"] for key in made if key["key"]]
    assert identity(Api(admin.url, shown))["credential_id"] == made[0]["id"]


def test_a_key_expires(admin, stack):
    mint(admin, 400, expires_at="2020-01-01T00:00:00Z")
    lasting, expired = (mint(admin, expires_at=(datetime.now(UTC) + timedelta(hours=1)).isoformat()) for _ in range(2))
    stack.sql("UPDATE api_keys SET expires_at = now() WHERE id = %s", expired["id"])
    assert [Api(admin.url, key["key"]).send("GET", "/v1/identity").status_code for key in (lasting, expired)] == [
        200,
        401,
    ]


def test_an_admin_key_reaches_no_other_app(api, admin, new_api):
    stranger, turn = new_api(profile="admin"), api.run(tenant_key="acme")
    admin.expect(200, "PUT", "/v1/provider-keys/anthropic", {"api_key": "ours"})
    erasure = admin.expect(202, "POST", "/v1/erasures", {"idempotency_key": "k", "tenant_key": "gone"})
    stranger.expect(404, "DELETE", f"/v1/keys/{identity(api)['credential_id']}")
    stranger.expect(404, "DELETE", "/v1/provider-keys/anthropic")
    stranger.expect(404, "GET", f"/v1/erasures/{erasure['id']}")
    mint(stranger, 404, session_id=turn.session_id)
    lists = ("keys", "provider-keys", "tenants", "usage/records")
    assert [len(stranger.pages(f"/v1/{name}")) for name in lists] == [1, 0, 0, 0]


def test_a_tenants_key_stored_over_http_pays_for_its_turns(api, admin, stack):
    path, secret = "/v1/provider-keys/Anthropic", unique()
    stored = admin.expect(200, "PUT", path, {"api_key": f"{secret}\r\n"}, tenant_key="acme")
    assert admin.pages("/v1/provider-keys") == [stored] and secret not in str(stored) + stack.dump()
    assert key_used(api, tenant_key="acme") == ("tenant_byok", secret)
    assert key_used(api, tenant_key="acme", **source("platform"))[0] == "platform"
    assert key_used(api, tenant_key="acme", provider="openai")[0] == key_used(api, tenant_key="other")[0] == "platform"
    set_tenant(admin, use_own_keys=False)
    assert key_used(api, tenant_key="acme")[0] == "platform"
    admin.expect(204, "DELETE", path, tenant_key="acme")
    admin.expect(404, "DELETE", path, tenant_key="acme")
    admin.expect(400, "PUT", "/v1/provider-keys/nobody", {"api_key": secret})


def test_the_command_says_whether_a_tenants_key_is_used(api, stack):
    command = ("provider-keys", "set", "--app", api.app, "--provider", "anthropic", "--tenant", "acme")
    assert "use_own_keys is off" in stack.cli(*command, stdin=b"own", check=False).stderr
    assert key_used(api, tenant_key="acme")[0] == "platform"
    for more in (["--use-own-keys"], []):
        assert "use_own_keys is on" in stack.cli(*command, *more, stdin=b"own", check=False).stderr
    assert key_used(api, tenant_key="acme") == ("tenant_byok", "own")


def test_a_failed_notification_is_resent_with_the_new_signing_key(api, admin, new_api, endpoint):
    first = admin.expect(201, "POST", "/v1/signing-keys", {"idempotency_key": "k"})
    assert admin.expect(201, "POST", "/v1/signing-keys", {"idempotency_key": "k"}) == first
    turn = api.run(notify={"url": (target := endpoint(reply(status=400), reply())).url})
    [failed] = eventually(lambda: admin.pages("/v1/deliveries"))
    assert (failed["status"], failed["invocation_id"]) == ("failed", turn.id)
    second, path = admin.expect(201, "POST", "/v1/signing-keys"), f"/v1/deliveries/{failed['id']}/retry"
    new_api(profile="admin").expect(404, "POST", path)
    admin.expect(202, "POST", path, {"idempotency_key": "k"})
    assert list(map(is_signed, target.wait_for(2), (first["secret"], second["secret"]))) == [True, True]
    eventually(lambda: not admin.pages("/v1/deliveries"))
    admin.expect(202, "POST", path, {"idempotency_key": "k"})
    assert admin.expect(201, "POST", "/v1/signing-keys", {"idempotency_key": "k"})["secret"] is None


def test_a_suspended_tenant_is_refused_and_can_still_be_read(api, admin):
    turn = api.run(tenant_key="acme", idempotency_key="k")
    assert set_tenant(admin, suspended=True)["suspended"]
    for naming in ({"tenant_key": "acme"}, {"session_id": turn.session_id}, {"replaces": turn.id}):
        assert reason(api.refused(403, **naming)) == "tenant_suspended"
    assert api.admit(tenant_key="acme", idempotency_key="k").id == turn.get()["id"]
    api.run(tenant_key="other")
    set_tenant(admin, suspended=False)
    turn.then()


@pytest.mark.parametrize(
    "patch",
    [{"spend_cap": {"usd": -1, "period": "day"}}, {"spend_cap": {"usd": 1}}, {"suspended": "yes"}, {"spent_usd": 0}],
)
def test_a_bad_setting_changes_nothing(admin, patch):
    admin.expect(400, "PATCH", "/v1/tenants/acme", patch)
    admin.expect(404, "GET", "/v1/tenants/acme")


@pytest.mark.parametrize("tenant_key", ["a/b", "/a", "a/", "a\nb", "100%"])
def test_any_key_names_its_tenant(admin, tenant_key):
    assert set_tenant(admin, quote(tenant_key, safe=""), suspended=True)["tenant_key"] == tenant_key
    admin.refused(403, tenant_key=tenant_key)


def test_tenants_are_listed_whatever_made_them(api, admin, new_api):
    api.run()
    api.expect(204, "DELETE", api.run(tenant_key="spent").session_path)
    api.expect(201, "POST", "/v1/sessions", {"tenant_key": "opened"})
    set_tenant(admin, "Ünï 😀")
    keyed = new_api(api.app, tenant_key="keyed")
    listed = api.pages("/v1/tenants", limit=3)
    assert [(one["tenant_key"], one["spent_usd"] > 0) for one in listed] == [
        *(("keyed", False), ("opened", False), ("spent", True), ("Ünï 😀", False))
    ]
    assert keyed.pages("/v1/tenants") == [keyed.get("/v1/tenants/keyed")] == listed[:1]
