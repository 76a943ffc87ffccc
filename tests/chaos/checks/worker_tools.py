"""A fetch or an MCP call gives the far end's answer to that call, and one that may have effects runs once."""

from tests.chaos.checks.endings import lost_leases
from tests.chaos.plans import FETCH, READ_ONLY, UNSAFE
from tests.chaos.receiver import page_text


def worker_calls(turn):
    return [call for call in turn.blocks("tool_use") if call["name"] in (FETCH, UNSAFE, READ_ONLY)]


def _is_its_answer(call, content):
    if call["name"] == FETCH:
        return isinstance(content, str) and page_text(call["input"]["url"].rpartition("/")[2]) in content
    return isinstance(content, dict) and content.get("content") == [{"type": "text", "text": call["input"]["answer"]}]


def worker_tools_answered(turn):
    results = {block["tool_use_id"]: block["content"] for block in turn.blocks("tool_result")}
    for call in worker_calls(turn):
        match content := results.get(call["id"]):
            case {"code": "tool_call_abandoned"}:
                is_sound = not turn.is_finished
            case {"code": "outcome_unknown"}:
                is_sound = call["name"] == UNSAFE and lost_leases(turn)
            case _:
                is_sound = _is_its_answer(call, content)
        if not is_sound:
            yield f"{call['name']} of {call['input']} has the result {content!r}"


def unsafe_calls_ran_once(turn):
    for call in worker_calls(turn):
        if call["name"] == UNSAFE and (times := turn.mcp_runs.get(call["input"]["tag"], 0)) > 1:
            yield f"{call['id']} ran {times} times"
