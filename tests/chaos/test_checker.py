"""Each check fails on records doctored to break its rule, and none fails on what the guarantees allow."""

import json
from datetime import datetime, timedelta

import pytest

from tests.chaos import checks
from tests.chaos.receiver import page_text
from tests.chaos.records import Erasure, Ticker, Turn
from tests.chaos.sample import answers, billed, changes, model_call, says, sound_run


@pytest.fixture(scope="session")
def stack():
    """These tests need no installation."""


def fails(turn, code):
    turn.invocations[0].update(status="failed", stop_reason=None, error={"code": code})


def stop_after(turn, preview):
    turn.invocations[0]["stop_reason"], turn.preview = "interrupted", preview


def lose_lease(turn, at_message, times=1):
    turn.changes[-1:-1] = changes(("queued", at_message), ("running", at_message)) * times


def time_out(turn):
    turn.model_calls.append(model_call(1, at=19))
    turn.logged.update(["model call failed"])


def delegate(turn, *statuses, answer="shipped"):
    turn.messages[1]["content"][1]["name"] = "helper"
    child = {"id": "invk_2", "parent": {"tool_call_id": "tcal_lookup"}}
    turn.descendants += [
        {"invocation": child | {"status": status}, "messages": [{"content": [says(answer)]}]} for status in statuses
    ]


def fire(turn, *times):
    turn.firing = {"status": "admitted", "fired_at": "noon"}
    turn.invocations[:] = [turn.invocations[0] | {"schedule": {"key": turn.plan.key, "fired_at": at}} for at in times]


def meet(turn, result, runs=1):
    turn.messages[1]["content"][2].update(name="s__meet", input={"tag": "t", "answer": "3"})
    turn.messages[3]["content"][0]["content"], turn.mcp_runs = result, {"t": runs}


def fetch(turn, page):
    turn.messages[1]["content"][2].update(name="nvoken_fetch", input={"url": "https://localhost/page/a"})
    turn.messages[3]["content"][0]["content"] = page_text(page)


