"""The OpenAPI document: requests from their marshmallow schemas, responses from the records that are sent."""

from importlib.metadata import version
from importlib.resources import files
from typing import Any

from apispec import BasePlugin
from flask import Flask, Response, send_from_directory
from flask_smorest import Api

from app.http import json_schemas
from app.http.endpoint import Routes
from app.http.errors import Error
from app.schemas import fields
from models.codec import Json
from models.domain.deliveries import Callback, CallbackReply, Notification
from models.ids import id_pattern

REQUEST_ID = {"description": "Names this request in the server's log.", "schema": {"type": "string"}}
RETRY_AFTER = {"description": "Seconds to wait before trying again.", "schema": {"type": "integer"}}
SIGNATURE_HEADERS = {
    "X-Nvoken-Signature": "`sha256=` and the hex HMAC of `v1.<delivery ID>.<timestamp>.<body>`.",
    "X-Nvoken-Signature-Version": "`v1`.",
    "X-Nvoken-Timestamp": "Of this attempt, in Unix seconds.",
    "X-Nvoken-Delivery-Id": "The same on every attempt.",
    "X-Nvoken-Signing-Key-Id": "The App's signing key.",
    "X-Nvoken-Signing-Key-Version": "Counts that key's rotations.",
}


def download(*media_types: str) -> dict[int, Json]:
    """The responses of a route that sends a file. Generators of clients know only the last type."""
    binary = {"schema": {"type": "string", "format": "binary"}}
    return {200: {"description": "OK", "content": dict.fromkeys((*media_types, "application/octet-stream"), binary)}}


def header(name: str, description: str, *, required: bool = False) -> Json:
    return {
        "in": "header",
        "name": name,
        "description": description,
        "required": required,
        "schema": {"type": "string"},
    }


class Conventions(BasePlugin):
    """Adds to each path what holds for all of them."""

    def path_helper(self, path: Any = None, operations: Any = None, parameters: Any = None, **_: Any) -> None:
        ids = [parameter for parameter in parameters if parameter["name"] in fields.PATH_IDS]
        for parameter in ids:
            parameter["schema"] = {"type": "string", "pattern": id_pattern(fields.PATH_IDS[parameter["name"]])}
        for operation in operations.values():
            responses = operation["responses"]
            if ids:
                responses[404] = responses[400] | {"description": "Not Found: `not_found`"}
            for status, response in responses.items():
                headers = {"X-Request-Id": REQUEST_ID} | ({"Retry-After": RETRY_AFTER} if status in (429, 503) else {})
                responses[status] = response | {"headers": response.get("headers", {}) | headers}
            operation["responses"] = dict(sorted(responses.items()))


def _webhook(summary: str, sent: type, answer: type | None) -> Json:
    def content(kind: type) -> Json:
        return {"content": {"application/json": {"schema": json_schemas.of(kind)}}}

    operation = {
        "summary": summary,
        "security": [],
        "parameters": [header(name, meaning, required=True) for name, meaning in SIGNATURE_HEADERS.items()],
        "requestBody": {"required": True, **content(sent)},
        "responses": {"2XX": {"description": "Received", **(content(answer) if answer else {})}},
    }
    return {"post": operation}


def create_api(app: Flask, blueprints: list[Routes]) -> Api:
    webhooks = {
        "callback": _webhook("Run a callback tool", Callback, CallbackReply),
        "notification": _webhook("A turn is waiting, or has ended", Notification, None),
    }
    app.config.update(
        API_TITLE="turnkeep",
        API_VERSION=version("turnkeep"),
        OPENAPI_VERSION="3.1.0",
        OPENAPI_URL_PREFIX="/",
        API_SPEC_OPTIONS={"security": [{"apiKey": []}], "webhooks": webhooks},
    )
    api = Api(spec_kwargs={"extra_plugins": [Conventions()]})
    api.DEFAULT_ERROR_RESPONSE_NAME = api.ERROR_SCHEMA = None
    api.init_app(app)
    api.ma_plugin.converter.add_attribute_function(fields.document)
    api.spec.components.security_scheme("apiKey", {"type": "http", "scheme": "bearer"})
    api.spec.components.security_scheme("clientToken", {"type": "http", "scheme": "bearer"})
    records = [kind for blueprint in blueprints for kind in blueprint.records]
    for name, schema in json_schemas.components([*records, Error, Callback, CallbackReply, Notification]).items():
        api.spec.components.schema(name, schema)
    for blueprint in blueprints:
        api.register_blueprint(blueprint)
    _serve_docs(app)
    return api


def _serve_docs(app: Flask) -> None:
    @app.get("/docs")
    def docs_page() -> Response:
        return send_from_directory("static", "docs.html")

    @app.get("/docs/<name>")
    def docs_file(name: str) -> Response:
        return send_from_directory(str(files("flask_swagger_ui") / "dist"), name)
