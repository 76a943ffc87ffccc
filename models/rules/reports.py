"""What a parent hears from its children: their results, and what they wait for meanwhile."""

from models.domain.blocks import Text, ToolResult
from models.domain.delegation import Delegation, WaitingDescendant
from models.domain.sessions import Message
from models.domain.turns import Call, Turn
from models.errors import Refusal
from models.rules import delegation, lifecycle, tool_calls, waiting
from models.rules.change import TurnChange

ERASED = "The agent's Session was erased before it had answered."
CUT = "\n[The answer was cut here, at 256 KiB.]"


class Report(Delegation, kw_only=True):
    child: Turn | None
    last_reply: Message | None  # of a child that has ended


def hear(change: TurnChange, reports: list[Report]) -> None:
    """Of children that have been started. One that is older than what has been heard is passed over."""
    turn = change.turn
    if turn.status == "waiting" and lifecycle.fail_if_overdue(change):
        return
    waited_for, results = turn.waiting_descendants, []
    for report in reports:
        if not (call := turn.open_call(report.id)) or report.news < call.news_heard:
            continue
        if report.child and report.child.is_live:
            tool_calls.update(change, [call], waiting=_waiting_in(report.child), news_heard=report.news)
        else:
            results.append(_close(change, call, report))
    waiting.resume_with(change, results)
    if turn.status == "waiting" and turn.waiting_descendants != waited_for:
        waiting.park(change, tells_host=bool(_ids(turn.waiting_descendants) - _ids(waited_for)))


def refuse(change: TurnChange, call_id: str, refusal: Refusal) -> None:
    """Another process may have started the child all the same, so it is called off."""
    if change.turn.open_call(call_id):
        change.whole.relay(change.turn.id, call_id)
        waiting.called_back(change, tool_calls.error(call_id, "child_refused", refusal.message))


def _waiting_in(child: Turn) -> tuple[WaitingDescendant, ...]:
    calls, approvals = [call.id for call in child.host_calls], [call.id for call in child.undecided_calls]
    needs_host = child.status == "waiting" and (calls or approvals)
    own = [WaitingDescendant(child.id, calls, approvals, child.progress.since)] if needs_host else []
    return (*own, *child.waiting_descendants)


def _ids(descendants: list[WaitingDescendant]) -> set[tuple[str, bool]]:
    """An approved call is news again, since it now needs a result."""
    calls = {(call_id, False) for one in descendants for call_id in one.tool_call_ids}
    return calls | {(call_id, True) for one in descendants for call_id in one.approval_ids}


def _close(change: TurnChange, call: Call, report: Report) -> ToolResult:
    assert call.allotment
    if not (child := report.child):
        delegation.call_off(change, call)
        return tool_calls.error(call.id, "child_erased", ERASED)
    delegation.book(change.turn, call.allotment.descendants - child.progress.descendants_left, child.cost_of_tree)
    if child.stop_reason and child.progress.output is not None:
        return ToolResult(call.id, child.progress.output)
    said = _text(report.last_reply)
    if child.stop_reason == "end_turn":
        return ToolResult(call.id, said)
    if child.error:
        failure = {"code": "child_failed", "reason": child.error.code, "message": child.error.message}
    elif child.stop_reason:
        failure = {"code": "child_incomplete", "reason": child.stop_reason, "message": "The agent stopped early."}
    else:
        failure = {"code": "child_cancelled", "message": "The agent was cancelled."}
    return ToolResult(call.id, failure | ({"last_words": said} if said and child.stop_reason else {}), is_error=True)


def _text(reply: Message | None) -> str:
    whole = "".join(block.text for block in reply.content if isinstance(block, Text)) if reply else ""
    kept = whole.encode()[: tool_calls.MAX_RESULT_BYTES].decode(errors="ignore")
    return kept if kept == whole else kept + CUT
