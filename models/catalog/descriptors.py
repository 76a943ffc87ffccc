"""The public description of a model: the same capabilities that admission checks."""

from datetime import date
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from models.catalog import entries
from models.catalog.entries import MediaType, Model
from models.catalog.prices import REVIEWED_ON, Prices
from models.codec import digest
from models.domain.spec import Effort, ToolChoiceMode


class Described(Struct, omit_defaults=True):
    pass


class Pricing(Described, kw_only=True):
    """Rates are decimal strings."""

    status: Literal["priced", "unpriced"]
    input: str | None = None
    output: str | None = None
    cache_read: str | None = None
    cache_write: str | None = None
    currency: Literal["USD"] | None = None
    unit: Literal["per_million_tokens"] | None = None
    updated_at: date | None = None
    pricing_version: str


class SamplingControls(Described):
    temperature: bool


class EffortControl(Described):
    supported: bool
    with_temperature: bool
    values: tuple[Effort, ...]


class BudgetControl(Described):
    supported: bool
    with_temperature: bool
    minimum: int | None = None
    maximum: int | None = None


class ReasoningControls(Described):
    effort: EffortControl
    budget_tokens: BudgetControl
    effort_budget_compatible: bool


class ToolChoiceControl(Described):
    modes: tuple[ToolChoiceMode, ...]
    with_reasoning: tuple[ToolChoiceMode, ...]


class ToolControls(Described):
    choice: ToolChoiceControl
    web_search: bool


class MediumControl(Described):
    supported: bool
    media_types: list[MediaType]


class MediaControls(Described):
    image: MediumControl
    document: MediumControl


class InputControls(Described):
    media: MediaControls


class Controls(Described):
    sampling: SamplingControls
    reasoning: ReasoningControls
    tools: ToolControls
    input: InputControls


class Descriptor(Described):
    provider: str
    id: str
    cataloged: bool
    pricing: Pricing
    display_name: str | None = None
    description: str | None = None
    context_window_tokens: int | None = None
    max_output_tokens: int | None = None
    input_modalities: list[str] | None = None
    recommended: bool | None = None
    deprecated: bool | None = None
    controls: Controls | None = None


def descriptor(provider: str, model_id: str) -> Descriptor:
    model = entries.find(provider, model_id)
    if (provider, model_id) not in entries.cataloged():
        return Descriptor(provider, model_id, cataloged=False, pricing=_pricing(model.prices))
    images = [media_type for media_type in model.media_types if media_type.startswith("image/")]
    documents = [media_type for media_type in model.media_types if media_type not in images]
    choice = ToolChoiceControl(model.tool_choices, entries.tool_choices_with_reasoning(provider, model))
    return Descriptor(
        provider,
        model_id,
        cataloged=True,
        pricing=_pricing(model.prices),
        display_name=model.display_name or model_id,
        description=model.description,
        context_window_tokens=model.context_window_tokens,
        max_output_tokens=model.max_output_tokens,
        input_modalities=["text", *(["image"] if images else []), *(["document"] if documents else [])],
        recommended=model.recommended,
        deprecated=model.deprecated,
        controls=Controls(
            SamplingControls(model.temperature),
            _reasoning(provider, model),
            ToolControls(choice, model.web_search),
            InputControls(
                MediaControls(MediumControl(bool(images), images), MediumControl(bool(documents), documents))
            ),
        ),
    )


def _reasoning(provider: str, model: Model) -> ReasoningControls:
    mixes = model.temperature and entries.mixes_temperature_with_reasoning(provider)
    has_effort, has_budget = bool(model.efforts), bool(model.budget_tokens)
    return ReasoningControls(
        EffortControl(has_effort, has_effort and mixes, model.efforts),
        BudgetControl(has_budget, has_budget and mixes, *model.budget_tokens or ()),
        effort_budget_compatible=False,
    )


def _pricing(prices: Prices | None) -> Pricing:
    version = digest(prices)[:16]
    if not prices:
        return Pricing(status="unpriced", pricing_version=version)
    return Pricing(
        status="priced",
        input=_rate(prices.input),
        output=_rate(prices.output),
        cache_read=_rate(prices.cache_read),
        cache_write=_rate(prices.cache_write),
        currency="USD",
        unit="per_million_tokens",
        updated_at=REVIEWED_ON,
        pricing_version=version,
    )


def _rate(rate: Decimal | None) -> str | None:
    return None if rate is None else f"{rate.normalize():f}"
