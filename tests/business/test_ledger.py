"""Every paid call is in the ledger once, whatever becomes of its reply, its turn or its Session."""

import csv
import io
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from tests.business.support import cost, records, totals
from tests.conversations.support import Chat, exchange
from tests.loop.test_compaction import long_session
from tests.loop.test_review_and_search import FOUND, SEARCHING, search
from tests.support.api import LOOKUP, Script, calling
from tests.support.stack import eventually


def test_a_record_says_who_spent_what(api):
    turn = api.run(Script({"say": "ok", "out": 700}), tenant_key="acme", user_key="ann")
    [record], usage = records(api), turn.invocation["usage"]
    expected = {"tenant_key": "acme", "user_key": "ann", "agent_key": "agent", "invocation_id": turn.id}
    expected |= {"provider": "anthropic", "model": "claude-sonnet-5", "credential_source": "platform"}
    expected |= {"input_tokens": usage["input_tokens"], "output_tokens": 700, "estimated": False}
    assert record.items() >= (expected | {"estimated_cost_usd": usage["estimated_cost"]["total"]}).items()


def test_a_cost_outlives_a_cancel_a_replacement_and_its_session(api):
    turn = api.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]}, tenant_key="acme")
    turn.wait_for("waiting")
    turn.post("cancel")
    again = api.run(replaces=turn.id)
    Chat.of(turn).fork().add(exchange("free", "of charge"))
    api.expect(204, "DELETE", turn.session_path)
    assert [record["invocation_id"] for record in records(api)] == [turn.id, again.id]
    assert cost(records(api)) == cost(totals(api)) == Decimal(str(api.get("/v1/tenants/acme")["spent_usd"])) > 0


def test_a_call_that_is_hung_up_on_is_estimated(api):
    stopped, cancelled, erased = (Chat(api).speaking()[0] for _ in range(3))
    stopped.post("interrupt", {"immediate": True})
    cancelled.post("cancel")
    api.expect(204, "DELETE", erased.session_path)
    found = records(api, 3)
    assert sorted(record["invocation_id"] for record in found) == [stopped.id, cancelled.id, erased.id]
    assert all(record["estimated"] and record["input_tokens"] and record["estimated_cost_usd"] for record in found)


def test_a_refused_try_is_free_and_a_broken_one_is_not(api):
    api.run(Script({"say": "one two", "fail": [500, 429, "cut"]}))
    assert [record["estimated"] for record in records(api)] == [True, False]


def test_a_reply_that_fails_its_turn_is_counted(api):
    turn = api.run(Script({"stop": "refusal", "out": 33}))
    assert turn.ending[0] == "failed"
    assert [(record["output_tokens"], record["estimated"]) for record in records(api)] == [(33, False)]


def test_summaries_and_searches_are_counted(api):
    long_session(api, {})[0].then()
    assert [record["purpose"] for record in records(api)].count("compaction") == 1
    turn = api.run(Script({"blocks": [SEARCHING, FOUND], "say": "High."}), spec=search())
    record, tokens = records(api)[-1], Decimal(str(turn.invocation["usage"]["estimated_cost"]["total"]))
    assert (record["web_searches"], cost([record])) == (1, tokens + Decimal("0.01"))


def test_a_model_with_no_price_is_not_taken_for_free(api):
    api.run(provider="local")
    [record], [total] = records(api), totals(api)
    assert (record["estimated_cost_usd"], total["calls"], total["unpriced_calls"]) == (None, 1, 1)


def test_a_kept_cursor_passes_no_record_by(api):
    seen, cursor = [], None
    with ThreadPoolExecutor(8) as pool:
        turns = [pool.submit(api.run, tenant_key=str(number % 3)) for number in range(40)]

        def poll():
            nonlocal cursor
            page = api.get("/v1/usage/records", cursor=cursor, limit=7)
            seen.extend(page["items"])
            cursor = page["next_cursor"]
            return len(seen) >= len(turns)

        eventually(poll)
    assert seen == records(api)
    assert sorted(record["invocation_id"] for record in seen) == sorted(turn.result().id for turn in turns)
    assert api.get("/v1/usage/records", cursor=cursor) == {"items": [], "has_more": False, "next_cursor": cursor}
    api.expect(400, "GET", "/v1/usage/records", cursor=cursor, tenant_key="1")


