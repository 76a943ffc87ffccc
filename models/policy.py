"""Whether a well-formed spec is one that this installation and its model can run as asked."""

from decimal import Decimal
from typing import Any

from models import catalog
from models.catalog import Model
from models.codec import Json
from models.errors import invalid
from models.records import Limits
from models.settings import settings
from models.tools import toolbox

DEFAULT_TIMEOUT_SECONDS, DEFAULT_ITERATIONS = 1800, 3
NEEDS_TWO_ITERATIONS = ("tools", "mcp_servers", "provider_tools", "structured_output", "outcome")


def resolve_limits(spec: Json) -> Limits:
    asked, most = spec.get("limits", {}), settings()

    def limit(name: str, ceiling: Any, default: Any = None) -> Any:
        if name not in asked:
            return default and min(default, ceiling)
        if asked[name] > ceiling:
            raise invalid(f"/spec/limits/{name}", f"is above this installation's ceiling of {ceiling}")
        return type(ceiling)(Decimal(str(asked[name])))

    limits = Limits(
        limit("total_timeout_seconds", most.max_timeout_seconds, DEFAULT_TIMEOUT_SECONDS),
        limit("active_timeout_seconds", most.max_timeout_seconds, DEFAULT_TIMEOUT_SECONDS),
        limit("waiting_timeout_seconds", most.max_timeout_seconds),
        limit("max_iterations", most.max_iterations, DEFAULT_ITERATIONS),
        limit("max_output_tokens", most.max_output_tokens),
        limit("max_estimated_cost_usd", most.max_cost_usd),
    )
    if limits.max_iterations < 2 and any(spec.get(name) for name in NEEDS_TWO_ITERATIONS):
        raise invalid("/spec/limits/max_iterations", "must be at least 2 with tools, structured output or an outcome")
    return limits


def check_provider(provider: str, path: str) -> None:
    if provider not in catalog.installed():
        raise invalid(path, f"must be an installed provider: {', '.join(catalog.installed())}")


def check(spec: Json, content: list[Json]) -> None:
    """Fails closed: a control that the model is not known to honour is refused, never dropped."""
    provider = spec["model"]["provider"]
    check_provider(provider, "/spec/model/provider")
    model = catalog.find(provider, spec["model"]["id"])
    if "sampling" in spec:
        _require(model.temperature, "/spec/sampling/temperature")
        if "reasoning" in spec and not catalog.mixes_temperature_with_reasoning(provider):
            raise invalid("/spec/sampling/temperature", "cannot be combined with reasoning on this model")
    if "reasoning" in spec:
        _check_reasoning(spec, model)
    if "tool_choice" in spec:
        _check_tool_choice(spec, model)
    if spec.get("provider_tools"):
        _require(provider == "anthropic" and model.web_search, "/spec/provider_tools/0")
    for index, block in enumerate(content):
        if "media_type" in block:
            _require(block["media_type"] in model.media_types, f"/input/{index}/source/media_type")


def _require(supported: bool, path: str) -> None:
    if not supported:
        raise invalid(path, "is not supported by this model; GET /v1/models lists what each one takes")


def _check_reasoning(spec: Json, model: Model) -> None:
    effort, budget = spec["reasoning"].get("effort"), spec["reasoning"].get("budget_tokens")
    if effort:
        _require(effort in model.efforts, "/spec/reasoning/effort")
    if budget:
        path, (least, most) = "/spec/reasoning/budget_tokens", model.budget_tokens or (0, 0)
        _require(least <= budget <= most, path)
        if effort:
            raise invalid(path, "cannot be combined with effort")
        if spec.get("limits", {}).get("max_output_tokens", 0) <= budget:
            raise invalid(path, "needs a larger, explicit spec.limits.max_output_tokens")


def _check_tool_choice(spec: Json, model: Model) -> None:
    mode, name, path = spec["tool_choice"]["mode"], spec["tool_choice"].get("name"), "/spec/tool_choice/mode"
    _require(mode == "auto" or mode in model.tool_choices, path)
    if "reasoning" in spec and mode not in catalog.tool_choices_with_reasoning(spec["model"]["provider"], model):
        raise invalid(path, "cannot be combined with reasoning on this model")
    if mode == "none" and "structured_output" in spec:
        raise invalid(path, "cannot be none with structured output, which is submitted through a tool")
    names = [*toolbox(spec, []), *(tool["type"] for tool in spec.get("provider_tools", ()))]
    prefixes = tuple(f"{server['name']}__" for server in spec.get("mcp_servers", ()))
    if mode == "required" and not (names or prefixes):
        raise invalid(path, "is required, but the spec has no tools")
    if name and name not in names and not name.startswith(prefixes):
        raise invalid("/spec/tool_choice/name", "must name one of the spec's tools")


def resolve_compaction(asked: Json, primary: Json) -> Json:
    path, chosen = "/session_options/compaction", asked.get("model", primary)
    if chosen["provider"] != primary["provider"]:
        raise invalid(f"{path}/model/provider", "must be the provider of spec.model")
    if "model" in asked and (chosen["provider"], chosen["id"]) not in catalog.entries():
        raise invalid(f"{path}/model/id", "must be a cataloged model")
    trigger = asked["trigger_tokens"]
    if trigger == "auto":
        if not (window := catalog.find(primary["provider"], primary["id"]).context_window_tokens):
            raise invalid(f"{path}/trigger_tokens", "cannot be auto: this model's context window is not known")
        trigger = min(max(window * 6 // 10, 4096), 1_000_000)
    return {"trigger_tokens": int(trigger), "model": chosen}
