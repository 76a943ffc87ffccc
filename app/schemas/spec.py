"""The execution spec."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, get_args

from marshmallow import ValidationError, fields, pre_load, validates_schema

from app.schemas.fields import (
    TOOL_NAME,
    Flag,
    Items,
    Matches,
    Number,
    Strict,
    Tagged,
    Whole,
    between,
    key,
    not_reserved,
    one_of,
    text,
)
from app.schemas.outbound import CallbackTarget, McpServer
from models.codec import Json
from models.domain.delegation import MAX_AGENTS, MAX_DEPTH
from models.domain.spec import Effort, ToolChoiceMode

MAX_FALLBACKS = 3
HOSTNAME = Matches(r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$", error="must be a host name, with no scheme, port or path")


def provider(**options: Any) -> fields.String:
    return text(64, Matches(r"^[a-z][a-z0-9_]*$", error="must be a provider's name, in lower case"), **options)


def not_empty(value: Json) -> None:
    if not value:
        raise ValidationError("must have at least one member")


def _whole_microdollars(amount: float) -> None:
    microdollars = Decimal(str(amount)).scaleb(6)
    if microdollars <= 0 or microdollars != microdollars.to_integral_value():
        raise ValidationError("must be a positive multiple of 0.000001")


class ModelChoice(Strict):
    provider = provider(required=True)
    id = key(required=True)


class Sampling(Strict):
    temperature = Number(required=True, validate=between(0, 1))


class Reasoning(Strict):
    effort = one_of(*get_args(Effort))
    budget_tokens = Whole(validate=between(1024))


class ToolSelection(Strict):
    mode = one_of(*get_args(ToolChoiceMode), required=True)
    name = text(64, TOOL_NAME)

    @validates_schema
    def _name_goes_with_named(self, choice: Json, **_: Any) -> None:
        if ("name" in choice) != (choice["mode"] == "named"):
            raise ValidationError("is required for the mode `named`, and allowed for no other", "name")


class RequestedLimits(Strict):
    total_timeout_seconds = Whole(validate=between(1))
    active_timeout_seconds = Whole(validate=between(1))
    waiting_timeout_seconds = Whole(validate=between(1))
    max_output_tokens = Whole(validate=between(1))
    max_estimated_cost_usd = Number(validate=_whole_microdollars)
    max_iterations = Whole(validate=between(1))


class StructuredOutput(Strict):
    schema = fields.Dict(required=True)
    ends_turn = Flag()


class Outcome(Strict):
    description = text(1024, required=True)
    rubric = text(16384, required=True)


class BuiltinTool(Strict):
    name = one_of("nvoken_fetch", required=True)
    mode = one_of("builtin", required=True)
    approval = one_of("required")


class DescribedTool(Strict):
    name = text(64, TOOL_NAME, not_reserved("nvoken_"), required=True)
    description = text(4096, required=True)
    approval = one_of("required")


class DeclaredTool(DescribedTool):
    input_schema = fields.Dict(required=True)


class HostTool(DeclaredTool):
    mode = one_of("host", required=True)
    max_attempts = Whole(validate=between(1, 10))


class CallbackTool(DeclaredTool):
    mode = one_of("callback", required=True)
    callback = fields.Nested(CallbackTarget, required=True)


class ChildAgent(Strict):
    agent_key = key(required=True)
    spec = fields.Nested(lambda: ExecutionSpec(), required=True)


class AgentTool(DescribedTool):
    mode = one_of("agent", required=True)
    agent = fields.Nested(ChildAgent, required=True)


TOOLS = {"host": HostTool, "callback": CallbackTool, "builtin": BuiltinTool, "agent": AgentTool}


def tree_as_sent(spec: Any, names: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Json]]:
    """A spec and its descendants, each with the names of the tools that lead to it. It need not be valid."""
    if isinstance(spec, dict):
        yield names, spec
        for tool in spec["tools"] if isinstance(spec.get("tools"), list) else ():
            match tool:
                case {"mode": "agent", "agent": {"spec": child}}:
                    yield from tree_as_sent(child, (*names, tool.get("name")))


def take_mcp_headers(spec: Json) -> dict[str, dict[str, str]]:
    """Out of a valid spec's tree."""
    servers = ((names, server) for names, one in tree_as_sent(spec) for server in one.get("mcp_servers", ()))
    taken = {"/".join((*names, server["name"])): server.pop("headers", None) for names, server in servers}
    return {name: headers for name, headers in taken.items() if headers}


class Location(Strict):
    city, region, country, timezone = (text(128, least=0) for _ in range(4))


class WebSearch(Strict):
    max_uses = Whole(validate=between(1, 20))
    allowed_domains = Items(text(255, HOSTNAME), 0, 20)
    blocked_domains = Items(text(255, HOSTNAME), 0, 20)
    user_location = fields.Nested(Location, validate=not_empty)

    @validates_schema
    def _one_list_of_domains(self, search: Json, **_: Any) -> None:
        if search.get("allowed_domains") and search.get("blocked_domains"):
            raise ValidationError("cannot be combined with allowed_domains", "blocked_domains")


class ProviderTool(Strict):
    type = one_of("web_search", required=True)
    web_search = fields.Nested(WebSearch, required=True)


class ExecutionSpec(Strict):
    instructions = text()
    model = fields.Nested(ModelChoice, required=True)
    fallback_models = Items(ModelChoice, 0, MAX_FALLBACKS)
    sampling = fields.Nested(Sampling)
    reasoning = fields.Nested(Reasoning, validate=not_empty)
    tool_choice = fields.Nested(ToolSelection)
    limits = fields.Nested(RequestedLimits)
    structured_output = fields.Nested(StructuredOutput)
    outcome = fields.Nested(Outcome)
    tools = Items(Tagged("mode", TOOLS), 0, 32)
    mcp_servers = Items(McpServer, 0, 8)
    provider_tools = Items(ProviderTool, 0, 4)
    schema_dialect = one_of("2020-12")

    @pre_load
    def _tree_is_bounded(self, spec: Any, **_: Any) -> Any:
        for descendants, (names, _one) in enumerate(tree_as_sent(spec)):
            if len(names) > MAX_DEPTH:
                raise ValidationError(f"must not nest agents more than {MAX_DEPTH} deep", "tools")
            if descendants > MAX_AGENTS:
                raise ValidationError(f"must not hold more than {MAX_AGENTS} agents, at all depths", "tools")
        return spec

    @validates_schema
    def _members_agree(self, spec: Json, **_: Any) -> None:
        if "outcome" in spec and "structured_output" in spec:
            raise ValidationError("cannot be combined with structured_output", "outcome")
        _check_unique(spec, ("tools", "name"), ("provider_tools", "type"))
        for index, fallback in enumerate(spec.get("fallback_models", ())):
            if fallback in (spec["model"], *spec["fallback_models"][:index]):
                raise ValidationError({"fallback_models": {index: ["is already among the turn's models"]}})
        _check_unique(spec, ("mcp_servers", "name"))


def _check_unique(spec: Json, *lists: tuple[str, str]) -> None:
    seen = set()
    for name, member in lists:
        for index, item in enumerate(spec.get(name, ())):
            if item[member] in seen:
                raise ValidationError({name: {index: {member: ["is already in use"]}}})
            seen.add(item[member])