DOCTORED = {
    "worker_tools_answered": {
        "another page": lambda turn: fetch(turn, "b"),
        "another answer": lambda turn: meet(turn, {"content": [says("4")]}),
        "unknown for no reason": lambda turn: meet(turn, {"code": "outcome_unknown"}),
    },
    "unsafe_calls_ran_once": {"twice": lambda turn: meet(turn, {"content": [says("3")]}, runs=2)},
    "children_started_and_heard_once": {
        "never started": delegate,
        "started twice": lambda turn: delegate(turn, "completed", "completed"),
        "another answer": lambda turn: delegate(turn, "completed", answer="lost"),
        "cancelled by nobody": lambda turn: delegate(turn, "cancelled"),
    },
    "no_orphans": {"still waiting": lambda turn: delegate(turn, "waiting")},
    "fired_once": {"lost": fire, "doubled": lambda turn: fire(turn, "noon", "noon")},
    "one_turn_per_key": {
        "a replay made a turn": lambda turn: turn.acks[1].update(invocation_id="invk_2"),
        "a turn that nobody was told of": lambda turn: turn.invocations.append({"id": "invk_2"}),
        "new twice": lambda turn: turn.acks[1].update(deduplicated=False),
    },
    "ended_once": {
        "gone": lambda turn: turn.invocations.clear(),
        "never ended": lambda turn: turn.changes.pop(),
        "ended twice": lambda turn: turn.changes.append(turn.changes[-1]),
        "ran on": lambda turn: turn.changes.append(turn.changes[1]),
        "told otherwise": lambda turn: turn.statuses.append("cancelled"),
    },
    "ending_has_cause": {
        "cancelled by nobody": lambda turn: turn.invocations[0].update(status="cancelled", stop_reason=None),
        "four lost workers": lambda turn: (fails(turn, "internal"), lose_lease(turn, 6, times=3)),
        "lost workers, then progress": lambda turn: (fails(turn, "internal"), lose_lease(turn, 5, times=4)),
        "three tries": lambda turn: (fails(turn, "provider_error"), turn.logged.update({"model call failed": 3})),
    },
    "messages_whole": {
        "input lost": lambda turn: turn.messages.pop(0),
        "input twice": lambda turn: turn.messages.insert(0, turn.messages[0]),
        "reply lost": lambda turn: turn.messages.pop(),
        "reply twice": lambda turn: turn.messages.insert(1, turn.messages[1]),
        "answer twice": lambda turn: turn.messages.append(turn.messages[-1]),
        "reply cut short": lambda turn: turn.messages[-1].update(content=[says("step 1: ")]),
        "tool call lost": lambda turn: turn.messages[1]["content"].pop(),
    },
    "tool_results_kept": {
        "lost": lambda turn: turn.messages.pop(2),
        "twice": lambda turn: turn.messages.insert(2, turn.messages[2]),
        "altered": lambda turn: turn.messages[2].update(content=[answers("tcal_lookup", "other")]),
        "refused but stored": lambda turn: turn.accepted_results.clear(),
        "callback never made": lambda turn: turn.callbacks.clear(),
        "callback abandoned": lambda turn: turn.messages[3]["content"][0].update(
            content={"code": "tool_call_abandoned"}
        ),
        "callback renamed": lambda turn: turn.callbacks.append(
            {"nvoken": {"tool_call_id": "tcal_ask", "delivery_id": "cbdy_2"}}
        ),
    },
    "nudges_kept": {
        "not listed": lambda turn: turn.nudges.clear(),
        "lost": lambda turn: turn.messages.pop(4),
        "twice": lambda turn: turn.messages.insert(4, turn.messages[4]),
        "passed over": lambda turn: (turn.messages.pop(4), turn.nudges[0].update(status="expired")),
    },
    "model_saw_transcript": {
        "history refused": lambda turn: turn.model_calls[1].update(refused="unpaired tool call"),
        "nudge withheld": lambda turn: turn.model_calls[1].update(body="shipped"),
    },
    "checkpoints_not_repeated": {
        "repeated": lambda turn: turn.model_calls.append(model_call(0, at=12)),
        "repeated on recovery": lambda turn: (lose_lease(turn, 2), turn.model_calls.append(model_call(0, at=12))),
    },
    "notifications_delivered": {
        "waiting lost": lambda turn: turn.notifications.pop(0),
        "settled lost": lambda turn: turn.notifications.pop(),
        "out of order": lambda turn: turn.notifications.reverse(),
        "wrong status": lambda turn: turn.notifications[1]["invocation"].update(status="failed"),
        "stored twice": lambda turn: turn.notifications.append(
            turn.notifications[1] | {"nvoken": turn.notifications[1]["nvoken"] | {"delivery_id": "invn_3"}}
        ),
    },
    "turn_stream_whole": {
        "skipped": lambda turn: turn.stream.messages.pop(1),
        "repeated": lambda turn: turn.stream.messages.append(turn.stream.messages[-1]),
        "out of order": lambda turn: turn.stream.messages.reverse(),
        "short result": lambda turn: turn.stream.result["messages"].pop(),
        "no result": lambda turn: setattr(turn.stream, "result", None),
    },
    "session_streams_whole": {
        "message skipped": lambda turn: turn.session_stream.messages.pop(),
        "change repeated": lambda turn: turn.session_stream.changes.append(turn.changes[-1]),
    },
    "numbered_without_gaps": {
        "messages": lambda turn: turn.messages.pop(1),
        "changes": lambda turn: turn.changes.pop(1),
    },
    "accepts_new_turn": {
        "refused": lambda turn: (turn.acks.clear(), turn.invocations.clear()),
        "failed": lambda turn: fails(turn, "provider_error"),
    },
    "approvals_kept": {
        "not on record": lambda turn: turn.decisions.update(tcal_ask=True),
        "never approved": lambda turn: turn.messages[1]["content"][2].update(name="pay"),
    },
    "leased_once": {"twice": lambda turn: turn.leases.extend([("tcal_lookup", 1)] * 2)},
    "replies_in_ledger": {
        "stored": lambda turn: (turn.ledger.pop(), lose_lease(turn, 5)),
        "discarded": lambda turn: turn.model_calls.append(model_call(1, at=19)),
        "timed out": time_out,
    },
    "nothing_billed_twice": {
        "twice": lambda turn: (turn.ledger.append(billed(2)), lose_lease(turn, 5)),
        "never made": lambda turn: (turn.ledger.append(billed(3)), lose_lease(turn, 5)),
        "estimated too": lambda turn: turn.ledger.append(billed(0, estimated=True)),
    },
    "turns_in_order": {"another in between": lambda turn: turn.messages[2].update(invocation_id="invk_2")},
    "replaced_once_and_unseen": {
        "not told": lambda turn: setattr(turn, "replaces", turn.id),
        "by nobody": lambda turn: turn.replacements.append({"replaced_by": "invk_2"}),
    },
    "stop_kept_preview": {"text lost": lambda turn: stop_after(turn, "step 1: 21000000 and more")},
    "replies_expected": {"a 404": lambda turn: setattr(turn, "surprise", "answered 404")},
}
ALLOWED = {
    "worker_tools_answered": {
        "its page": lambda turn: fetch(turn, "a"),
        "its answer": lambda turn: meet(turn, {"content": [says("3")]}),
        "died in it": lambda turn: (meet(turn, {"code": "outcome_unknown"}), lose_lease(turn, 2)),
    },
    "children_started_and_heard_once": {"answered": lambda turn: delegate(turn, "completed")},
    "fired_once": {"once": lambda turn: fire(turn, "noon")},
    "ending_has_cause": {
        "five lost workers": lambda turn: (fails(turn, "internal"), lose_lease(turn, 6, times=4)),
        "four tries": lambda turn: (fails(turn, "provider_error"), turn.logged.update({"model call failed": 4})),
    },
    "checkpoints_not_repeated": {
        "retried before the checkpoint": lambda turn: turn.model_calls.append(model_call(0, at=9)),
        "sent by a thawed worker": lambda turn: (lose_lease(turn, 5), turn.model_calls.append(model_call(1, at=22))),
    },
    "replies_in_ledger": {
        "timed out": lambda turn: (time_out(turn), turn.ledger.append(billed(0, estimated=True))),
        "died with it": lambda turn: (lose_lease(turn, 5), turn.model_calls.append(model_call(1, 19))),
    },
    "nothing_billed_twice": {"a guess": lambda turn: (lose_lease(turn, 5), turn.ledger.append(billed(0, True)))},
    "stop_kept_preview": {"more was said": lambda turn: stop_after(turn, "step 1:")},
    "notifications_delivered": {"sent again": lambda turn: turn.notifications.append(turn.notifications[0])},
    "tool_results_kept": {"called back again": lambda turn: turn.callbacks.append(turn.callbacks[0])},
}


