"""One model call, in terms that belong to no provider."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from msgspec import Raw, Struct

from models.catalog import Model, providers
from models.codec import Json
from models.domain.blocks import Written
from models.domain.spec import Effort, Spec, ToolChoice
from models.domain.tools import Tool
from tasks.providers.account import Account
from tasks.providers.conversation import Entry
from tasks.providers.offers import Offer, offer, tool_name

MIN_THINKING_BUDGET = 1024

Render = Callable[["Prompt", Entry], list[Json]]


class Concessions(Struct, omit_defaults=True):
    """What is given up, for the rest of a segment, because a provider refused it."""

    reasoning: bool = False  # that of earlier replies, replayed
    reasoning_summary: bool = False
    silent_calls: bool = False  # tool calls in the history that come with no reasoning
    earlier_media: bool = False  # all but what the turn's own input holds
    usage_option: bool = False
    max_tokens_name: bool = False
    max_tokens: int | None = None
    loose_tools: set[str] = set()  # offered with their schema in their description
    dropped_tools: set[str] = set()


@dataclass
class Prompt:
    account: Account
    spec: Spec
    model: Model
    entries: list[Entry]
    tools: list[Tool] = field(default_factory=list)
    tool_choice: ToolChoice = field(default_factory=lambda: ToolChoice("auto"))
    allowance: int | None = None  # output tokens that the turn's limits leave
    searches_done: int = 0
    may_be_empty: bool = False  # the model owes no more words
    has_earlier_media: bool = False  # besides what the turn's own input holds
    without: Concessions = field(default_factory=Concessions)

    @property
    def provider(self) -> str:
        return self.account.provider

    @cached_property
    def protocol(self) -> providers.Protocol:
        return self.account.endpoint.protocol

    @property
    def model_id(self) -> str:
        return self.spec.model.id

    @property
    def max_tokens(self) -> int | None:
        return min(filter(None, (self.allowance, self.model.max_output_tokens, self.without.max_tokens)), default=None)

    @property
    def temperature(self) -> float | None:
        return self.spec.sampling.temperature if self.spec.sampling else None

    @property
    def effort(self) -> Effort | None:
        return self.spec.reasoning.effort if self.spec.reasoning else None

    @property
    def thinking_budget(self) -> int | None:
        """Shrinks to stay below the call's allowance, and lapses under the providers' minimum."""
        asked = self.spec.reasoning and self.spec.reasoning.budget_tokens
        budget = min(asked or 0, (self.max_tokens or 1) - 1)
        return budget if budget >= MIN_THINKING_BUDGET else None

    @cached_property
    def offers(self) -> list[Offer]:
        """The tools, each in a form that the provider takes."""
        kept = (tool for tool in self.tools if tool.name not in self.without.dropped_tools)
        return [offer(tool, self.protocol, is_loose=tool.name in self.without.loose_tools) for tool in kept]

    @property
    def chosen_tool(self) -> str | None:
        """The provider's name for the tool that the model must call."""
        return tool_name(self.tool_choice.name, self.protocol) if self.tool_choice.name else None

    def native(self, block: Written) -> Json:
        return {} if self.without.reasoning else block.native(self.provider) or {}

    def history(self, render: Render, entries: list[Entry]) -> list[Raw]:
        dialect, bound = f"{self.provider} {self.without.reasoning} {self.without.silent_calls}", partial(render, self)
        return [message for entry in entries for message in entry.on_wire(dialect, bound)]


def present(**members: Any) -> Json:
    return {name: value for name, value in members.items() if value is not None}
