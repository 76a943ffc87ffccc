import json
import re

import pytest

from tests.support.api import Script
from tests.support.mcp_server import CALLS
from tests.upgrade.ended import ENDED
from tests.upgrade.live import LIVE, MCP_AUTHORIZATION

pytestmark = [pytest.mark.infrastructure, pytest.mark.timeout(600)]

EVERYTHING = [*ENDED, *LIVE, "queued_with_no_worker"]


def strings(value):
    match value:
        case str():
            yield value
        case dict():
            yield from strings(list(value.values()))
        case list():
            for item in value:
                yield from strings(item)


def next_request(stored):
    """What the model is sent for the Session's next turn."""
    turn, script = stored.finished, Script()
    [admission] = (body for body, _, admitted in turn.api.admissions if admitted is turn)
    names = {name: admission[name] for name in ("agent_key", "tenant_key") if name in admission}
    following = turn.api.run(
        script, provider=admission["spec"]["model"]["provider"], session_id=turn.session_id, **names
    )
    assert following.ending == ("completed", "end_turn"), script.requests
    [body] = script.bodies
    return body


def assert_remembers(body, stored):
    # A script spells out what the model is to say, so it would pass for any reply that was lost.
    sent = "\n".join(string.partition("@@{")[0] for string in strings(body))
    assert re.search(".*".join(map(re.escape, stored.recalled)), sent, re.DOTALL), (stored.recalled, sent)
    assert [words for words in stored.forgotten if words in sent] == []


@pytest.mark.parametrize("name", EVERYTHING)
def test_a_turn_comes_to_its_ending(upgrade, name):
    stored = upgrade.stored[name]
    assert stored.finished.ending == stored.ending


@pytest.mark.parametrize("name", EVERYTHING)
def test_the_next_turn_sends_the_model_its_history(upgrade, name):
    assert_remembers(next_request(upgrade.stored[name]), upgrade.stored[name])


def test_output_submitted_before_the_upgrade_is_published_after_it(upgrade):
    assert upgrade.stored["waiting_with_its_output_submitted"].finished.invocation["structured_output"] == {"z": 1}


def test_a_turn_keeps_its_mcp_tools_and_headers_and_repeats_no_call(upgrade):
    stored = upgrade.stored["waiting_between_mcp_calls"]
    assert CALLS[stored.finished.invocation["metadata"]["mcp_tag"]] == [MCP_AUTHORIZATION] * 2
    before, after = stored.sent_by_release[0]["body"], stored.script.bodies[0]
    assert [tool["name"] for tool in after["tools"]] == [tool["name"] for tool in before["tools"]]


def test_the_release_still_runs_turns_and_compacts_after_the_migration(upgrade):
    stored = upgrade.stored["summary_after_migrating"]
    assert stored.finished.ending == stored.ending
    sent = json.dumps(stored.sent_by_release[0]["body"])
    assert "The gist." in sent and "Long ago." not in sent


def test_a_session_that_the_release_compacted_after_the_migration_goes_on(upgrade):
    assert "Long ago." not in json.dumps(next_request(upgrade.stored["summary_after_migrating"]))


def test_a_summary_that_the_release_wrote_after_the_migration_is_not_written_again(upgrade):
    stored = upgrade.stored["summary_after_migrating"]
    assert_remembers(next_request(stored), stored)
