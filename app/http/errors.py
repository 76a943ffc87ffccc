"""Every failure, in one envelope, and the request ID that every response carries."""

from collections.abc import Callable
from typing import Any

import structlog
from flask import Flask, Response, jsonify, request
from msgspec import Struct
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from models.codec import Json
from models.errors import Conflict, ErrorCode, Refusal, Unavailable
from models.ids import new_id

log = structlog.get_logger()

# Any other code is a conflict with the state of the resource: 409.
STATUSES = {
    "invalid_request": 400,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "rate_limited": 429,
    "internal": 500,
    "mcp_discovery_failed": 502,
    "unavailable": 503,
}


class Error(Struct, omit_defaults=True):
    code: ErrorCode
    message: str
    request_id: str
    details: Json = {}


def status_of(code: ErrorCode) -> int:
    return STATUSES.get(code, 409)


def _refused(refusal: Refusal) -> Response:
    details = dict(refusal.details)
    retry_after = details.pop("retry_after", None)
    response = jsonify(Error(refusal.code, refusal.message, request.environ["turnkeep.request_id"], details))
    response.status_code = status_of(refusal.code)
    if retry_after:
        response.headers["Retry-After"] = str(retry_after)
    if refusal.code == "unauthenticated":
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _unavailable(error: Exception) -> Response:
    log.warning("unavailable", error=str(error))
    return _refused(Refusal("unavailable", "The service is unavailable for now. Try again.", retry_after=1))


def _http_error(error: HTTPException) -> Response:
    if error.code == 404:
        return _refused(Refusal("not_found", "There is no such route."))
    response = _refused(Refusal("invalid_request", f"{error.name}."))
    if isinstance(error, MethodNotAllowed):
        response.status_code, response.headers["Allow"] = 405, ", ".join(sorted(error.valid_methods or ()))
    return response


def _broken(_: Exception) -> Response:
    log.exception("request failed", path=request.path)
    return _refused(Refusal("internal", "The request could not be completed."))


def install(app: Flask) -> None:
    app.register_error_handler(Refusal, _refused)
    app.register_error_handler(Unavailable, _unavailable)
    app.register_error_handler(Conflict, _unavailable)
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(Exception, _broken)
    app.wsgi_app = _with_request_ids(app.wsgi_app)  # type: ignore[method-assign]


def _with_request_ids(handle: Callable[..., Any]) -> Callable[..., Any]:
    def identified(environ: dict[str, Any], start_response: Any) -> Any:
        request_id = environ["turnkeep.request_id"] = new_id("req")
        structlog.contextvars.bind_contextvars(request_id=request_id)

        def start_with_id(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            return start_response(status, [*headers, ("X-Request-Id", request_id)], *error)

        return handle(environ, start_with_id)

    return identified
