"""Whether a well-formed spec is one that this installation and its model can run as asked."""

from typing import Any

from msgspec import structs

from models import catalog
from models.admission.request import CompactionRequest
from models.catalog import Model
from models.domain.blocks import InputBlock, Medium
from models.domain.sessions import Compaction
from models.domain.spec import ModelSelection, Reasoning, Spec, ToolChoice
from models.domain.tools import toolbox
from models.domain.turns import Limits
from models.errors import Refusal, invalid, within
from models.settings import Settings

DEFAULT_TIMEOUT_SECONDS, DEFAULT_ITERATIONS = 1800, 3


def resolve_limits(spec: Spec, most: Settings) -> Limits:
    def limit(name: str, ceiling: Any, default: int | None = None) -> Any:
        if (asked := getattr(spec.limits, name)) is None:
            return default and min(default, ceiling)
        if asked > ceiling:
            raise invalid(f"/spec/limits/{name}", f"is above this installation's ceiling of {ceiling}")
        return asked

    limits = Limits(
        limit("total_timeout_seconds", most.max_timeout_seconds, DEFAULT_TIMEOUT_SECONDS),
        limit("active_timeout_seconds", most.max_timeout_seconds, DEFAULT_TIMEOUT_SECONDS),
        limit("waiting_timeout_seconds", most.max_waiting_seconds),
        limit("max_iterations", most.max_iterations, DEFAULT_ITERATIONS),
        limit("max_output_tokens", most.max_output_tokens),
        limit("max_estimated_cost_usd", most.max_cost_usd),
    )
    needs_two = spec.tools or spec.mcp_servers or spec.provider_tools or spec.structured_output or spec.outcome
    if limits.max_iterations < 2 and needs_two and not spec.ends_on_output:
        raise invalid("/spec/limits/max_iterations", "must be at least 2 with tools, structured output or an outcome")
    return limits


def check(spec: Spec, content: list[InputBlock]) -> None:
    """Fails closed: a control that the model is not known to honour is refused, never dropped."""
    for path, selection in spec.models.items():
        if selection.provider not in catalog.installed():
            raise invalid(f"{path}/provider", f"must be an installed provider: {', '.join(catalog.installed())}")
    _check_model(spec, content)
    for path, fallback in list(spec.models.items())[1:]:
        try:
            _check_model(structs.replace(spec, model=fallback), content)
        except Refusal as refusal:
            raise invalid(path, f"cannot run this turn: {refusal.message.removesuffix('.')}") from None
        if spec.limits.max_estimated_cost_usd:
            _require_prices({path: fallback})


def check_children(spec: Spec, most: Settings, *, has_cost_limit: bool = False) -> None:
    """Now, so that a bad spec is the caller's error and not the model's."""
    has_cost_limit = has_cost_limit or bool(spec.limits.max_estimated_cost_usd)
    for place, child in spec.children.items():
        with within(place):
            check(child, [])
            resolve_limits(child, most)
            if has_cost_limit:
                _require_prices(child.models)
            check_children(child, most, has_cost_limit=has_cost_limit)


def _require_prices(models: dict[str, ModelSelection]) -> None:
    for path, model in models.items():
        if not catalog.find(model.provider, model.id).prices:
            raise invalid(path, "has no known price, and the turn has a cost limit")


def _check_model(spec: Spec, content: list[InputBlock]) -> None:
    provider = spec.model.provider
    model = catalog.find(provider, spec.model.id)
    if spec.sampling:
        _require(model.temperature, "/spec/sampling/temperature")
        if spec.reasoning and not catalog.mixes_temperature_with_reasoning(provider):
            raise invalid("/spec/sampling/temperature", "cannot be combined with reasoning on this model")
    if spec.reasoning:
        _check_reasoning(spec, spec.reasoning, model)
    if spec.tool_choice:
        _check_tool_choice(spec, spec.tool_choice, model)
    if spec.provider_tools:
        _require(catalog.installed()[provider].protocol == "anthropic" and model.web_search, "/spec/provider_tools/0")
    for index, block in enumerate(content):
        if isinstance(block, Medium):
            _require(block.media_type in model.media_types, f"/input/{index}/source/media_type")


def _require(supported: bool, path: str) -> None:
    if not supported:
        raise invalid(path, "is not supported by this model; GET /v1/models lists what each one takes")


def _check_reasoning(spec: Spec, reasoning: Reasoning, model: Model) -> None:
    if reasoning.effort:
        _require(reasoning.effort in model.efforts, "/spec/reasoning/effort")
    if budget := reasoning.budget_tokens:
        path, (least, most) = "/spec/reasoning/budget_tokens", model.budget_tokens or (0, 0)
        _require(least <= budget <= most, path)
        if reasoning.effort:
            raise invalid(path, "cannot be combined with effort")
        if (spec.limits.max_output_tokens or 0) <= budget:
            raise invalid(path, "needs a larger, explicit spec.limits.max_output_tokens")


def _check_tool_choice(spec: Spec, choice: ToolChoice, model: Model) -> None:
    path = "/spec/tool_choice/mode"
    _require(choice.mode == "auto" or choice.mode in model.tool_choices, path)
    if spec.reasoning and choice.mode not in catalog.tool_choices_with_reasoning(spec.model.provider, model):
        raise invalid(path, "cannot be combined with reasoning on this model")
    if choice.mode == "none" and spec.structured_output:
        raise invalid(path, "cannot be none with structured output, which is submitted through a tool")
    names = [*toolbox(spec, []), *(tool.type for tool in spec.provider_tools)]
    prefixes = tuple(f"{server.name}__" for server in spec.mcp_servers)
    if choice.mode == "required" and not (names or prefixes):
        raise invalid(path, "is required, but the spec has no tools")
    if choice.name and choice.name not in names and not choice.name.startswith(prefixes):
        raise invalid("/spec/tool_choice/name", "must name one of the spec's tools")


def resolve_compaction(asked: CompactionRequest, primary: ModelSelection) -> Compaction:
    path = "/session_options/compaction"
    chosen = asked.model or primary
    if chosen.provider != primary.provider:
        raise invalid(f"{path}/model/provider", "must be the provider of spec.model")
    if asked.model and (chosen.provider, chosen.id) not in catalog.cataloged():
        raise invalid(f"{path}/model/id", "must be a cataloged model")
    trigger = asked.trigger_tokens
    if trigger == "auto":
        if not (window := catalog.find(primary.provider, primary.id).context_window_tokens):
            raise invalid(f"{path}/trigger_tokens", "cannot be auto: this model's context window is not known")
        trigger = min(max(window * 6 // 10, 4096), 1_000_000)
    return Compaction(trigger, chosen)
