"""Each agent call has one child, whose ending is its result, and no child outlives its call."""

from tests.chaos.records import text
from tests.support.api import ENDED


def _agent_calls(turn):
    """Each call in the tree, with its result and its children."""
    blocks = [block for one in turn.descendants for message in one["messages"] for block in message["content"]]
    blocks += [*turn.blocks("tool_use"), *turn.blocks("tool_result")]
    results = {block["tool_use_id"]: block["content"] for block in blocks if block["type"] == "tool_result"}
    for call in (block for block in blocks if block.get("name") == "helper"):
        children = [one for one in turn.descendants if one["invocation"]["parent"]["tool_call_id"] == call["id"]]
        yield call["id"], results.get(call["id"]), children


def _code(result):
    return result.get("code") if isinstance(result, dict) else None


def children_started_and_heard_once(turn):
    for call_id, result, children in _agent_calls(turn):
        if len(children) > 1 or not (children or _code(result) == "tool_call_abandoned"):
            yield f"{call_id} has {len(children)} children"
        elif _code(result) != "tool_call_abandoned":
            [child] = children
            status = child["invocation"]["status"]
            is_its_answer = status == "completed" and result == text(child["messages"][-1])
            if not (is_its_answer or (status, _code(result)) == ("failed", "child_failed")):
                yield f"{call_id} has the result {result!r}, and a child that is {status}"


def no_orphans(turn):
    for child in (one["invocation"] for one in turn.descendants):
        if child["status"] not in ENDED:
            yield f"{child['id']} is {child['status']}, after its root has ended"
