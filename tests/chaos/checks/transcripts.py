"""All that was accepted is in the transcript, once, and nothing else is."""

import re

from tests.chaos.checks.worker_tools import worker_calls
from tests.chaos.receiver import callback_answer
from tests.chaos.records import text


def tools_called(message):
    return [block["name"] for block in message["content"] if block["type"] == "tool_use"]


def numbered_without_gaps(session):
    for rows, counter in ((session.messages, "sequence"), (session.changes, "revision")):
        numbers = [row[counter] for row in rows]
        if numbers != list(range(1, len(rows) + 1)):
            yield f"its {counter} numbers are {numbers}"


def messages_whole(turn):
    inputs = [message for message in turn.said_by("user") if text(message) not in turn.accepted_nudges.values()]
    if [text(message) for message in inputs] != [turn.plan.input] or inputs != turn.messages[:1]:
        yield "its input is not stored once, first, and with only nudges after it"
    replies = turn.said_by("assistant")
    for index, reply in enumerate(replies):
        step = turn.plan.step(index)
        is_whole = re.fullmatch(rf"{step['say']}(\d+ ){{{step['deltas']}}}", text(reply))
        is_whole = is_whole and tools_called(reply) == [tool["name"] for tool in step.get("tools", [])]
        if not is_whole and not (turn.ending == "completed/interrupted" and reply is turn.messages[-1]):
            yield f"reply {index} is not the scripted one: {reply['content']}"
    least = len(turn.plan.steps)
    if len(replies) > least + len(turn.accepted_nudges):
        yield f"has {len(replies)} replies to a script of {least}"
    answers = [reply for reply in replies if reply["phase"] == "final_answer"]
    if turn.is_finished and (len(replies) < least or answers != turn.messages[-1:]):
        yield "completed without all of its replies and one final answer at the end"


def tool_results_kept(turn):
    calls, results = turn.blocks("tool_use"), turn.blocks("tool_result")
    if sorted(call["id"] for call in calls) != sorted(result["tool_use_id"] for result in results):
        yield "its tool calls do not have one result each"
    stored = {result["tool_use_id"]: result["content"] for result in results}
    for call_id, content in turn.accepted_results.items():
        if stored.get(call_id) != content:
            yield f"the accepted result of {call_id} is stored as {stored.get(call_id)!r}"
    checked_apart = {*turn.accepted_results, *(call["id"] for call in calls if call["name"] == "helper")}
    checked_apart |= {call["id"] for call in worker_calls(turn)}
    for call_id, content in stored.items():
        if call_id not in checked_apart and not _is_accounted_for(turn, call_id, content):
            yield f"nobody gave {call_id} the result {content!r}"
    deliveries = {(body["nvoken"]["tool_call_id"], body["nvoken"]["delivery_id"]) for body in turn.callbacks}
    if len(deliveries) > len(dict(deliveries)):
        yield "a callback came under two delivery IDs"


def _is_accounted_for(turn, call_id, content):
    match content:
        case {"code": "tool_call_abandoned"}:
            return not turn.is_finished
        case {"code": "approval_denied"}:
            return turn.decisions.get(call_id) is False
        case {"code": "outcome_unknown"}:  # a claim whose reply an outage held up for a lease is lost unseen
            return turn.plan.kind == "claim"
        case {"code": "callback_delivery_failed"}:
            return turn.logged["delivery failed"] > 0
    return content == callback_answer(call_id) and any(
        body["nvoken"]["tool_call_id"] == call_id for body in turn.callbacks
    )


def nudges_kept(turn):
    if sorted(nudge["id"] for nudge in turn.nudges) != sorted(turn.accepted_nudges):
        yield f"accepted the nudges {sorted(turn.accepted_nudges)}, but lists {[nudge['id'] for nudge in turn.nudges]}"
    for nudge in turn.nudges:
        sent = turn.accepted_nudges.get(nudge["id"])
        places = [message["sequence"] for message in turn.said_by("user") if text(message) == sent]
        is_taken = nudge["status"] == "drained" and places == [nudge["drained_message_sequence"]]
        # With iterations to spare, only a turn that is cut short may leave a nudge behind.
        is_expired = nudge["status"] == "expired" and not places and turn.status != "completed"
        if not (is_taken or is_expired):
            yield f"{nudge['id']} is {nudge['status']}, and in the messages {places} of a {turn.status} turn"
