"""Queued turns keep their order, replaced ones leave the model's context, and a stop keeps what was shown."""

from itertools import groupby

from tests.chaos.checks.endings import lost_leases
from tests.chaos.records import text


def turns_in_order(session):
    admitted = [turn.id for turn in session.turns if turn.acks]
    begun = [turn_id for turn_id, _ in groupby(message["invocation_id"] for message in session.messages)]
    if begun != admitted:
        yield f"admitted {admitted}, and ran {begun}"


def replaced_once_and_unseen(session):
    successors = {turn.replaces: turn.id for turn in session.turns if turn.acks}
    for index, turn in enumerate(session.turns):
        expected = [successors[turn.id]] if turn.acks and turn.id in successors else []
        if [change["replaced_by"] for change in turn.replacements] != expected:
            yield f"{turn.plan.key} was replaced by {expected}, but the transcript says {turn.replacements}"
        later_calls = (call for later in session.turns[index + 1 :] for call in later.model_calls)
        if expected and any(f'{turn.plan.key}\\"' in call["body"] for call in later_calls):
            yield f"{turn.plan.key} was sent to the model after it was replaced"


def stop_kept_preview(turn):
    """Where nothing can have withdrawn the preview unseen, and the worker lived to store anything."""
    was_undisturbed = not lost_leases(turn) and not turn.logged["model call failed"]
    if turn.ending == "completed/interrupted" and turn.preview and was_undisturbed:
        for kept in turn.messages[len(turn.stream.messages) :][:1]:
            if not text(kept).startswith(turn.preview):
                yield f"showed {turn.preview!r}, and kept {text(kept)!r}"
