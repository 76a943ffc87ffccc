"""One key makes one turn, which ends once, for a reason, and leaves its Session usable."""

from itertools import pairwise

from tests.support.api import ENDED

LOST_WORKERS_TO_FAIL, TRIES_TO_FAIL = 5, 4


def lost_leases(turn):
    """Where the transcript stood at each. No worker is drained in a run, so nothing else requeues a running turn."""
    return [
        after["through_message_sequence"]
        for before, after in pairwise(turn.changes)
        if (before["status"], after["status"]) == ("running", "queued")
    ]


def one_turn_per_key(turn):
    ids = {ack["invocation_id"] for ack in turn.acks} | {invocation["id"] for invocation in turn.invocations}
    if len(ids) > 1:
        yield f"its key made {sorted(ids)}"
    if sum(not ack["deduplicated"] for ack in turn.acks) > 1:
        yield "more than one acknowledgement said that the turn was new"


def ended_once(turn):
    history = [change["status"] for change in turn.changes]
    if [status for status in history if status in ENDED] != [turn.status] or history[-1] != turn.status:
        yield f"is {turn.status} after {history}"
    if turn.told_endings - {turn.status}:
        yield f"is {turn.status}, but its client was told {sorted(turn.told_endings)}"


def ending_has_cause(turn):
    replies = turn.said_by("assistant")
    progress = replies[-1]["sequence"] if replies else 0
    lost_in_a_row = 1 + sum(sequence >= progress for sequence in lost_leases(turn))  # the last is not requeued
    has_cause = {
        "completed/end_turn": True,
        "completed/interrupted": turn.plan.kind == "stop",
        "cancelled": turn.plan.kind in ("cancel", "abandon"),
        "failed/internal": lost_in_a_row >= LOST_WORKERS_TO_FAIL,
        # By the workers' logs, since a try that times out in a freeze may never reach the provider.
        "failed/provider_error": turn.logged["model call failed"] >= TRIES_TO_FAIL,
    }
    if not has_cause.get(turn.ending):
        yield f"nothing accounts for {turn.ending}"


def accepts_new_turn(session):
    last = session.turns[-1]
    if not last.invocations or last.status != "completed":
        yield f"its last turn did not complete: {last.ending if last.invocations else last.surprise}"
