"""All of JSON Schema. Compiling one, or checking a value, may take any amount of time and memory."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import jsonschema_rs

from models.codec import Json, encode, pointer, whole_numbers
from models.errors import Refusal

MAX_BYTES, MAX_COMPILED_BYTES = 32 << 10, 4 << 20
COMBINATORS = ("allOf", "anyOf", "oneOf")
SUBSCHEMA = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
SUBSCHEMA_LIST = (*COMBINATORS, "prefixItems")
SUBSCHEMA_MAP = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")


class Fault(Exception):
    def __init__(self, path: str, keyword: str | None, problem: str, code: str = "invalid_schema") -> None:
        self.problem = problem
        self.details = {"code": code, "path": path} | ({"keyword": keyword} if keyword else {})

    def refusal(self, location: str) -> Refusal:
        """`location` is where the schema stands in the request."""
        message = f"{location}{self.details['path']} {self.problem}."
        return Refusal("invalid_request", message, **self.details, location=location)


def too_large() -> Fault:
    return Fault("", None, "is larger than 32 KiB", "limit_exceeded")


def validator(schema: Json) -> jsonschema_rs.Validator:
    """Of draft 2020-12, unless its `$schema` names an earlier one. It fetches nothing."""
    patterns = jsonschema_rs.FancyRegexOptions(size_limit=MAX_COMPILED_BYTES)
    return jsonschema_rs.validator_for(
        whole_numbers(schema), validate_formats=True, pattern_options=patterns, offline=True
    )


def check(schema: Json) -> None:
    """Raises a Fault for a schema that cannot describe a tool's input."""
    if len(encode(schema)) > MAX_BYTES:
        raise too_large()
    if schema.get("type", "object") not in ("object", ["object"]):
        raise Fault("/type", "type", "must be object")
    _check_references(schema, "")
    try:
        validator(schema).is_valid({})
    except ValueError as error:
        steps = getattr(error, "instance_path", [])
        problem = f"is not valid JSON Schema: {getattr(error, 'message', str(error))[-300:]}"
        raise Fault(pointer(*steps), str(steps[-1]) if steps else None, problem) from None


def _check_references(schema: Any, path: str) -> None:
    for keyword, value in schema.items() if isinstance(schema, dict) else ():
        place = path + pointer(keyword)
        if keyword in ("$ref", "$dynamicRef") and isinstance(value, str) and not value.startswith("#"):
            raise Fault(place, keyword, "must point within the schema, and so begin with `#`")
        if keyword in SUBSCHEMA:
            _check_references(value, place)
        elif keyword in SUBSCHEMA_LIST + SUBSCHEMA_MAP and isinstance(value, list | dict):
            for step, member in value.items() if isinstance(value, dict) else enumerate(value):
                _check_references(member, place + pointer(step))


def faults(compiled: jsonschema_rs.Validator, value: Json) -> list[str]:
    """The first few, each as a line for the model."""
    found = islice(_telling(compiled.iter_errors(value)), 10)
    return [f"- {pointer(*fault.instance_path)[-300:] or '/'}: {fault.message[-300:]}" for fault in found]


def _telling(errors: Iterable[jsonschema_rs.ValidationError]) -> Iterator[jsonschema_rs.ValidationError]:
    """That a value fits no branch of a union says little. Why it misses the nearest one says what to correct."""
    for error in errors:
        branches = getattr(error.kind, "context", None)
        if branches and all(branches):  # or it fits more than the one that it may
            yield from _telling(min(branches, key=lambda branch: _distance(branch, len(error.instance_path))))
        else:
            yield error


def _distance(branch: list[jsonschema_rs.ValidationError], depth: int) -> tuple[bool, bool, int]:
    """A wrong type is furthest, then a wrong tag."""
    near = {(fault.kind.name, len(fault.instance_path) - depth) for fault in branch}
    return ("type", 0) in near, ("const", 1) in near, len(branch)
