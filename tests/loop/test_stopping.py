import json

import pytest

from tests.support.api import LOOKUP, Script, calling, until
from tests.support.stack import eventually

TOOLS, HELD = {"tools": [LOOKUP]}, {"say": "one two", "gate": True}


def running(api, *steps, **members):
    turn = api.admit(script := Script(*steps), **members)
    until(turn.frames(), "output_text.delta")
    return turn, script


def test_cancel_closes_the_provider_connection(api):
    turn, script = running(api, HELD)
    cancelled = turn.post("cancel")
    eventually(lambda: "hung_up_at" in script.requests[0], 3)  # sooner than a heartbeat could tell the worker
    assert (cancelled["status"], cancelled["usage"], turn.finish().roles) == ("cancelled", None, ["user"])
    assert turn.post("cancel") == turn.post("interrupt") == cancelled


def test_interrupt_waits_for_the_reply_and_keeps_it(api):
    turn, script = running(api, calling("lookup", **HELD), spec=TOOLS)
    assert turn.post("interrupt")["status"] == "running"
    script.open_gate()
    assert (turn.finish().ending, turn.output_text) == (("completed", "interrupted"), "one two")
    assert turn.messages[1]["phase"] == "commentary"
    assert [message["role"] for message in turn.then()["messages"]] == ["user", "assistant", "user", "user"]


@pytest.mark.parametrize(
    ("how", "ending"),
    [
        ("interrupt", ("completed", "interrupted")),
        ("cancel", ("cancelled", None)),
        (None, ("failed", "deadline_exceeded")),
    ],
)
def test_ending_with_one_of_two_calls_answered(api, how, ending):
    limits = {"limits": {"waiting_timeout_seconds": 60 if how else 2}}
    turn = api.admit(Script(calling("lookup", "lookup")), spec=TOOLS | limits)
    first, second = turn.pending_calls()
    turn.answer(first)
    if how:
        assert turn.post(how)["status"] == ending[0]
    assert turn.finish().ending == ending
    assert [(block["tool_use_id"], "is_error" in block) for block in turn.tool_results] == [
        (first, False),
        (second, True),
    ]
    assert turn.answer(second, status=409)["code"] == ("invocation_not_waiting" if how else "tool_result_expired")
    assert turn.answer(first)["results"][0]["deduplicated"]
    sent = json.dumps(turn.then())
    assert sent.count(first) == sent.count(second) == (0 if how == "cancel" else 2)


def test_supersede_drops_the_old_turn_and_its_late_answer(api):
    old, script = running(api, HELD)
    new = api.admit(following := Script({"say": "new"}), session_id=old.session_id, if_active="supersede")
    script.open_gate()
    assert (old.finish().roles, new.finish().output_text) == (["user"], "new")
    assert [message["role"] for message in following.bodies[0]["messages"]] == ["user", "user"]


def test_if_active_interrupt_waits_and_builds_on_the_old_turn(api):
    old, _ = running(api, {"say": "one two three", "gap_ms": 400})
    new = api.run(following := Script(), session_id=old.session_id, if_active="interrupt")
    assert (old.finish().ending, new.ending) == (("completed", "interrupted"), ("completed", "end_turn"))
    assert following.bodies[0]["messages"][1]["content"][0]["text"] == "one two three"


@pytest.mark.infrastructure
def test_if_active_interrupt_gives_up_on_a_long_call(api):
    old, script = running(api, HELD)
    assert api.refused(409, session_id=old.session_id, if_active="interrupt")["details"]["interrupt_requested"]
    script.open_gate()
    assert old.finish().ending == ("completed", "interrupted")


def test_a_bad_replacement_stops_nothing(api):
    old, _ = running(api, HELD)
    api.refused(400, session_id=old.session_id, if_active="supersede", spec={"sampling": {"temperature": 0}})
    assert old.get()["status"] == "running"


def statuses(turn, **query):
    return [item["status"] for item in turn.api.pages(f"{turn.path}/pending-inputs", **query)]


def test_a_nudge_that_races_the_final_reply_is_answered(api):
    turn, script = running(api, HELD, {"say": " and more"})
    receipt = turn.nudge("go on", idempotency_key="n")
    script.open_gate()
    assert (turn.finish().output_text, turn.roles) == ("one two and more", ["user", "assistant", "user", "assistant"])
    [drained] = api.pages(f"{turn.path}/pending-inputs")
    assert (drained["status"], drained["drained_message_sequence"]) == ("drained", 3)
    replay = turn.nudge([{"type": "text", "text": "go on"}], idempotency_key="n")
    assert replay == receipt | {"state": "drained", "deduped": True, "after_sequence": 2}
    assert turn.nudge("other", 409, idempotency_key="n")["code"] == "idempotency_conflict"
    assert turn.nudge("late", 409)["code"] == "invocation_not_active"
    refusal = turn.post(f"pending-inputs/{drained['id']}/cancel", status=409)
    assert (refusal["code"], refusal["details"]["pending_input"]) == ("pending_input_settled", drained)


@pytest.mark.parametrize("cause", ["interrupt", "last iteration"])
def test_a_nudge_that_is_not_taken_expires_unseen(api, cause):
    turn, script = running(api, HELD, spec={"limits": {"max_iterations": 3 if cause == "interrupt" else 1}})
    turn.nudge("UNSEEN")
    if cause == "interrupt":
        turn.post("interrupt")
    script.open_gate()
    assert (turn.finish().ending[0], statuses(turn)) == ("completed", ["expired"])
    assert "UNSEEN" not in json.dumps(turn.then())


def test_a_parked_turn_holds_eight_nudges_and_takes_them_in_order(api):
    turn = api.admit(script := Script(calling("lookup"), {"say": "ok"}), spec=TOOLS)
    turn.wait_for("waiting")
    first, *_ = [turn.nudge(f"n{number}")["pending_input_id"] for number in range(8)]
    assert turn.nudge("n8", 409)["details"] == {"limit": 8}
    assert turn.post(f"pending-inputs/{first}/cancel") == turn.post(f"pending-inputs/{first}/cancel")
    turn.nudge("n8")
    assert (statuses(turn, limit=2), statuses(turn, status="cancelled")) == (
        ["cancelled"] + ["pending"] * 8,
        ["cancelled"],
    )
    turn.answer()
    turn.finish()
    assert [message["content"][0]["text"] for message in script.bodies[1]["messages"][3:]] == [
        f"n{n}" for n in range(1, 9)
    ]
