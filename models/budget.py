"""What a turn may still spend."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from models import catalog, clocks
from models.prices import MILLION
from models.records import StopReason, Turn
from models.usage import Usage


class Allowance(NamedTuple):
    tokens: int
    limit: StopReason


def allowance(turn: Turn) -> Allowance | None:
    """The most that the next call may write under the turn's own limits, and which limit says so."""
    limits, spent, bounds = turn.limits, turn.usage or Usage(0, 0), []
    if limits.max_output_tokens:
        bounds.append(Allowance(limits.max_output_tokens - spent.output_tokens, "max_output_tokens"))
    if limits.max_estimated_cost_usd and (prices := catalog.find(turn.provider, turn.model).prices):
        left = limits.max_estimated_cost_usd - spent.cost
        rate = prices.at(spent.prompt_tokens // max(1, spent.iterations)).output
        if rate or left <= 0:
            bounds.append(Allowance(int(left * MILLION / (rate or Decimal(1))), "max_estimated_cost"))
    return min(bounds, key=lambda bound: bound.tokens, default=None)


def exhausted(turn: Turn, now: datetime) -> StopReason | None:
    """The budget that forbids another model call, if any does."""
    if (left := allowance(turn)) and left.tokens < 1:
        return left.limit
    if turn.progress.iteration >= turn.limits.max_iterations:
        return "max_iterations"
    return "deadline" if clocks.overdue(turn, now) else None


def cannot_be_priced(turn: Turn) -> bool:
    return bool(turn.limits.max_estimated_cost_usd) and not catalog.find(turn.provider, turn.model).prices
