"""The public description of a model: the same capabilities that admission checks."""

from msgspec import Struct

from models import catalog
from models.catalog import Model
from models.codec import Json, digest
from models.prices import REVIEWED_ON, Prices


class Descriptor(Struct, omit_defaults=True):
    provider: str
    id: str
    cataloged: bool
    pricing: dict[str, str]
    display_name: str | None = None
    description: str | None = None
    context_window_tokens: int | None = None
    max_output_tokens: int | None = None
    input_modalities: list[str] | None = None
    recommended: bool | None = None
    deprecated: bool | None = None
    controls: Json | None = None


def describe(provider: str, model_id: str) -> Descriptor:
    model = catalog.find(provider, model_id)
    if (provider, model_id) not in catalog.entries():
        return Descriptor(provider, model_id, False, _pricing(model.prices))
    images = [media_type for media_type in model.media_types if media_type.startswith("image/")]
    media = {"image": images, "document": [media_type for media_type in model.media_types if media_type not in images]}
    return Descriptor(
        provider,
        model_id,
        True,
        _pricing(model.prices),
        display_name=model.display_name or model_id,
        description=model.description,
        context_window_tokens=model.context_window_tokens,
        max_output_tokens=model.max_output_tokens,
        input_modalities=["text", *(kind for kind, types in media.items() if types)],
        recommended=model.recommended,
        deprecated=model.deprecated,
        controls={
            "sampling": {"temperature": model.temperature},
            "reasoning": _reasoning(provider, model),
            "tools": {"choice": _tool_choice(provider, model), "web_search": model.web_search},
            "input": {
                "media": {kind: {"supported": bool(types), "media_types": types} for kind, types in media.items()}
            },
        },
    )


def _tool_choice(provider: str, model: Model) -> Json:
    return {"modes": model.tool_choices, "with_reasoning": catalog.tool_choices_with_reasoning(provider, model)}


def _reasoning(provider: str, model: Model) -> Json:
    def support(supported: bool) -> Json:
        mixes = model.temperature and catalog.mixes_temperature_with_reasoning(provider)
        return {"supported": supported, "with_temperature": supported and mixes}

    bounds = dict(zip(("minimum", "maximum"), model.budget_tokens or (), strict=False))
    return {
        "effort": support(bool(model.efforts)) | {"values": model.efforts},
        "budget_tokens": support(bool(bounds)) | bounds,
        "effort_budget_compatible": False,
    }


def _pricing(prices: Prices | None) -> dict[str, str]:
    version = {"pricing_version": digest(prices)[:16]}
    if not prices:
        return {"status": "unpriced", **version}
    rates = {name: getattr(prices, name) for name in ("input", "output", "cache_read", "cache_write")}
    shown = {name: f"{rate.normalize():f}" for name, rate in rates.items() if rate is not None}
    terms = {"currency": "USD", "unit": "per_million_tokens", "updated_at": str(REVIEWED_ON)}
    return {"status": "priced", **shown, **terms, **version}
