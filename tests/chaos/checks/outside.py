"""What the provider, the receiver and the listeners saw agrees with what is stored."""

import re
from itertools import pairwise

from tests.chaos.checks.endings import lost_leases
from tests.chaos.checks.transcripts import tools_called
from tests.chaos.records import text


def model_saw_transcript(turn):
    for call in turn.model_calls:
        if call["refused"]:
            yield f"the provider refused its history: {call['refused']}"
    if turn.is_finished:
        given = [*turn.accepted_results.values(), *turn.accepted_nudges.values()]
        if not any(all(call["body"].count(item) == 1 for item in given) for call in turn.model_calls):
            yield "no model call held each accepted tool result and nudge once"


def late_calls(turn):
    """For each stored reply, how often its step was asked for after the provider had written that reply."""
    for index, reply in enumerate(turn.said_by("assistant")):
        written_at = max(map(int, re.findall(r"\d+", text(reply))), default=0) / 1e6  # its words are the time
        if turn.ending == "completed/interrupted" and reply is turn.messages[-1]:  # perhaps before any such word
            continue
        yield reply, sum(call["step"] == index and call["at"] > written_at for call in turn.model_calls)


def checkpoints_not_repeated(turn):
    """A worker that lost its lease before the checkpoint may still send the one call that it had begun."""
    previous = 0
    for reply, late in late_calls(turn):
        if late > sum(previous <= sequence < reply["sequence"] for sequence in lost_leases(turn)):
            yield f"the call that gave message {reply['sequence']} was made {late} more times"
        previous = reply["sequence"]


def notifications_delivered(turn):
    """At least once: a repeat is allowed if it is identical, delivery ID included."""
    parked = [change for before, change in pairwise(turn.changes) if before["status"] != "waiting"]
    owed = [("invocation.waiting", "waiting") for change in parked if _waits_for_host(turn, change)]
    distinct = [body for index, body in enumerate(turn.notifications) if body not in turn.notifications[:index]]
    # How many these are depends on how the children's news fell together.
    owed += [("invocation.waiting", "waiting") for body in distinct if body["invocation"].get("waiting_descendants")]
    owed.append(("invocation.settled", turn.status))
    got = [(body["nvoken"]["sequence"], (body["nvoken"]["event"], body["invocation"]["status"])) for body in distinct]
    if got != list(enumerate(owed, 1)):
        yield f"was owed {owed}, and got {got}"


def _waits_for_host(turn, change):
    replies = [reply for reply in turn.said_by("assistant") if reply["sequence"] <= change["through_message_sequence"]]
    return change["status"] == "waiting" and any({"lookup", "pay"} & set(tools_called(reply)) for reply in replies[-1:])


def turn_stream_whole(turn):
    """Updates carry a beginning of the messages, and the result carries them all."""
    seen, result = turn.stream.messages, turn.stream.result
    if seen != turn.messages[: len(seen)]:
        yield f"its updates carried {_sequences(seen)} of {_sequences(turn.messages)}"
    if not result or result["messages"] != turn.messages:
        yield f"its result carried {result and _sequences(result['messages'])} of {_sequences(turn.messages)}"


def session_streams_whole(session):
    """Each began at the Session's start, and was followed until its turn had ended."""
    for turn in session.turns:
        if stream := turn.session_stream:
            if not _is_a_beginning(stream.messages, session.messages, holding=turn.messages):
                yield f"the stream of {turn.plan.key} carried the messages {_sequences(stream.messages)}"
            if not _is_a_beginning(stream.changes, session.changes, holding=turn.changes):
                yield f"the stream of {turn.plan.key} did not carry each status change once, in order"


def _is_a_beginning(seen, whole, holding):
    return seen == whole[: len(seen)] and all(item in seen for item in holding)


def _sequences(messages):
    return [message["sequence"] for message in messages]
