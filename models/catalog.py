"""What each model can do. A model outside the catalog can still be called, but with no controls."""

import tomllib
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from models import prices
from models.codec import Json
from models.prices import Prices
from models.settings import SettingError, settings

Effort = Literal["low", "medium", "high", "xhigh", "max"]
ToolChoice = Literal["auto", "none", "required", "named"]
MediaType = Literal["image/gif", "image/jpeg", "image/png", "image/webp", "application/pdf"]
Positive = Annotated[int, Meta(ge=1)]
Words = Annotated[str, Meta(min_length=1)]
Budget = Annotated[int, Meta(ge=1024)]

HOSTED = ("anthropic", "openai", "google", "xai")
PROVIDERS = (*HOSTED, "local", "echo")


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
    tool_choices: Annotated[tuple[ToolChoice, ...], Meta(min_length=1)] = ("auto",)
    web_search: bool = False
    binds_thinking: bool = False
    media_types: tuple[MediaType, ...] = ()
    prices: Prices | None = None


def installed() -> tuple[str, ...]:
    return HOSTED + ("local",) * bool(settings().local_base_url) + ("echo",) * settings().echo


def mixes_temperature_with_reasoning(provider: str) -> bool:
    return provider not in ("anthropic", "openai")


def tool_choices_with_reasoning(provider: str, model: Model) -> tuple[ToolChoice, ...]:
    return tuple(mode for mode in model.tool_choices if provider != "anthropic" or mode in ("auto", "none"))


def _read(path: Path) -> dict[tuple[str, str], Json]:
    tables = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), dict[str, dict[str, Json]])
    return {(provider.lower(), name): entry for provider, models in tables.items() for name, entry in models.items()}


@cache
def entries() -> dict[tuple[str, str], Model]:
    """The built-in catalog, with the operator's file laid over it member by member."""
    merged, models, place = _read(Path(__file__).with_suffix(".toml")), {}, ""
    try:
        for name, entry in (_read(path) if (path := settings().models_file) else {}).items():
            merged[name] = merged.get(name, {}) | entry
        for name, entry in merged.items():
            place = f'[{name[0]}."{name[1]}"]: '
            if name[0] not in PROVIDERS:
                raise ValueError(f"the provider must be one of {', '.join(PROVIDERS)}")
            models[name] = msgspec.convert(entry, Model)
    except (OSError, ValueError) as error:
        raise SettingError(f"TURNKEEP_MODELS_FILE: {place}{error}") from None
    return {name: model for name, model in models.items() if name[0] in installed()}


def find(provider: str, model_id: str) -> Model:
    return _find(provider, model_id, datetime.now(UTC).date())


@lru_cache(maxsize=1024)
def _find(provider: str, model_id: str, day: date) -> Model:
    listed, window = prices.look_up(provider, model_id, day)
    if not (model := entries().get((provider, model_id))):
        return Model(prices=listed)
    window = model.context_window_tokens or window
    return msgspec.structs.replace(model, prices=model.prices or listed, context_window_tokens=window)
