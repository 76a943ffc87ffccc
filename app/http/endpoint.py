"""flask-smorest's Blueprint, with our authority, our parser and typed records as responses."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from http import HTTPStatus
from typing import Any

from flask import current_app, request
from flask_smorest import Blueprint
from marshmallow import Schema

from app.http import body, json_schemas
from app.http.errors import Error, status_of
from app.http.gate import current_gate
from app.http.parsing import Parser, bad_parameter
from app.schemas.fields import PATH_IDS, is_id
from models.domain.media_headers import DIGEST
from models.domain.scope import Operation
from models.errors import ErrorCode, Refusal

View = Callable[..., Any]
Decorator = Callable[[View], View]

PATH_NAMES = ("tenant_key", "provider", "delivery_id")
ANY_ROUTE: tuple[ErrorCode, ...] = ("unauthenticated", "forbidden", "invalid_request", "internal", "unavailable")
ANY_LIMITED_ROUTE: tuple[ErrorCode, ...] = (*ANY_ROUTE, "rate_limited")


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

        def decorate(view: View) -> View:
            locations = getattr(view, "locations", ())
            name = re.sub("_(.)", lambda match: match[1].upper(), view.__name__)
            documented = self.refuses(*(ANY_LIMITED_ROUTE if rate_limited else ANY_ROUTE))(view)

            @wraps(self.doc(operationId=name)(documented))
            def guarded(**path: str) -> Any:
                gate = current_gate()
                scope = gate.authorize(operation)
                _check_ids(path)
                if "query" not in locations and request.query_string and request.args:
                    raise bad_parameter(next(iter(request.args)), "is not a known field")
                if rate_limited:
                    gate.rate_limits.check(scope, scope.tenant_key or request.args.get("tenant_key"))
                if "json" not in locations and request.method == "POST":
                    body.require_none()
                return view(current_app.extensions["parts"], scope, **path)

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
    if "digest" in path and not re.fullmatch(DIGEST, path["digest"]):
        raise Refusal("invalid_request", "digest must be `sha256:` and 64 digits in lower case.", parameter="digest")
