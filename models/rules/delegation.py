"""A parent's side of its agent calls: what each child may use, its start, and its end if the parent ends first."""

from collections.abc import Iterable
from decimal import ROUND_DOWN, Decimal

from msgspec import structs

from models.domain.delegation import Allotment, Delegation
from models.domain.tools import Toolbox
from models.domain.turns import Call, Turn
from models.rules.change import TurnChange

MICRODOLLAR = Decimal("0.000001")


def beyond_the_limit(turn: Turn, calls: list[Call]) -> list[Call]:
    return [call for call in calls if call.mode == "agent"][turn.progress.descendants_left :]


def allot(turn: Turn, calls: list[Call], tools: Toolbox) -> list[Call]:
    """The children of one reply share equally what is left. The turn spends nothing until they have all reported."""
    if not (agents := [call for call in calls if call.mode == "agent"]):
        return calls
    usd = None
    if limit := turn.limits.max_estimated_cost_usd:
        usd = max(MICRODOLLAR, ((limit - turn.cost_of_tree) / len(agents)).quantize(MICRODOLLAR, ROUND_DOWN))
    delegating = sum(tools[call.name].has_children for call in agents)
    each = (turn.progress.descendants_left - len(agents)) // max(1, delegating)
    allotments = {call.id: Allotment(each if tools[call.name].has_children else 0, usd) for call in agents}
    return [structs.replace(call, allotment=allotments.get(call.id)) for call in calls]


def start(change: TurnChange, calls: Iterable[Call]) -> None:
    turn, whole = change.turn, change.whole
    for call in calls:
        if call.mode == "agent" and call.stage == "open":
            row = Delegation(id=call.id, session_id=turn.session_id, parent_id=turn.id, due_at=whole.resend_at)
            whole.rows.append(row)
            whole.relay(turn.id, call.id)


def call_off(change: TurnChange, call: Call) -> None:
    """Its child is to end. What that has used is not known, so it is taken to be all."""
    assert call.allotment
    book(change.turn, call.allotment.descendants, call.allotment.usd)
    change.whole.relay(change.turn.id, call.id)


def book(turn: Turn, below_the_child: int, usd: Decimal | None) -> None:
    turn.progress.descendants_left -= 1 + below_the_child
    if usd:
        turn.progress.delegated_usd = usd + (turn.progress.delegated_usd or 0)
