"""The model catalog."""

from typing import Any

from flask import Response, request
from msgspec import Struct

from app.endpoint import Routes
from app.replies import json_reply
from app.schemas.queries import ModelFilters
from models import catalog
from models.codec import Json, digest
from models.descriptors import Descriptor, describe
from models.errors import Refusal
from models.scope import Scope

routes = Routes("Models", "The models on offer, their controls and their prices.")


class ModelList(Struct):
    items: list[Descriptor]
    catalog_version: str


def _with_etag(body: Any) -> Response:
    response = json_reply(body)
    response.add_etag()
    return response.make_conditional(request)  # type: ignore[return-value]


def _check_installed(provider: str) -> None:
    if provider not in catalog.installed():
        message = f"The provider must be one of: {', '.join(catalog.installed())}."
        raise Refusal("invalid_request", message, parameter="provider")


@routes.operation("GET /models", None, query=ModelFilters, returns=ModelList, errors=(304,))
def list_models(_: Scope, query: Json) -> Response:
    """List the cataloged models"""
    if provider := query.get("provider"):
        _check_installed(provider)
    everything = [describe(*name) for name in sorted(catalog.entries())]
    current = [model for model in everything if query["include_deprecated"] or model.deprecated is not True]
    items = [model for model in current if provider in (None, model.provider)]
    return _with_etag(ModelList(items, digest(everything)[:16]))


@routes.operation("GET /models/<provider>/<path:model_id>", None, returns=Descriptor, errors=(304,))
def get_model(_: Scope, provider: str, model_id: str) -> Response:
    """Describe any model of an installed provider"""
    _check_installed(provider)
    if len(model_id) > 255 or "\0" in model_id:
        raise Refusal("invalid_request", "A model ID has up to 255 characters, and no NUL.", parameter="model_id")
    return _with_etag(describe(provider, model_id))