def test_csv_cells_stay_text(api):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", 'a,"b"\r\n=c', "plain"]
    for name in names:
        api.run(tenant_key=name, user_key=name, agent_key=name)
    by_header = api.send("GET", "/v1/usage/records", headers={"Accept": "text/csv"})
    assert by_header.text == api.send("GET", "/v1/usage/records", format="csv").text
    rows = list(csv.DictReader(io.StringIO(by_header.text, newline="")))
    for column in ("tenant_key", "user_key", "agent_key"):
        assert [row[column] for row in rows] == [*(f"'{name}" for name in names[:6]), *names[6:]]
    assert cost(rows) == cost(records(api))
    assert records(api, cursor=by_header.headers["X-Next-Cursor"]) == []


def test_sums_agree_with_the_records_under_any_grouping(api, new_api):
    for tenant, user, provider in [("a", "u", "anthropic"), ("a", "v", "openai"), ("b", "u", "openai")] * 2:
        api.run(tenant_key=tenant, user_key=user, provider=provider)
    api.run()
    unposted, found = totals(api, "user_key"), records(api)
    assert totals(api, "user_key") == unposted
    for group_by in ("tenant_key", "user_key", "agent_key", "model", "tenant_key,user_key,model,day"):
        grouped = totals(api, group_by, limit=1)
        assert cost(grouped) == cost(found)
        for total in grouped:
            names = [name for name in group_by.split(",") if name != "day"]
            its = [record for record in found if all(record[name] == total[name] for name in names)]
            assert (total["calls"], cost([total])) == (len(its), cost(its))
    tenant = new_api(api.app, tenant_key="a")
    assert records(tenant) == records(api, tenant_key="a") and totals(tenant)[0]["calls"] == 4
    tenant.expect(403, "GET", "/v1/usage/summary", tenant_key="b")
    assert [len(records(api, **whose)) for whose in ({"user_key": "u"}, {"default_tenant": "true"})] == [4, 1]


def test_dates_bound_records_and_sums(api):
    api.run()
    today = datetime.fromisoformat(records(api)[0]["occurred_at"]).date()
    for start, end, count in [(0, 0, 1), (-9, -1, 0), (1, 9, 0), (-9, 9, 1)]:
        days = {"start_date": today + timedelta(start), "end_date": today + timedelta(end)}
        assert len(records(api, **days)) == totals(api, **days)[0]["calls"] == count
    api.expect(400, "GET", "/v1/usage/summary", start_date=today, end_date=today - timedelta(1))
    api.expect(400, "GET", "/v1/usage/summary", group_by="colour")


def test_the_longest_names_do_not_hold_up_the_ledger(api):
    chance = random.Random(1)
    names = ("".join(chr(chance.randrange(0x10000, 0x20000)) for _ in range(255)) for _ in range(4))
    api.run(**dict(zip(("tenant_key", "user_key", "agent_key", "model"), names, strict=True)), provider="local")
    assert len(records(api)) == len(totals(api, "user_key,agent_key,model")) == 1


def test_turns_are_listed_by_time(api):
    first, second = (api.run().invocation for _ in range(2))
    for query, expected in [
        ({"created_after": second["created_at"]}, [second]),
        ({"created_before": second["created_at"]}, [first]),
        ({"created_after": first["created_at"][:10], "created_before": datetime.now(UTC)}, [second, first]),
    ]:
        assert [turn["id"] for turn in api.pages("/v1/invocations", limit=1, **query)] == [
            one["id"] for one in expected
        ]
    api.expect(400, "GET", "/v1/invocations", created_after="2027-01-01T00:00:00")
