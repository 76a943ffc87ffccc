"""The execution spec: what a turn is to run, and how."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

import msgspec
from msgspec import Struct

from models.codec import Json, whole_numbers

Effort = Literal["low", "medium", "high", "xhigh", "max"]
Dialect = Literal["2020-12"]
ToolChoiceMode = Literal["auto", "none", "required", "named"]

DEFAULT_ATTEMPTS = 3  # leases of a host call that may be lost before the model is told


class Part(Struct, frozen=True, omit_defaults=True):
    pass


class ModelSelection(Part, frozen=True):
    provider: str
    id: str


class Sampling(Part, frozen=True):
    temperature: int | float


class Reasoning(Part, frozen=True):
    effort: Effort | None = None
    budget_tokens: int | None = None


class ToolChoice(Part, frozen=True):
    mode: ToolChoiceMode
    name: str | None = None


class RequestedLimits(Part, frozen=True):
    total_timeout_seconds: int | None = None
    active_timeout_seconds: int | None = None
    waiting_timeout_seconds: int | None = None
    max_iterations: int | None = None
    max_output_tokens: int | None = None
    max_estimated_cost_usd: Decimal | None = None


class StructuredOutput(Part, frozen=True):
    schema: Json
    ends_turn: bool = False


class Outcome(Part, frozen=True):
    description: str
    rubric: str


class CallbackTarget(Part, frozen=True):
    url: str


class BuiltinTool(Part, frozen=True, tag_field="mode", tag="builtin"):
    name: str
    approval: Literal["required"] | None = None


class HostTool(Part, frozen=True, tag_field="mode", tag="host"):
    name: str
    description: str
    input_schema: Json
    approval: Literal["required"] | None = None
    max_attempts: int = DEFAULT_ATTEMPTS


class CallbackTool(HostTool, frozen=True, kw_only=True, tag="callback"):
    callback: CallbackTarget


class ChildAgent(Part, frozen=True):
    agent_key: str
    spec: "Spec"


class AgentTool(Part, frozen=True, tag_field="mode", tag="agent"):
    name: str
    description: str
    agent: ChildAgent
    approval: Literal["required"] | None = None


class McpTimeouts(Part, frozen=True):
    discovery_seconds: int = 10
    call_seconds: int = 30


class McpServer(Part, frozen=True):
    """Its headers are secrets, and are kept apart from the spec."""

    name: str
    url: str
    transport: Literal["streamable_http"] = "streamable_http"
    allowed_tools: tuple[str, ...] = ()
    timeouts: McpTimeouts = McpTimeouts()
    approval: Literal["required"] | tuple[str, ...] = ()  # for all of its tools, or for some


class WebSearch(Part, frozen=True):
    max_uses: int | None = None
    allowed_domains: tuple[str, ...] = ()
    blocked_domains: tuple[str, ...] = ()
    user_location: dict[str, str] | None = None


class ProviderTool(Part, frozen=True):
    type: Literal["web_search"]
    web_search: WebSearch


class Spec(Part, frozen=True):
    model: ModelSelection
    instructions: str | None = None
    sampling: Sampling | None = None
    reasoning: Reasoning | None = None
    tool_choice: ToolChoice | None = None
    limits: RequestedLimits = RequestedLimits()
    structured_output: StructuredOutput | None = None
    outcome: Outcome | None = None
    tools: tuple[HostTool | CallbackTool | BuiltinTool | AgentTool, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()
    provider_tools: tuple[ProviderTool, ...] = ()
    fallback_models: tuple[ModelSelection, ...] = ()
    schema_dialect: Dialect | None = None

    @property
    def ends_on_output(self) -> bool:
        return bool(self.structured_output and self.structured_output.ends_turn)

    @property
    def children(self) -> dict[str, "Spec"]:
        """Those of its agent tools, by the place in a request of the object that holds each."""
        agents = ((index, tool) for index, tool in enumerate(self.tools) if isinstance(tool, AgentTool))
        return {f"/spec/tools/{index}/agent": tool.agent.spec for index, tool in agents}

    def tree(self, place: str = "") -> Iterator[tuple[str, "Spec"]]:
        """Itself and its descendants, likewise."""
        yield place, self
        for within, child in self.children.items():
            yield from child.tree(place + within)

    def schemas_in(self, dialect: Dialect | None) -> dict[str, Json]:
        """Of the whole tree, by their place in a request. No dialect means the subset."""
        found: dict[str, Json] = {}
        for place, spec in self.tree():
            if spec.schema_dialect == dialect:
                declared = ((index, tool) for index, tool in enumerate(spec.tools) if isinstance(tool, HostTool))
                found |= {f"{place}/spec/tools/{index}/input_schema": tool.input_schema for index, tool in declared}
                if spec.structured_output:
                    found[f"{place}/spec/structured_output/schema"] = spec.structured_output.schema
        return found

    @property
    def models(self) -> dict[str, ModelSelection]:
        """In the order in which they are tried, by their place in a request."""
        fallbacks = {f"/spec/fallback_models/{index}": model for index, model in enumerate(self.fallback_models)}
        return {"/spec/model": self.model} | fallbacks

    @property
    def models_of_tree(self) -> dict[str, ModelSelection]:
        return {place + path: model for place, spec in self.tree() for path, model in spec.models.items()}

    @property
    def providers_of_tree(self) -> set[str]:
        return {model.provider for model in self.models_of_tree.values()}


def parse_spec(body: Json) -> Spec:
    """From a body that has been validated, in which a count may be spelled 10.0 or 1e3."""
    return msgspec.convert(_counted(body), Spec, strict=False)


def _counted(body: Json) -> Json:
    body = body | {name: whole_numbers(body[name]) for name in ("limits", "reasoning") if name in body}
    body["tools"] = [
        tool | {"agent": tool["agent"] | {"spec": _counted(tool["agent"]["spec"])}} if "agent" in tool else tool
        for tool in body.get("tools", ())
    ]
    return body


class SpecSnapshot(Struct):
    """A spec exactly as it was sent, shared by the turns of an App that send the same."""

    id: str
    app_id: str
    digest: str
    body: Json
