import json

import pytest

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


RESULT, SUMMARY = "R" * 10_000, {"say": "SUMMARY"}  # 2,500 tokens
SMALL_WINDOW = {"spec": {"tools": [LOOKUP], "limits": {"max_iterations": 20}}}
SMALL_WINDOW["session_options"] = {"compaction": {"trigger_tokens": 8000}}


@pytest.mark.parametrize("calls_a_reply", [1, 10])
def test_a_long_tool_loop_compacts_as_often_as_it_must(api, calls_a_reply):
    replies = 10 // calls_a_reply
    script = Script(*[calling(*["lookup"] * calls_a_reply)] * replies, {"say": "done"}, window=16_000, summary=SUMMARY)
    turn = api.admit(script, **SMALL_WINDOW)
    for _ in range(replies):
        turn.answer(content=f"{script.text} {RESULT}")  # so that the provider knows each piece of a transcript
    assert (turn.finish().output_text, turn.invocation["usage"]["iterations"]) == ("done", replies + 1)
    summarized = [request for request in script.requests if request["step"] == "summary" and not request["refused"]]
    assert len(summarized) >= 2
    request, summary = script.bodies[-1]["messages"][0]["content"]
    assert request["text"] == script.text and "SUMMARY" in summary["text"]
    read = json.dumps([one["body"] for one in summarized] + script.bodies[-1:])
    assert read.count("R" * 100) >= 10 * 99


def test_a_cancelled_turns_work_leaves_the_summary_too(api):
    first, _ = long_session(api, {})
    first.then()
    script = Script(calling("lookup"), summary={"say": "CANCELLED-WORK"})
    turn = api.admit(script, session_id=first.session_id, spec=SMALL_WINDOW["spec"])
    for _ in range(3):
        turn.answer(content=RESULT)
    turn.wait_for("waiting")
    assert "CANCELLED-WORK\\n" in json.dumps(script.bodies[-1])
    turn.post("cancel")
    sent = json.dumps(turn.then())
    assert "no tools left" in sent and not any(gone in sent for gone in ("CANCELLED-WORK\\n", RESULT, LONG))


def test_an_input_that_no_summary_can_make_room_for_fails_one_turn(api):
    first = api.run(session_options=POLICY)
    turn = api.run(Script(window=10, summary=SUMMARY), session_id=first.session_id, spec={"tools": [LOOKUP]})
    assert turn.ending == ("failed", "context_window_exceeded")
    turn.then()
