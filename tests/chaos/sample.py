"""The records of one sound Session, for the checker's tests to doctor."""

from copy import deepcopy

from tests.chaos.plans import Plan
from tests.chaos.receiver import callback_answer
from tests.chaos.records import Run, Session, Stream, Turn
from tests.support.api import calling

SECOND = 1_000_000  # a reply's words are the time in microseconds


def says(words):
    return {"type": "text", "text": words}


def answers(call_id, content):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def model_call(step, at, body=""):
    return {"step": step, "at": at, "body": body, "refused": None, "was_accepted": True, "finished_at": at + 1}


def billed(number, estimated=False):
    return {"output_tokens": number, "estimated": estimated}


def changes(*history):
    """From each status and the number of messages at that time."""
    return [
        {"revision": revision, "status": status, "through_message_sequence": sequence}
        for revision, (status, sequence) in enumerate(history, 1)
    ]


def _notification(sequence, event, status):
    about = {"delivery_id": f"invn_{sequence}", "sequence": sequence, "event": f"invocation.{event}"}
    return {"nvoken": about, "invocation": {"status": status}}


def sound_run():
    """A turn that calls a host tool and a callback, takes a nudge, and answers."""
    steps = [calling("lookup", "ask", say="step 0: ", deltas=1), {"say": "step 1: ", "deltas": 1}]
    plan = Plan("s0-0", "nudge", steps)
    uses = [{"type": "tool_use", "id": f"tcal_{name}", "name": name} for name in ("lookup", "ask")]
    contents = [
        ("user", None, [says(plan.input)]),
        ("assistant", "commentary", [says(f"step 0: {11 * SECOND} "), *uses]),
        ("tool", None, [answers("tcal_lookup", "shipped")]),
        ("tool", None, [answers("tcal_ask", callback_answer("tcal_ask"))]),
        ("user", None, [says("hurry")]),
        ("assistant", "final_answer", [says(f"step 1: {21 * SECOND} ")]),
    ]
    messages = [
        {"invocation_id": "invk_1", "sequence": sequence, "role": role, "phase": phase, "content": content}
        for sequence, (role, phase, content) in enumerate(contents, 1)
    ]
    history = changes(("queued", 1), ("running", 1), ("waiting", 2), ("queued", 4), ("running", 4), ("completed", 6))
    turn = Turn(
        plan,
        acks=[{"invocation_id": "invk_1", "deduplicated": is_replay} for is_replay in (False, True)],
        statuses=["queued", "completed"],
        accepted_results={"tcal_lookup": "shipped"},
        accepted_nudges={"npin_1": "hurry"},
        stream=Stream(deepcopy(messages[:5]), result={"messages": deepcopy(messages)}),
        session_stream=Stream(deepcopy(messages), deepcopy(history)),
        callbacks=[{"nvoken": {"tool_call_id": "tcal_ask", "delivery_id": "cbdy_1"}}],
        notifications=[_notification(1, "waiting", "waiting"), _notification(2, "settled", "completed")],
        invocations=[{"id": "invk_1", "status": "completed", "stop_reason": "end_turn", "error": None}],
        messages=messages,
        changes=history,
        nudges=[{"id": "npin_1", "status": "drained", "drained_message_sequence": 5}],
        model_calls=[model_call(0, at=10), model_call(1, at=20, body="shipped hurry")],
        ledger=[billed(1), billed(2)],
    )
    return Run(sessions=[Session("s0", [turn], messages, history)])
