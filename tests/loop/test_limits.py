import pytest

from tests.support.api import LOOKUP, Script, calling
from tests.support.stack import eventually

FREE_INPUT = {"usage": {"input_tokens": 0}}


def limited(api, script, **limits):
    return api.admit(script, spec={"tools": [LOOKUP], "limits": limits})


@pytest.mark.parametrize(("clock", "scope"), [("total", "total"), ("active", "active_execution")])
def test_a_deadline_in_mid_call_fails_the_turn(api, clock, scope):
    turn = limited(api, script := Script({"say": "a b", "gate": True}), **{f"{clock}_timeout_seconds": 1}).finish()
    assert (turn.ending, turn.invocation["error"]["details"]) == (("failed", "deadline_exceeded"), {"scope": scope})
    eventually(lambda: "hung_up_at" in script.requests[0])


def test_waiting_uses_neither_the_total_nor_the_active_clock(api, stack):
    turn = limited(api, Script(calling("lookup"), {"say": "ok"}), total_timeout_seconds=2, active_timeout_seconds=2)
    turn.wait_for("waiting")
    eventually(lambda: stack.sql("SELECT now() > %s", turn.ack["deadline_at"])[0][0])
    turn.answer()
    assert turn.finish().ending == ("completed", "end_turn")


def test_a_bounded_wait_shows_its_deadline(api):
    waiting = limited(api, Script(calling("lookup")), waiting_timeout_seconds=60).wait_for("waiting")
    assert waiting["updated_at"] < waiting["deadline_at"] == waiting["pending_tool_calls"][0]["deadline_at"]


@pytest.mark.parametrize(
    ("limit", "reason"),
    [({"max_output_tokens": 100}, "max_output_tokens"), ({"max_estimated_cost_usd": 0.001}, "max_estimated_cost")],
)
def test_the_allowance_shrinks_and_no_call_starts_once_it_is_gone(api, limit, reason):
    script = Script(calling("lookup", out=70, **FREE_INPUT), calling("lookup", out=30, **FREE_INPUT))
    turn = limited(api, script, max_iterations=9, **limit)
    turn.answer()
    assert (turn.finish().ending, turn.output_text) == (("incomplete", reason), None)
    assert [body["max_tokens"] for body in script.bodies] == [100, 30]
    assert turn.invocation["usage"]["output_tokens"] == 100
    assert len(turn.then()["messages"]) == 6


def test_a_reply_cut_short_names_the_limit_that_cut_it(api):
    turn = limited(api, Script({"say": "half", "stop": "max_tokens"}), max_estimated_cost_usd=0.01).finish()
    assert (turn.ending, turn.messages[1]["phase"]) == (("incomplete", "max_estimated_cost"), "commentary")


def test_a_cost_limit_on_an_unpriced_model_fails_before_any_call(api):
    turn = api.run(script := Script(), model="unheard-of", spec={"limits": {"max_estimated_cost_usd": 1}})
    assert (turn.invocation["error"]["details"], script.requests) == ({"kind": "estimated_cost_unavailable"}, [])


def test_work_owed_after_the_last_iteration_is_incomplete(api):
    turn = limited(api, Script(calling("lookup", insist=True)), max_iterations=2)
    turn.answer()
    assert turn.finish().ending == ("incomplete", "max_iterations")
    turn.then()
