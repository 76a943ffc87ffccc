"""What the release stored, before the migration and after it, is in the ledger."""

import json

import pytest
from turnkeep_client import Client

from tests.business.support import cost, records, totals
from tests.support.api import unique

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(600)]


@pytest.mark.parametrize("who", ["user", "latecomer"])
def test_the_ledger_holds_every_stored_call(upgrade, who):
    api = getattr(upgrade, who)
    for stored in upgrade.stored.values():
        assert stored.finished
    days, found = api.get("/v1/usage/daily")["items"], records(api)
    reported = [record for record in found if not record["estimated"]]
    assert len(reported) == sum(day["model_calls"] for day in days) > 0
    for count in ("input_tokens", "output_tokens"):
        assert sum(record[count] for record in reported) == sum(day[count] for day in days)
    assert cost(totals(api, "user_key,day")) == cost(totals(api)) == cost(filter(_is_priced, found))
    for turn in api.pages("/v1/invocations", status="completed"):
        its = [record for record in reported if record["invocation_id"] == turn["id"] and record["purpose"] == "turn"]
        assert not its or {record["credential_source"] for record in its} == {turn["provenance"]["credential_source"]}
    assert sum(bool(record["invocation_id"]) for record in reported) > len(reported) * 0.8


def _is_priced(record):
    return record["estimated_cost_usd"] is not None


def test_all_of_it_can_be_exported_and_imported(upgrade):
    source = Client(upgrade.user.url, upgrade.user.key)
    target = Client(upgrade.user.url, upgrade.installation.cli("keys", "create", "--app", unique()))
    lines = list(source.export_sessions())
    target.import_export(lines)

    def said(export):
        messages = (line["message"] for line in map(json.loads, export) if line["type"] == "message")
        return [(message["created_at"], message["content"][0].get("text")) for message in messages]

    assert set(said(target.export_sessions())) >= set(said(lines)) != set()
