"""The part of JSON Schema that tool inputs and structured output may use by default."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import jsonschema_rs

from models.codec import Json, decode, encode, pointer, whole_numbers
from models.domain.json_schema import MAX_BYTES, MAX_COMPILED_BYTES, Fault, too_large

MAX_DEPTH, MAX_PATTERN_BYTES = 16, 1024
MAX_RESPELLED_BYTES = 3 * MAX_BYTES  # `1.0` is shorter as a whole number, and `1e300` far longer
BIG_NUMBER = re.compile(r"[:,\[]-?(\d{16}|[\d.]+e)")  # in JSON; the validator is slow to compare two
IGNORES_CASE = re.compile(r"\(\?[A-Za-z]*i")  # in a pattern, which is then slow to compile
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


class Pattern(NamedTuple):
    text: str
    path: str


def validator(schema: Json, compiled_bytes: int = MAX_COMPILED_BYTES) -> jsonschema_rs.Draft202012Validator:
    """Its regular expressions cannot backtrack, so they run in linear time."""
    linear = jsonschema_rs.RegexOptions(size_limit=compiled_bytes)
    return jsonschema_rs.Draft202012Validator(whole_numbers(schema), pattern_options=linear)


def check(schema: Json) -> tuple[Pattern, ...]:
    """Raises a Fault for a schema outside the subset. Returns its patterns, which have yet to be compiled."""
    if len(encoded := encode(schema)) > MAX_RESPELLED_BYTES:
        raise too_large()
    return _check_root(encoded)


@lru_cache(maxsize=512)
def _check_root(encoded: bytes) -> tuple[Pattern, ...]:
    """Hosts send the same tools on every turn, so a schema that passed is remembered."""
    schema = whole_numbers(decode(encoded))
    respelled_bytes = len(encode(schema))
    if min(len(encoded), respelled_bytes) > MAX_BYTES or respelled_bytes > MAX_RESPELLED_BYTES:
        raise too_large()
    return tuple(_check_position(schema, "", 1))


def _check_position(schema: Any, path: str, depth: int) -> Iterator[Pattern]:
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
        if len(schema["pattern"].encode()) > MAX_PATTERN_BYTES:
            raise fault("pattern", f"is longer than {MAX_PATTERN_BYTES} bytes", "limit_exceeded")
        yield Pattern(schema["pattern"], f"{path}/pattern")
    _check_required(schema, path)
    for name, child in sorted(schema.get("properties", {}).items()):
        yield from _check_position(child, path + pointer("properties", name), depth + 1)
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            yield from _check_position(schema[keyword], f"{path}/{keyword}", depth + 1)


def _check_required(schema: Json, path: str) -> None:
    unnamed = set(schema.get("properties", ()))
    for index, name in enumerate(schema.get("required", ())):
        if not isinstance(name, str) or name not in unnamed:
            raise Fault(f"{path}/required/{index}", "required", "must name a declared property, once")
        unnamed.remove(name)
