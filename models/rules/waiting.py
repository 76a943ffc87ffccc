"""A turn that waits for others: for the host's results, for callbacks, approvals and children."""

from msgspec import structs

from models.domain.blocks import ToolResult
from models.domain.host_calls import HostCall, Offer
from models.domain.turns import Call, Turn
from models.rules import lifecycle, outgoing, tool_calls
from models.rules.change import TurnChange

OUTCOME_UNKNOWN = "The process that ran this call stopped without a result, so its outcome is unknown."


def park(change: TurnChange, *, tells_host: bool = True) -> None:
    """Also for a turn that is waiting already, when there is news of what for."""
    change.move_to("waiting")
    offer(change)
    if tells_host and (change.turn.host_calls or change.turn.undecided_calls or change.turn.waiting_descendants):
        outgoing.notify(change, "invocation.waiting")


def offer(change: TurnChange) -> None:
    turn = change.turn
    new = [call for call in turn.host_calls if not call.is_offered] if turn.status == "waiting" else []
    for call in tool_calls.update(change, new, is_offered=True):
        if call.name not in turn.progress.browser_tools:
            change.whole.effects.append(offered := _offer(turn, call))
            change.whole.rows.append(HostCall(**structs.asdict(offered), max_attempts=call.max_attempts))


def _offer(turn: Turn, call: Call) -> Offer:
    return Offer(call.id, call.name, turn.app_id, turn.agent_key, turn.tenant_key, turn.session_id, turn.id)


def resume_with(change: TurnChange, results: list[ToolResult]) -> None:
    tool_calls.answer(change, results)
    calls = change.turn.progress.calls
    if change.turn.status == "waiting" and (not calls or any(call.stage == "approved" for call in calls)):
        change.move_to("queued")
    elif results:
        change.tell_parent()


def called_back(change: TurnChange, result: ToolResult) -> None:
    turn = change.turn
    if not turn.open_call(result.tool_use_id):
        return
    if turn.status != "waiting" or not lifecycle.fail_if_overdue(change):
        resume_with(change, [result])


def lose_lease(change: TurnChange, lapsed: HostCall) -> None:
    """Gives the call up, or offers it again. Those who follow the turn hear of that as a change."""
    if lapsed.attempt >= lapsed.max_attempts:
        called_back(change, tool_calls.error(lapsed.id, "outcome_unknown", OUTCOME_UNKNOWN))
    elif call := change.turn.open_call(lapsed.id):
        change.whole.effects.append(_offer(change.turn, call))
        if change.turn.status == "waiting":
            change.move_to("waiting")
