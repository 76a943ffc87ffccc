"""List prices in US dollars for a million tokens, and what a model call cost by them."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

from msgspec import Struct, structs

from models import imports
from models.domain.usage import Cost, Usage

MILLION = 1_000_000
REVIEWED_ON = date(2027, 1, 2)  # of the genai-prices release in the lock file
_PROVIDER_IDS = {"anthropic": "anthropic", "openai": "openai", "google": "google", "xai": "x-ai"}


class Prices(Struct, frozen=True, forbid_unknown_fields=True):
    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    long_prompts: tuple[tuple[int, "Prices"], ...] = ()  # what applies above so many prompt tokens
    web_search: Decimal = Decimal("0.01")  # for each, as Anthropic lists it

    def __post_init__(self) -> None:
        rates = (self.input, self.output, self.cache_read, self.cache_write, self.web_search)
        if not all(rate is None or (rate.is_finite() and rate >= 0) for rate in rates):
            raise ValueError("a price must be zero or more")

    def at(self, prompt_tokens: int) -> "Prices":
        return next((tier for start, tier in reversed(self.long_prompts) if prompt_tokens > start), self)


def look_up(provider: str, model_id: str, day: date) -> tuple[Prices | None, int | None]:
    """A model's prices and context window, as far as genai-prices knows them."""
    snapshot = imports.when_needed("genai_prices.data_snapshot").get_snapshot()
    try:
        _, model = snapshot.find_provider_model(model_id, None, _PROVIDER_IDS[provider], None)
    except LookupError:
        return None, None
    listed = model.get_prices(datetime.combine(day, time(12), UTC))
    rates: list[Any] = [listed.input_mtok, listed.output_mtok, listed.cache_read_mtok, listed.cache_write_mtok]
    if None in rates[:2]:
        return None, model.context_window
    starts = sorted({tier.start for rate in rates for tier in getattr(rate, "tiers", ())})
    tiers = tuple((start, Prices(*(_rate(rate, start + 1) for rate in rates))) for start in starts)
    return structs.replace(Prices(*(_rate(rate, 0) for rate in rates)), long_prompts=tiers), model.context_window


def _rate(rate: Any, prompt_tokens: int) -> Any:
    if not hasattr(rate, "tiers"):
        return rate
    return next((tier.price for tier in reversed(rate.tiers) if prompt_tokens > tier.start), rate.base)


def priced(usage: Usage, prices: Prices | None) -> Usage:
    """One call's usage, with its cost where the model has a price."""
    if prices is None:
        return structs.replace(usage, iterations=1)
    rates = prices.at(usage.prompt_tokens)
    counted = (
        (usage.input_tokens, rates.input),
        (usage.output_tokens, rates.output),
        (usage.cache_read_input_tokens, rates.cache_read),
        (usage.cache_creation_input_tokens, rates.cache_write),
    )
    fresh, output, read, written = (
        count * (rates.input if rate is None else rate) / MILLION for count, rate in counted
    )
    cost = Cost(fresh, output, read, written, fresh + output + read + written, "USD")
    return structs.replace(usage, iterations=1, estimated_cost=cost)
