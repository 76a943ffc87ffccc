"""The part of JSON Schema that tool inputs and structured output may use."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jsonschema_rs

from models.codec import Json, canonical, decode, encode, pointer, whole_numbers
from models.errors import Refusal

MAX_BYTES, MAX_DEPTH, MAX_PATTERN_BYTES = 32 * 1024, 16, 1024
TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
BOUNDS = (("minLength", "maxLength"), ("minItems", "maxItems"), ("minimum", "maximum"))


def _is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


# For each keyword: the types that it applies to, a test of its value, and what that test asks for.
KEYWORDS: dict[str, tuple[tuple[str, ...], Callable[[Any], bool], str]] = {
    "type": (TYPES, _is(str), "a string"),
    "title": (TYPES, _is(str), "a string"),
    "description": (TYPES, _is(str), "a string"),
    "enum": (TYPES, lambda value: isinstance(value, list) and bool(value), "an array that is not empty"),
    "properties": (("object",), _is(dict), "an object"),
    "required": (("object",), _is(list), "an array"),
    "additionalProperties": (("object",), _is(bool, dict), "a boolean or a schema"),
    "items": (("array",), _is(dict), "a schema"),
    "uniqueItems": (("array",), _is(bool), "a boolean"),
    "minItems": (("array",), _is_count, "a whole number, zero or more"),
    "maxItems": (("array",), _is_count, "a whole number, zero or more"),
    "pattern": (("string",), _is(str), "a string"),
    "minLength": (("string",), _is_count, "a whole number, zero or more"),
    "maxLength": (("string",), _is_count, "a whole number, zero or more"),
    "minimum": (("number", "integer"), _is(int, float), "a number"),
    "maximum": (("number", "integer"), _is(int, float), "a number"),
}


class Fault(Exception):
    def __init__(self, path: str, keyword: str | None, problem: str, code: str = "invalid_schema") -> None:
        self.problem = problem
        self.details = {"code": code, "path": path} | ({"keyword": keyword} if keyword else {})


def validator(schema: Json) -> jsonschema_rs.Draft202012Validator:
    """Its regular expressions cannot backtrack, so they run in linear time."""
    linear = jsonschema_rs.RegexOptions(size_limit=4 << 20)
    return jsonschema_rs.Draft202012Validator(whole_numbers(schema), pattern_options=linear)


def check(schema: Json, location: str) -> None:
    """Refuses a schema outside the subset. `location` is where it stands in the request."""
    try:
        if len(encoded := encode(schema)) > MAX_BYTES and len(encoded := canonical(schema)) > MAX_BYTES:
            raise Fault("", None, "is larger than 32 KiB", "limit_exceeded")
        _check_root(encoded)
    except Fault as fault:
        message = f"{location}{fault.details['path']} {fault.problem}."
        raise Refusal("invalid_request", message, **fault.details, location=location) from None


@lru_cache(maxsize=512)
def _check_root(encoded: bytes) -> None:
    """Hosts send the same tools on every turn, so a schema that passed is remembered."""
    _check_position(whole_numbers(decode(encoded)), "", 1)


def _check_position(schema: Any, path: str, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Fault(path, None, f"is nested more than {MAX_DEPTH} deep", "limit_exceeded")
    if not isinstance(schema, dict):
        raise Fault(path, None, "must be a schema object")

    def fault(keyword: str, problem: str, code: str = "invalid_schema") -> Fault:
        return Fault(path + pointer(keyword), keyword, problem, code)

    if unknown := schema.keys() - KEYWORDS.keys():
        raise fault(min(unknown), "is not a supported keyword", "unsupported_keyword")
    allowed = ("object",) if depth == 1 else TYPES
    if schema.get("type") not in allowed:
        raise fault("type", f"must be {' or '.join(allowed)}")
    for keyword in sorted(schema):
        types, is_valid, wanted = KEYWORDS[keyword]
        if schema["type"] not in types:
            raise fault(keyword, f"does not apply to type {schema['type']}")
        if not is_valid(schema[keyword]):
            raise fault(keyword, f"must be {wanted}")
    if depth == 1 and "enum" in schema:
        raise fault("enum", "is not allowed at the root")
    if schema["type"] == "array" and "items" not in schema:
        raise fault("items", "is required for an array")
    for low, high in BOUNDS:
        if low in schema and high in schema and schema[low] > schema[high]:
            raise fault(high, f"is less than {low}")
    if "pattern" in schema:
        _check_pattern(schema["pattern"], f"{path}/pattern")
    _check_required(schema, path)
    for name, child in sorted(schema.get("properties", {}).items()):
        _check_position(child, path + pointer("properties", name), depth + 1)
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            _check_position(schema[keyword], f"{path}/{keyword}", depth + 1)


def _check_pattern(pattern: str, path: str) -> None:
    if len(pattern.encode()) > MAX_PATTERN_BYTES:
        raise Fault(path, "pattern", f"is longer than {MAX_PATTERN_BYTES} bytes", "limit_exceeded")
    try:
        validator({"pattern": pattern})
    except ValueError:
        problem = "must be a regular expression of modest size, with no look-around or back-reference"
        raise Fault(path, "pattern", problem) from None


def _check_required(schema: Json, path: str) -> None:
    unnamed = set(schema.get("properties", ()))
    for index, name in enumerate(schema.get("required", ())):
        if not isinstance(name, str) or name not in unnamed:
            raise Fault(f"{path}/required/{index}", "required", "must name a declared property, once")
        unnamed.remove(name)
