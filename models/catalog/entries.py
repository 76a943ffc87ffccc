"""What each model can do. A model outside the catalog can still be called, but with no controls."""

import re
import tomllib
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from models.catalog import prices
from models.catalog.prices import Prices
from models.codec import Json
from models.domain.spec import Effort, ToolChoiceMode
from models.settings import SettingError, provider_settings

MediaType = Literal["image/gif", "image/jpeg", "image/png", "image/webp", "application/pdf"]
Positive = Annotated[int, Meta(ge=1)]
Words = Annotated[str, Meta(min_length=1)]
Budget = Annotated[int, Meta(ge=1024)]

HOSTED = ("anthropic", "openai", "google", "xai")
PROVIDERS = (*HOSTED, "local", "echo")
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


def installed() -> tuple[str, ...]:
    optional = {"local": provider_settings().local_base_url, "echo": provider_settings().echo}
    return (*HOSTED, *(provider for provider, is_wanted in optional.items() if is_wanted))


def mixes_temperature_with_reasoning(provider: str) -> bool:
    return provider not in ("anthropic", "openai")


def tool_choices_with_reasoning(provider: str, model: Model) -> tuple[ToolChoiceMode, ...]:
    return tuple(mode for mode in model.tool_choices if provider != "anthropic" or mode in ("auto", "none"))


def _read(path: Path) -> dict[tuple[str, str], Json]:
    tables = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), dict[str, dict[str, Json]])
    return {(provider.lower(), name): entry for provider, models in tables.items() for name, entry in models.items()}


@cache
def cataloged() -> dict[tuple[str, str], Model]:
    """The built-in catalog, with the operator's file laid over it member by member."""
    merged = _read(Path(__file__).with_suffix(".toml"))
    try:
        if path := provider_settings().models_file:
            for name, entry in _read(path).items():
                merged[name] = merged.get(name, {}) | entry
        models = {name: _model(*name, entry) for name, entry in merged.items()}
    except (OSError, ValueError) as error:
        raise SettingError(f"TURNKEEP_MODELS_FILE: {error}") from None
    return {(provider, model_id): model for (provider, model_id), model in models.items() if provider in installed()}


def _model(provider: str, model_id: str, entry: Json) -> Model:
    try:
        if provider not in PROVIDERS:
            raise ValueError(f"the provider must be one of {', '.join(PROVIDERS)}")
        return msgspec.convert(entry, Model)
    except ValueError as error:
        raise ValueError(f'[{provider}."{model_id}"]: {error}') from None


def find(provider: str, model_id: str) -> Model:
    return _find(provider, model_id, datetime.now(UTC).date())


@lru_cache(maxsize=1024)
def _find(provider: str, model_id: str, day: date) -> Model:
    listed, window = prices.look_up(provider, model_id, day)
    if not (model := cataloged().get((provider, model_id))):
        # A dated snapshot has the limits of its model, though the catalog vouches for none of its controls.
        like = cataloged().get((provider, SNAPSHOT_SUFFIX.sub("", model_id)), Model())
        limit = like.max_output_tokens or (_family_limit(model_id) if provider in HOSTED else None)
        return Model(max_output_tokens=limit, binds_thinking=like.binds_thinking, prices=listed)
    window = model.context_window_tokens or window
    return msgspec.structs.replace(model, prices=model.prices or listed, context_window_tokens=window)


def _family_limit(model_id: str) -> int | None:
    return next((limit for family, limit in FAMILY_OUTPUT_LIMITS.items() if re.match(family, model_id)), None)
