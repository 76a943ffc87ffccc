"""The OpenAPI document: requests from their marshmallow schemas, responses from the types that are sent."""

import re
from http import HTTPStatus
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import msgspec
from flask import Flask, Response, send_from_directory
from flask_smorest import Api
from marshmallow import Schema

from app.schemas import fields
from models.codec import Json
from models.ids import id_pattern

COMMON_ERRORS = (400, 401, 403, 500, 503)

_components: Json = {}


class Error(msgspec.Struct):
    code: str
    message: str
    request_id: str
    details: Json = {}


def _schema(kind: Any) -> Json:
    (schema,), components = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    _components.update(_decimals_as_numbers(components))
    return schema


def _decimals_as_numbers(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_decimals_as_numbers(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("format") == "decimal":
        return {"type": "number"}
    return {name: _decimals_as_numbers(member) for name, member in schema.items()}


def _response(status: int, body: Any, events: Any = None) -> Json:
    content = {"application/json": {"schema": _schema(body)}} if body else {}
    if events:
        data = {"type": "string", "contentMediaType": "application/json", "contentSchema": _schema(events)}
        event = {"event": {"type": "string"}, "id": {"type": "string"}, "data": data}
        content["text/event-stream"] = {"schema": {"type": "object", "properties": event}}
    return {"description": HTTPStatus(status).phrase} | ({"content": content} if content else {})


def describe(
    name: str,
    rule: str,
    returns: Any,
    events: Any,
    status: int,
    errors: tuple[int, ...],
    query: type[Schema] | None,
    json: type[Schema] | None,
) -> Json:
    responses = {code: _response(code, Error if code >= 400 else None) for code in (*COMMON_ERRORS, *errors)}
    responses[status] = _response(status, returns, events)
    parameters: list[Json] = [
        {"in": "path", "name": parameter, "schema": {"type": "string", "pattern": id_pattern(prefix)}}
        for parameter, prefix in fields.PATH_IDS.items()
        if f"<{parameter}>" in rule
    ]
    described: Json = {
        "operationId": re.sub("_(.)", lambda match: match[1].upper(), name),
        "parameters": parameters + ([{"in": "query", "schema": query}] if query else []),
        "responses": {str(code): responses[code] for code in sorted(responses)},
    }
    if json:
        described["requestBody"] = {"required": True, "content": {"application/json": {"schema": json}}}
    return described


def create_api(app: Flask) -> Api:
    app.config.update(
        API_TITLE="turnkeep",
        API_VERSION=version("turnkeep"),
        OPENAPI_VERSION="3.1.0",
        OPENAPI_URL_PREFIX="/",
        API_SPEC_OPTIONS={"security": [{"apiKey": []}]},
    )
    api = Api()
    api.DEFAULT_ERROR_RESPONSE_NAME = api.ERROR_SCHEMA = None
    api.init_app(app)
    api.ma_plugin.converter.add_attribute_function(fields.document)
    api.spec.components.security_scheme("apiKey", {"type": "http", "scheme": "bearer"})
    for name, component in _components.items():
        api.spec.components.schema(name, component)
    _serve_docs(app)
    return api


def _serve_docs(app: Flask) -> None:
    @app.get("/docs")
    def docs_page() -> Response:
        return send_from_directory("static", "docs.html")

    @app.get("/docs/<name>")
    def docs_file(name: str) -> Response:
        return send_from_directory(str(files("flask_swagger_ui") / "dist"), name)
