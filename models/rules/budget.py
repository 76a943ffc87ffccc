"""What a turn may still spend."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from models.catalog.prices import MILLION, Prices
from models.domain import deadlines
from models.domain.turns import StopReason, Turn
from models.domain.usage import Usage


class Allowance(NamedTuple):
    tokens: int
    limit: StopReason


def allowance(turn: Turn, prices: Prices | None) -> Allowance | None:
    """The most that the next call may write under the turn's own limits, and which limit says so."""
    limits, spent, bounds = turn.limits, turn.usage or Usage(0, 0), []
    if limits.max_output_tokens:
        bounds.append(Allowance(limits.max_output_tokens - spent.output_tokens, "max_output_tokens"))
    if limits.max_estimated_cost_usd and prices:
        left = limits.max_estimated_cost_usd - turn.cost_of_tree
        rate = prices.at(spent.prompt_tokens // max(1, spent.iterations)).output
        if rate or left <= 0:
            bounds.append(Allowance(int(left * MILLION / (rate or Decimal(1))), "max_estimated_cost"))
    return min(bounds, key=lambda bound: bound.tokens, default=None)


def exhausted(turn: Turn, prices: Prices | None, now: datetime) -> StopReason | None:
    """The budget that forbids another model call, if any does."""
    if (left := allowance(turn, prices)) and left.tokens < 1:
        return left.limit
    if turn.progress.iteration >= turn.limits.max_iterations:
        return "max_iterations"
    return "deadline" if deadlines.overdue(turn, now) else None
