"""One decorator that gives a route its authority, rate limit, validation, encoding and documentation."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any

from flask import Response, request
from flask_smorest import Blueprint
from marshmallow import Schema

from app import auth, body, openapi, rate_limits
from app.replies import json_reply
from app.schemas import fields, loading
from models.errors import Refusal

View = Callable[..., Any]


class Routes(Blueprint):
    def __init__(self, name: str, description: str) -> None:
        super().__init__(name, __name__, url_prefix="/v1", description=description)

    def operation(
        self,
        route: str,
        permission: str | None,
        *,
        returns: Any = None,
        status: int = 200,
        query: type[Schema] | None = None,
        json: type[Schema] | None = None,
        max_bytes: int = body.MIB,
        limited: bool = True,
        errors: tuple[int, ...] = (),
        events: Any = None,
    ) -> Callable[[View], View]:
        """The view gets the caller's Scope, then the JSON body and the query if it has them, then its path IDs."""
        method, rule = route.split()
        query_schema, json_schema = (query or fields.NoQuery)(), json() if json else None

        def register(view: View) -> View:
            @wraps(view)
            def handle(**path: str) -> Response:
                scope = auth.authorize(permission)
                _check_ids(path)
                arguments = loading.load_query(query_schema, request.args) if query or request.query_string else {}
                if limited:
                    rate_limits.check(scope, scope.tenant_key or arguments.get("tenant_key"))
                if method == "POST" and not json_schema:
                    body.require_none()
                with body.json_body(max_bytes) if json_schema else nullcontext() as document:
                    given = [loading.validated(json_schema, document)] if json_schema else []
                    reply = view(scope, *given, *([arguments] if query else []), **path)
                return reply if isinstance(reply, Response) else json_reply(reply, status)

            statuses = (*errors, *([404] if "<" in rule else []), *([429] if limited else []))
            described = openapi.describe(view.__name__, rule, returns, events, status, statuses, query, json)
            return self.route(rule, methods=[method])(self.doc(**described)(handle))

        return register


def _check_ids(path: dict[str, str]) -> None:
    for name, value in path.items():
        if name in fields.PATH_IDS and not fields.is_id(fields.PATH_IDS[name], value):
            message = f"{name} must be `{fields.PATH_IDS[name]}_` and a UUIDv7 in lower case."
            raise Refusal("invalid_request", message, parameter=name)
