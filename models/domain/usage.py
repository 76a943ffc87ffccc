"""Token counts and their estimated cost."""

from datetime import date
from decimal import Decimal

from msgspec import Struct


class Cost(Struct, frozen=True):
    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    total: Decimal
    currency: str

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
            total=self.total + other.total,
            currency=self.currency,
        )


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

    def __add__(self, other: "Usage") -> "Usage":
        ours, theirs = self.estimated_cost, other.estimated_cost
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_creation_input_tokens=self.cache_creation_input_tokens + other.cache_creation_input_tokens,
            cache_read_input_tokens=self.cache_read_input_tokens + other.cache_read_input_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            iterations=self.iterations + other.iterations,
            estimated_cost=ours + theirs if ours and theirs else ours or theirs,
        )

    @property
    def cost(self) -> Decimal:
        return self.estimated_cost.total if self.estimated_cost else Decimal(0)

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_creation_input_tokens + self.cache_read_input_tokens


def total(first: Usage | None, second: Usage | None) -> Usage | None:
    return first + second if first and second else first or second


class ModelCall(Struct):
    session_id: str
    app_id: str
    tenant_key: str
    day: date
    provider: str
    model: str
    invocations: int  # 1 on a turn's first call of the day to this model
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    reasoning_tokens: int
    estimated_cost: Decimal
    is_in_ledger: bool = True


TOKEN_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "reasoning_tokens",
)
