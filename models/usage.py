"""Token counts and their estimated cost."""

from decimal import Decimal
from typing import Any

from msgspec import Struct, structs


class Cost(Struct, frozen=True):
    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    total: Decimal
    currency: str


class Usage(Struct, frozen=True, omit_defaults=True):
    """`input_tokens` excludes cached tokens, and `output_tokens` includes reasoning, for every provider."""

    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    reasoning_tokens: int = 0
    iterations: int = 0
    estimated_cost: Cost | None = None

    @classmethod
    def of_totals(
        cls, *, prompt: int, completion: int, cache_read: int, reasoning: int, cache_written: int = 0, total: int = 0
    ) -> "Usage":
        """For providers whose prompt count includes the cache. Some count reasoning in the total alone."""
        fresh = max(0, prompt - cache_read - cache_written)
        output = max(completion, total - prompt if prompt else 0, reasoning)
        return cls(fresh, output, cache_written, cache_read, reasoning)

    @property
    def cost(self) -> Decimal:
        return self.estimated_cost.total if self.estimated_cost else Decimal(0)

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens


def total(first: Any, second: Any) -> Any:
    """Adds two Usages, either of which may be missing, member by member."""
    if first is None or second is None or isinstance(first, str):
        return second if first is None else first
    if isinstance(first, Struct):
        return type(first)(*map(total, structs.astuple(first), structs.astuple(second)))
    return first + second
