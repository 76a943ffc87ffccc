import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import LOOKUP, Script, calling
from tests.support.contract import SHARED, needs_shared

TOOLS, DONE = {"tools": [LOOKUP]}, {"say": "done"}


@pytest.fixture
def parked(api):
    turn = api.admit(script := Script(calling("lookup", "lookup"), DONE), spec=TOOLS)
    turn.script, turn.calls = script, turn.pending_calls()
    return turn


def test_a_parked_turn_holds_no_lease_and_is_not_due(parked, stack):
    assert stack.sql("SELECT lease_token, due_at FROM invocations WHERE id = %s", parked.id) == [(None, None)]


def test_a_partial_batch_waits_and_the_last_result_queues(parked):
    first, second = parked.calls
    receipt = parked.answer(first, is_error=True)
    assert (receipt["status"], receipt["results"][0]["status"]) == ("waiting", "failed")
    assert [call["id"] for call in receipt["pending_tool_calls"]] == [second]
    assert parked.answer(second)["status"] == "queued"
    assert (parked.finish().output_text, parked.invocation["attempt"]) == ("done", 2)


def test_an_equal_result_is_acknowledged_even_after_the_end_and_another_conflicts(parked):
    parked.answer(*parked.calls, content={"a": 1, "b": 2})
    parked.finish()
    assert parked.answer(parked.calls[0], content={"b": 2.0, "a": 1}, is_error=False)["results"][0]["deduplicated"]
    for changed in ({"content": {"a": True, "b": 2}}, {"content": {"a": 1, "b": 2}, "is_error": True}):
        assert parked.answer(parked.calls[0], status=409, **changed)["code"] == "tool_result_conflict"


def test_of_racing_results_the_first_wins(parked, api):
    def submit(number):
        body = {"results": [{"tool_call_id": parked.calls[0], "content": number}]}
        return api.send("POST", f"{parked.path}/tool-results", body).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(submit, range(8))) == [202] + [409] * 7


def test_a_batch_is_taken_whole_or_not_at_all(parked):
    deep = json.loads("[" * 33 + "]" * 33)
    parked.answer(parked.calls[0], "tcal_019b0a12-7c41-7e24-8ed2-0e07c1bdb311", status=404)
    parked.answer(parked.calls[0], parked.calls[0], status=400)
    parked.answer(*parked.calls, content=deep, status=400)
    parked.answer(*parked.calls, content="x" * (256 << 10), status=400)
    assert parked.pending_calls() == parked.calls
    parked.answer(content=deep[0])


@pytest.mark.parametrize("content", [None, False, 0, "", [], [1], [{"type": "order"}], [{"type": "text", "text": ""}]])
def test_any_json_value_is_a_result(parked, content):
    parked.answer(content=content)
    assert [block["content"] for block in parked.finish().tool_results] == [content, content]
    assert parked.output_text == "done"


@needs_shared
def test_the_tool_result_vectors(api):
    for case in json.loads((SHARED / "vectors/tool-result-content-v1.json").read_text())["cases"]:
        turn = api.admit(script := Script(calling("lookup"), DONE), spec=TOOLS)
        turn.answer(content=case["submitted"])
        turn.finish()
        assert script.bodies[1]["messages"][-1]["content"][0]["content"] == case["provider"]


def test_a_first_result_after_a_newer_turn_began_is_refused(parked, api):
    api.run(session_id=parked.session_id, if_active="supersede")
    before = api.pages(f"{parked.session_path}/messages")
    assert parked.answer(*parked.calls, status=409)["code"] == "invocation_not_waiting"
    assert api.pages(f"{parked.session_path}/messages") == before


def test_a_result_too_large_for_the_model_fails_one_turn_only(api):
    refusal = [400, "prompt is too long: 1200000 tokens > 1000000 maximum"]
    turn = api.admit(Script(calling("lookup"), {"fail": [refusal]}), spec=TOOLS)
    turn.answer(content="HUGE")
    assert turn.finish().ending == ("failed", "context_window_exceeded")
    assert turn.invocation["error"]["details"]["input_tokens"] == 1_200_000
    sent = json.dumps(turn.then())
    assert "HUGE" not in sent and "was made and answered successfully" in sent


def test_unseen_input_of_a_stopped_turn_cannot_spoil_the_session(parked, api):
    parked.answer(parked.calls[0], content="HUGE")
    parked.post("interrupt")
    api.run(Script({"fail": [[400, "prompt is too long"]]}), session_id=parked.session_id)
    assert "HUGE" not in json.dumps(parked.then())


def test_an_undeclared_tool_is_an_error_for_the_model(api):
    turn = api.run(Script(calling("invented"), DONE), spec=TOOLS)
    assert [(block["is_error"], block["content"]["code"]) for block in turn.tool_results] == [(True, "unknown_tool")]
    assert turn.output_text == "done"


def test_a_forced_choice_lasts_one_iteration_and_the_last_has_no_tools(api):
    turn = api.admit(script := Script(calling("lookup")), spec=TOOLS | {"tool_choice": {"mode": "required"}})
    for _ in range(2):
        turn.answer()
    assert turn.finish().ending == ("completed", "end_turn")
    assert [body["tool_choice"]["type"] for body in script.bodies] == ["any", "auto", "none"]


def test_tool_choice_none_runs_no_tool(api):
    turn = api.run(Script(calling("lookup", insist=True), DONE), spec=TOOLS | {"tool_choice": {"mode": "none"}})
    assert turn.tool_results[0]["is_error"]
