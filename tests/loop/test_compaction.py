import json

from tests.support.api import LOOKUP, Script, calling

POLICY = {"compaction": {"trigger_tokens": 4096}}
LONG = "OLD " * 5000


def long_session(api, summary_step):
    """The summary is asked for with the old input in it, so its script answers that call too, as a first step."""
    script = Script(summary_step | calling("lookup"), {"say": "ok"})
    turn = api.admit(script, spec={"tools": [LOOKUP]}, session_options=POLICY)
    turn.answer(content=LONG)
    return turn.finish(), script


def test_earlier_turns_become_a_summary_and_the_transcript_stays_whole(api):
    first, script = long_session(api, {})
    sent = first.then()
    assert len(script.requests) == 3 and LONG[:400] in json.dumps(script.bodies[2])
    summary, _ = sent["messages"]
    assert "no tools left" in summary["content"][0]["text"] and "tcal_" not in json.dumps(sent)
    assert len(first.then()["messages"]) == 4 and len(script.requests) == 3
    assert len(api.pages(f"{first.session_path}/messages")) == 8
    turns, [day] = api.pages("/v1/invocations"), api.get("/v1/usage/daily")["items"]
    assert sum(turn["usage"]["iterations"] for turn in turns) == 4
    assert (api.get(first.session_path)["usage"]["iterations"], day["model_calls"], day["invocations"]) == (5, 5, 3)


def test_a_failed_compaction_does_not_fail_the_turn(api):
    first, _ = long_session(api, {"fail": [None, 500]})
    assert LONG in json.dumps(first.then())


def test_the_policy_is_resolved_and_binds_the_provider(api):
    turn = api.run(session_options={"compaction": {"trigger_tokens": "auto"}})
    model = {"provider": "anthropic", "id": "claude-sonnet-5"}
    assert api.get(turn.session_path)["compaction"] == {"trigger_tokens": 600_000, "model": model}
    api.refused(400, session_id=turn.session_id, provider="openai")
    api.refused(400, model="uncataloged", session_options={"compaction": {"trigger_tokens": "auto"}})
    for other in ({"provider": "openai", "id": "gpt-5.4"}, model | {"id": "uncataloged"}):
        api.refused(400, session_options={"compaction": {"trigger_tokens": 5000, "model": other}})
