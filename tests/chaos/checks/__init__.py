"""The checker. Each check reads records, waits for nothing, and yields a sentence for each thing that is wrong."""

from collections import Counter
from typing import NamedTuple

from tests.chaos.checks import (
    children,
    conversations,
    endings,
    erasures,
    firings,
    money,
    outside,
    tools,
    transcripts,
    worker_tools,
)

OF_TURNS = [
    endings.one_turn_per_key,
    endings.ended_once,
    endings.ending_has_cause,
    transcripts.messages_whole,
    transcripts.tool_results_kept,
    transcripts.nudges_kept,
    outside.model_saw_transcript,
    outside.checkpoints_not_repeated,
    outside.notifications_delivered,
    outside.turn_stream_whole,
    conversations.stop_kept_preview,
    tools.approvals_kept,
    tools.leased_once,
    worker_tools.worker_tools_answered,
    worker_tools.unsafe_calls_ran_once,
    money.replies_in_ledger,
    money.nothing_billed_twice,
    children.children_started_and_heard_once,
    children.no_orphans,
]
OF_SESSIONS = [
    transcripts.numbered_without_gaps,
    outside.session_streams_whole,
    endings.accepts_new_turn,
    conversations.turns_in_order,
    conversations.replaced_once_and_unseen,
]


class Violation(NamedTuple):
    check: str
    subject: str
    problem: str


def violations(run):
    found = [Violation("services_recover", name, "exited or stayed idle") for name in run.unrecovered]
    found += [Violation("no_tracebacks", f"{times} times", what) for what, times in Counter(run.tracebacks).items()]
    found += [Violation("replies_expected", "API", error) for error in run.server_errors]
    for ticker in run.tickers:
        found += _apply([firings.fired_every_minute], ticker, ticker.key)
    for erasure in run.erasures:
        found += _apply([erasures.erased_for_good], erasure, erasure.mark)
    for session in run.sessions:
        found += _apply(OF_SESSIONS, session, session.key)
        for turn in session.turns:
            found += _apply([firings.fired_once], turn, turn.plan.key)
            if turn.surprise:
                found.append(Violation("replies_expected", turn.plan.key, turn.surprise))
            if turn.invocations:
                found += _apply(OF_TURNS, turn, turn.plan.key)
            elif turn.acks:
                found.append(Violation("ended_once", turn.plan.key, "was acknowledged, but does not exist"))
    return found


def _apply(checks, record, subject):
    return [Violation(check.__name__, subject, problem) for check in checks for problem in check(record)]
