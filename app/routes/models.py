"""The model catalog."""

from typing import Any

from flask import Response, jsonify, request
from msgspec import Struct

from app.http import openapi
from app.http.endpoint import Routes
from app.parts import Parts
from app.schemas.queries import ModelFilters
from models import catalog
from models.catalog.descriptors import Descriptor, descriptor
from models.codec import Json, digest
from models.domain.scope import Scope
from models.errors import Refusal

routes = Routes("Models", "The models on offer, their controls and their prices.")

ETAG = {"ETag": {"description": "Changes when the reply does.", "schema": {"type": "string"}}}
IF_NONE_MATCH = openapi.header("If-None-Match", "The ETag of a reply that the caller still has.")


class ModelList(Struct):
    items: list[Descriptor]
    catalog_version: str


def _with_etag(body: Any) -> Response:
    response = jsonify(body)
    response.add_etag()
    return response.make_conditional(request)  # type: ignore[return-value]


def _check_installed(provider: str) -> None:
    if provider not in catalog.installed():
        message = f"The provider must be one of: {', '.join(catalog.installed())}."
        raise Refusal("invalid_request", message, parameter="provider")


@routes.get("/models", parameters=[IF_NONE_MATCH])
@routes.requires(None)
@routes.arguments(ModelFilters, location="query")
@routes.response(200, ModelList, headers=ETAG)
@routes.alt_response(304, headers=ETAG)
def list_models(_parts: Parts, _scope: Scope, query: Json) -> Response:
    """List the cataloged models"""
    if provider := query.get("provider"):
        _check_installed(provider)
    everything = [descriptor(*name) for name in sorted(catalog.cataloged())]
    current = [model for model in everything if query["include_deprecated"] or model.deprecated is not True]
    items = [model for model in current if provider in (None, model.provider)]
    return _with_etag(ModelList(items, digest(everything)[:16]))


@routes.get("/models/<provider>/<path:model_id>", parameters=[IF_NONE_MATCH])
@routes.requires(None)
@routes.response(200, Descriptor, headers=ETAG)
@routes.alt_response(304, headers=ETAG)
def get_model(_parts: Parts, _scope: Scope, provider: str, model_id: str) -> Response:
    """Describe any model of an installed provider"""
    _check_installed(provider)
    if len(model_id) > 255 or "\0" in model_id:
        raise Refusal("invalid_request", "A model ID has up to 255 characters, and no NUL.", parameter="model_id")
    return _with_etag(descriptor(provider, model_id))
