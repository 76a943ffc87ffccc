"""What each model can do. A model outside the catalog can still be called, but with no controls."""

import re
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from models.catalog import models_file, prices
from models.catalog.prices import Prices
from models.catalog.providers import BUILT_IN, Provider, installed
from models.codec import Json
from models.domain.spec import Effort, ToolChoiceMode

MediaType = Literal["image/gif", "image/jpeg", "image/png", "image/webp", "application/pdf"]
Positive = Annotated[int, Meta(ge=1)]
Words = Annotated[str, Meta(min_length=1)]
Budget = Annotated[int, Meta(ge=1024)]

SNAPSHOT_SUFFIX = re.compile(r"-(\d{8}|\d{4}-\d\d-\d\d|\d{4}|latest)$")
# The most that models outside the catalog can write, by the start of their ID. The first match wins.
FAMILY_OUTPUT_LIMITS = {
    r"claude-3-5": 8192,
    r"claude-3-(haiku|sonnet|opus)|gpt-4o-2024-05-13|gpt-4-turbo|gpt-3\.5": 4096,
    r"claude-(opus-4-(0|1|2025)|4-opus)": 32_000,
    r"claude-(3-7|4-sonnet|sonnet-4-(0|5|2025)|opus-4-5)": 64_000,
    r"claude-(opus-4|(fable|mythos|opus|sonnet)-5)": 128_000,
    r"(chat)?gpt-4o|gpt-5.*-chat": 16_384,
    r"gpt-4\.1": 32_768,
    r"o1-mini|gemini-(2\.5|3)": 65_536,
    r"o[134]\b": 100_000,
    r"gpt-[56]": 128_000,
}


class Model(Struct, frozen=True, forbid_unknown_fields=True):
    display_name: Words | None = None
    description: Words | None = None
    context_window_tokens: Positive | None = None
    max_output_tokens: Positive | None = None
    recommended: bool = False
    deprecated: bool = False
    temperature: bool = False
    efforts: tuple[Effort, ...] = ()
    budget_tokens: tuple[Budget, Budget] | None = None
    tool_choices: Annotated[tuple[ToolChoiceMode, ...], Meta(min_length=1)] = ("auto",)
    web_search: bool = False
    binds_thinking: bool = False
    media_types: tuple[MediaType, ...] = ()
    prices: Prices | None = None
    like: Annotated[str, Meta(pattern="^[^/]+/.")] | None = None  # PROVIDER/ID


def mixes_temperature_with_reasoning(provider: str) -> bool:
    return provider == "xai" or installed()[provider].protocol not in ("anthropic", "responses")


def tool_choices_with_reasoning(provider: str, model: Model) -> tuple[ToolChoiceMode, ...]:
    may_force = installed()[provider].protocol != "anthropic"
    return tuple(mode for mode in model.tool_choices if may_force or mode in ("auto", "none"))


@cache
def cataloged() -> dict[tuple[str, str], Model]:
    """The built-in catalog, with the operator's file laid over it member by member."""
    merged, models = models_file.read(Path(__file__).with_suffix(".toml")).models, {}
    for name, entry in models_file.operators().models.items():
        merged[name] = merged.get(name, {}) | entry
    for (provider, model_id), entry in merged.items():
        with models_file.faults_of(f'{provider}."{model_id}"'):
            if provider not in (known := {*BUILT_IN, *installed()}):
                raise ValueError(f"the provider must be one of {', '.join(sorted(known))}")
            model = msgspec.convert(entry, Model)
            if provider in installed():
                if model.like:
                    model = msgspec.convert(_inherited(model.like, installed()[provider], merged) | entry, Model)
                models[provider, model_id] = model
    return models


def _inherited(like: str, provider: Provider, entries: dict[tuple[str, str], Json]) -> Json:
    """What the other model has, less what cannot be asked for on this provider."""
    if (other := entries.get(_named(like))) is None or "like" in other:
        raise ValueError(f"like must name a cataloged model that has no `like` of its own, and {like} is none")
    left_out = {"recommended", "deprecated"}
    if provider.protocol != "anthropic":
        left_out |= {"web_search", "binds_thinking"}
    if provider.protocol in ("chat", "responses"):
        left_out.add("budget_tokens")
    if provider.platform == "bedrock":
        left_out.add("web_search")
    return {name: value for name, value in other.items() if name not in left_out}


def _named(like: str) -> tuple[str, str]:
    provider, _, model_id = like.partition("/")
    return provider.lower(), model_id


def find(provider: str, model_id: str) -> Model:
    return _find(provider, model_id, datetime.now(UTC).date())


@lru_cache(maxsize=1024)
def _find(provider: str, model_id: str, day: date) -> Model:
    model = cataloged().get((provider, model_id))
    priced_as = _named(model.like) if model and model.like else (provider, model_id)
    listed, window = prices.look_up(*priced_as, day)
    if not model:
        # A dated snapshot has the limits of its model, though the catalog vouches for none of its controls.
        like = cataloged().get((provider, SNAPSHOT_SUFFIX.sub("", model_id)), Model())
        is_any_server = provider not in installed() or installed()[provider].protocol == "chat"
        limit = like.max_output_tokens or (None if is_any_server else _family_limit(model_id))
        return Model(max_output_tokens=limit, binds_thinking=like.binds_thinking, prices=listed)
    window = model.context_window_tokens or window
    return msgspec.structs.replace(model, prices=model.prices or listed, context_window_tokens=window)


def _family_limit(model_id: str) -> int | None:
    return next((limit for family, limit in FAMILY_OUTPUT_LIMITS.items() if re.match(family, model_id)), None)
