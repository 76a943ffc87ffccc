"""Checks a body or a query against its schema, and turns the first fault into a refusal."""

from typing import Any

from marshmallow import Schema, ValidationError, fields
from werkzeug.datastructures import MultiDict

from models.codec import Json, pointer
from models.errors import Refusal, invalid


def _first_fault(messages: Any) -> tuple[list[str | int], str]:
    steps = []
    while isinstance(messages, dict):
        step, messages = next(iter(messages.items()))
        steps += [] if step == "_schema" else [step]
    fault = messages[0] if isinstance(messages, list) else messages
    if isinstance(fault, dict):
        deeper, fault = _first_fault(fault)
        steps += deeper
    return steps, fault.rstrip(".")


def validated(schema: Schema, body: Any) -> Json:
    """The body itself, once it has passed, since member order is part of what is stored."""
    try:
        schema.load(body)
    except ValidationError as error:
        steps, problem = _first_fault(error.messages)
        raise invalid(pointer(*steps)[:1000], problem) from None
    return body


def load_query(schema: Schema, arguments: MultiDict[str, str]) -> Json:
    given = {
        name: values if len(values) > 1 or isinstance(schema.fields.get(name), fields.List) else values[0]
        for name, values in arguments.lists()
    }
    try:
        return schema.load(given)
    except ValidationError as error:
        (name, *_), problem = _first_fault(error.messages)
        raise Refusal("invalid_request", f"The query parameter {name} {problem}.", parameter=name) from None