def cases(table):
    rows = [pytest.param(check, table[check][name], id=f"{check}: {name}") for check in table for name in table[check]]
    return pytest.mark.parametrize(("check", "doctor"), rows)


def failing_checks(doctor):
    run = sound_run()
    doctor(run.turns[0])
    return {violation.check for violation in checks.violations(run)}


def test_sound_records_pass():
    assert checks.violations(sound_run()) == []


@cases(DOCTORED)
def test_doctored_records_fail(check, doctor):
    assert check in failing_checks(doctor)


@cases(ALLOWED)
def test_what_the_guarantees_allow_passes(check, doctor):
    assert check not in failing_checks(doctor)


def test_a_replaced_turn_that_reaches_the_model_fails():
    run = sound_run()
    [session], [old] = run.sessions, run.turns
    old.replacements.append({"replaced_by": "invk_2"})
    session.turns.append(edit := Turn(old.plan, acks=[{"invocation_id": "invk_2"}], replaces=old.id))
    assert not list(checks.conversations.replaced_once_and_unseen(session))
    edit.model_calls.append(model_call(0, at=30, body=json.dumps(old.plan.input)))
    assert list(checks.conversations.replaced_once_and_unseen(session))


@pytest.mark.parametrize(
    ("minutes", "is_sound"), [([0, 1, 2], True), ([0, 2], False), ([0, 1], False), ([0, 1, 1, 2], False)]
)
def test_a_minute_that_is_missed_or_doubled_fails(minutes, is_sound):
    run, (first, *fired_at) = sound_run(), (datetime(2027, 1, 1, minute=minute) for minute in [0, *minutes])
    run.tickers.append(Ticker("t", first, first + timedelta(minutes=2.5), fired_at))
    assert (checks.violations(run) == []) == is_sound


def test_a_trace_of_what_was_erased_fails():
    run = sound_run()
    run.erasures += [Erasure("a", "user"), Erasure("b", "tenant", left_in=["specs"])]
    assert [violation[:2] for violation in checks.violations(run)] == [("erased_for_good", "b")]


def test_a_broken_service_fails():
    run = sound_run()
    run.unrecovered, run.tracebacks = ["worker1"], ["serve1: request failed: KeyError"]
    run.server_errors = ["GET /v1/sessions answered 500"]
    failing = [violation.check for violation in checks.violations(run)]
    assert failing == ["services_recover", "no_tracebacks", "replies_expected"]


def test_every_check_is_shown_to_fail():
    assert {check.__name__ for check in checks.OF_TURNS + checks.OF_SESSIONS} <= DOCTORED.keys()
