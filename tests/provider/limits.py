"""What more than one provider refuses, from their documentation and their error messages."""

import base64
import io
import re
from functools import lru_cache

import jsonschema_rs
import orjson
from PIL import Image

OUTPUT_TOKENS = {"claude-haiku-4-5": 64_000, "claude-sonnet-4-5": 64_000, "gpt-4o": 16_384, "gemini": 65_536}


def first(faults):
    return next(filter(None, faults), None)


def most_output_tokens(model):
    return next((most for start, most in OUTPUT_TOKENS.items() if model.startswith(start)), 128_000)


def unknown_member(body, sdk_type):
    return first(f"{name}: Extra inputs are not permitted" for name in body if name not in sdk_type.__annotations__)


def positions(schema):
    """Every schema inside a schema, and itself."""
    if not isinstance(schema, dict):
        return
    yield schema
    for keyword in ("properties", "$defs", "definitions"):
        for member in schema.get(keyword, {}).values():
            yield from positions(member)
    for keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for member in schema.get(keyword, ()):
            yield from positions(member)
    for keyword in ("items", "additionalProperties"):
        yield from positions(schema.get(keyword))


def is_json_schema(schema):
    return _is_json_schema(orjson.dumps(schema))


@lru_cache(maxsize=1024)
def _is_json_schema(encoded):
    return jsonschema_rs.meta.is_valid(
        orjson.loads(encoded) | {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    )


def _compiles(pattern):
    try:
        return re.compile(pattern)
    except re.error:
        return None


def openai_function_fault(function):
    name, schema = function["name"], function["parameters"]
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
        return "Invalid 'tools[0].name': string does not match pattern."
    problem = None
    if not is_json_schema(schema):
        problem = "it is not of type 'object', 'boolean'"
    elif schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "const", "not"}:
        problem = "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level."
    elif "properties" not in schema:
        problem = "In context=(), object schema missing properties."
    elif any(one.get("type") == "array" and "items" not in one for one in positions(schema)):
        problem = "array schema missing items."
    elif not all(_compiles(one["pattern"]) for one in positions(schema) if "pattern" in one):
        problem = "the pattern is not a 'regex'."
    return problem and f"Invalid schema for function '{name}': {problem}"


def longest_side(media_type, data):
    """None unless it is a whole image of that type."""
    try:
        image = Image.open(io.BytesIO(base64.b64decode(data)))
        image.verify()
    except (OSError, ValueError, SyntaxError):
        return None
    return max(image.size) if image.get_format_mimetype() == media_type else None
