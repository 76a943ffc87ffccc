"""A person's word on a tool call, before anything runs it."""

from msgspec import Struct, structs

from models.domain import deadlines
from models.domain.spec import Spec
from models.domain.tools import toolbox
from models.domain.turns import WORKER_MODES, Approval, Call, Decision
from models.errors import Refusal, not_found
from models.rules import delegation, outgoing, tool_calls, waiting
from models.rules.change import TurnChange
from models.rules.tool_results import too_late

DENIED = "A person denied this call, and it did not run."


class DecisionReceipt(Struct):
    tool_call_id: str
    approved: bool
    deduplicated: bool


def decide(change: TurnChange, decisions: list[Decision], key_id: str, spec: Spec) -> list[DecisionReceipt]:
    """Takes a batch whole or not at all. The first decision on a call wins; one that agrees is acknowledged."""
    turn = change.turn
    undecided = {call.id: call for call in turn.undecided_calls}
    fresh = [decision for decision in decisions if decision.tool_call_id in undecided]
    for decision in decisions:
        if decision.tool_call_id not in undecided:
            _check_repeat(change, decision)
    if fresh and deadlines.overdue(turn, change.now):
        raise too_late(change)
    turn.progress.approvals += tuple(
        Approval(**structs.asdict(one), name=undecided[one.tool_call_id].name, key_id=key_id, decided_at=change.now)
        for one in fresh
    )
    approved = [undecided[decision.tool_call_id] for decision in fresh if decision.approved]
    _release(change, approved, spec)
    denied = [one for one in fresh if not one.approved]
    waiting.resume_with(change, [tool_calls.error(one.tool_call_id, "approval_denied", _denial(one)) for one in denied])
    if approved and turn.status == "waiting":
        waiting.park(change, tells_host=any(call.mode == "host" for call in approved))
    return [DecisionReceipt(one.tool_call_id, one.approved, one.tool_call_id not in undecided) for one in decisions]


def _check_repeat(change: TurnChange, decision: Decision) -> None:
    first = next((one for one in change.turn.progress.approvals if one.tool_call_id == decision.tool_call_id), None)
    if not first:
        raise not_found("approval") if change.turn.is_live else too_late(change)
    if first.approved != decision.approved:
        message = f"This tool call has already been {'approved' if first.approved else 'denied'}."
        raise Refusal("tool_result_conflict", message, reason="already_decided", tool_call_id=first.tool_call_id)


def _release(change: TurnChange, approved: list[Call], spec: Spec) -> None:
    tool_calls.update(change, [call for call in approved if call.mode in WORKER_MODES], stage="approved")
    opened = tool_calls.update(change, [call for call in approved if call.mode not in WORKER_MODES], stage="open")
    outgoing.call_back(change, opened, toolbox(spec, []))
    delegation.start(change, opened)


def _denial(decision: Decision) -> str:
    return f"{DENIED} Their reason: {decision.reason}" if decision.reason else DENIED
