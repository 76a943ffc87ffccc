"""flask-smorest's Blueprint, with our authority, our parser and typed records as responses."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any, TypeVar

from flask import current_app, request
from flask_smorest import Blueprint
from marshmallow import Schema
from werkzeug.routing import PathConverter

from app.http import body, json_schemas
from app.http.errors import Error, status_of
from app.http.gate import Gate, current_gate
from app.http.parsing import Parser, bad_parameter
from app.schemas.fields import CHAT_ID, CHAT_ID_PATTERN, PATH_IDS, is_id
from models.domain.media_headers import DIGEST
from models.domain.scope import Operation, Scope
from models.domain.tokens import Token
from models.errors import ErrorCode, Refusal

Caller = TypeVar("Caller")
View = Callable[..., Any]
Decorator = Callable[[View], View]

PATH_NAMES = ("tenant_key", "provider", "delivery_id", "schedule_key")
ANY_ROUTE: tuple[ErrorCode, ...] = ("unauthenticated", "forbidden", "invalid_request", "internal", "unavailable")
ANY_LIMITED_ROUTE: tuple[ErrorCode, ...] = (*ANY_ROUTE, "rate_limited")


class AnyText(PathConverter):
    """A tenant's key may begin with a slash, or hold a newline."""

    regex = r"[\s\S]+?"
    part_isolating = False


class Record(Schema):
    """Stands for a typed record, which needs no dumping: the application's JSON provider encodes it."""

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind

    def dump(self, obj: Any, **_: Any) -> Any:
        return obj


class Routes(Blueprint):
    ARGUMENTS_PARSER = Parser()

    def __init__(self, name: str, description: str) -> None:
        super().__init__(name, __name__, url_prefix="/v1", description=description)
        self.records: list[Any] = []  # that its routes send, for the OpenAPI document

    def requires(self, operation: Operation | None, *, rate_limited: bool = True) -> Decorator:
        """Goes directly under the route. Gives the view its first two arguments: the Parts, and the caller's Scope."""

        def check_rate(gate: Gate, scope: Scope) -> None:
            gate.rate_limits.check(scope, scope.tenant_key or request.args.get("tenant_key"))

        return self._guard(lambda gate: gate.authorize(operation), check_rate if rate_limited else None)

    def requires_token(self, *, rate_limited: bool = True) -> Decorator:
        """The same for a browser, whose view gets its Token."""

        def check_rate(gate: Gate, token: Token) -> None:
            gate.rate_limits.check_user(token)

        return self._guard(Gate.authorize_browser, check_rate if rate_limited else None, security=[{"clientToken": []}])

    def requires_signature(self) -> Decorator:
        """For a view that checks its own URL, and so gets None."""
        return self._guard(lambda _: None, None, security=[])

    def _guard(
        self, authorize: Callable[[Gate], Caller], check_rate: Callable[[Gate, Caller], None] | None, **described: Any
    ) -> Decorator:
        def decorate(view: View) -> View:
            locations = getattr(view, "locations", ())
            name = re.sub("_(.)", lambda match: match[1].upper(), view.__name__)
            documented = self.refuses(*(ANY_LIMITED_ROUTE if check_rate else ANY_ROUTE))(view)

            @wraps(self.doc(operationId=name, **described)(documented))
            def guarded(**path: str) -> Any:
                caller = authorize(gate := current_gate())
                _check_ids(path)
                if "query" not in locations and request.query_string and request.args:
                    raise bad_parameter(next(iter(request.args)), "is not a known field")
                if check_rate:
                    check_rate(gate, caller)
                if "json" not in locations and request.method == "POST":
                    body.require_none()
                return view(current_app.extensions["parts"], caller, **path)

            return guarded

        return decorate

    def arguments(self, schema: type[Schema], *, location: str = "json", **options: Any) -> Decorator:
        """Also notes the location, so that `requires` can refuse whatever is sent to another."""
        parse = super().arguments(schema(), location=location, **options)

        def decorate(view: View) -> View:
            parsing = parse(view)
            parsing.locations = (*getattr(view, "locations", ()), location)
            return parsing

        return decorate

    def response(self, status_code: int, schema: Any = None, **options: Any) -> Decorator:
        """`schema` is the type of the record that the view returns."""
        return super().response(status_code, Record(schema) if schema else None, **options)

    def streams(self, status_code: int, frames: Any) -> Decorator:
        """Documents server-sent events whose data is one of `frames`."""
        self.records.append(frames)
        schema = json_schemas.of_events(frames)
        return self.alt_response(status_code, schema=schema, content_type="text/event-stream", success=True)

    def refuses(self, *codes: ErrorCode) -> Decorator:
        """Documents the error codes of a route, beyond those that any route may give."""
        by_status: defaultdict[int, list[str]] = defaultdict(list)
        for code in codes:
            by_status[status_of(code)].append(f"`{code}`")
        content = {"application/json": {"schema": json_schemas.of(Error)}}
        responses = {
            status: {"description": f"{HTTPStatus(status).phrase}: {', '.join(names)}", "content": content}
            for status, names in by_status.items()
        }
        return self.doc(responses=responses)

    def _make_doc_response_schema(self, schema: Any) -> Any:
        if not isinstance(schema, Record):
            return schema
        self.records.append(schema.kind)
        return json_schemas.of(schema.kind)


def _check_ids(path: dict[str, str]) -> None:
    for name, value in path.items():
        if name in PATH_IDS and not is_id(PATH_IDS[name], value):
            message = f"{name} must be `{PATH_IDS[name]}_` and a UUIDv7 in lower case."
            raise Refusal("invalid_request", message, parameter=name)
        if name in PATH_NAMES and ("\0" in value or len(value) > 255):
            raise Refusal("invalid_request", f"{name} must have at most 255 characters, and no NUL.", parameter=name)
    if "chat_id" in path and not re.fullmatch(CHAT_ID_PATTERN, path["chat_id"]):
        raise Refusal("invalid_request", f"The chat ID {CHAT_ID.error}.", parameter="chat_id")
    if "digest" in path and not re.fullmatch(DIGEST, path["digest"]):
        raise Refusal("invalid_request", "digest must be `sha256:` and 64 digits in lower case.", parameter="digest")
