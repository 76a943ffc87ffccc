"""Hands a body or a query to its schema, and turns the first fault into a refusal."""

from typing import Any, NoReturn

from flask import Request
from marshmallow import RAISE, Schema, ValidationError, fields
from webargs.flaskparser import FlaskParser

from app.http import body
from models.codec import Json, pointer
from models.errors import Refusal, invalid

# marshmallow's sentences, as phrases that follow the name of the member.
WORDING = {
    fields.Field.default_error_messages["required"]: "is required",
    fields.Field.default_error_messages["null"]: "must not be null",
    fields.String.default_error_messages["invalid"]: "must be a string",
    fields.List.default_error_messages["invalid"]: "must be an array",
    fields.Mapping.default_error_messages["invalid"]: "must be an object",
    fields.Number.default_error_messages["invalid"]: "must be a number",
    fields.Integer.default_error_messages["invalid"]: "must be a whole number",
    fields.Boolean.default_error_messages["invalid"]: "must be true or false",
}


class Parser(FlaskParser):
    DEFAULT_VALIDATION_STATUS = 400
    DEFAULT_UNKNOWN_BY_LOCATION = {"json": RAISE, "query": RAISE}

    def load_json(self, req: Request, schema: Any) -> Any:
        return body.read_json(schema.max_bytes, schema.when_empty)

    def load_querystring(self, req: Request, schema: Schema) -> Json:
        """A parameter that is repeated stays a list, so that its field refuses it and none is ignored."""
        return {
            name: values if len(values) > 1 or isinstance(schema.fields.get(name), fields.List) else values[0]
            for name, values in req.args.lists()
        }

    def handle_error(self, error: ValidationError, *_: Any, **__: Any) -> NoReturn:
        (location, *steps), problem = _first_fault(error.messages)
        if location == "query":
            raise bad_parameter(str(steps[0]), problem) from None
        raise invalid(pointer(*steps)[:1000], problem) from None


def load(schema: Schema, made: Json) -> Any:
    """For a request that is made from a caller's."""
    try:
        return schema.load(made)
    except ValidationError as error:
        steps, problem = _first_fault(error.messages)
        raise invalid(pointer(*steps), problem) from None


def bad_parameter(name: str, problem: str) -> Refusal:
    return Refusal("invalid_request", f"The query parameter {name} {problem}.", parameter=name)


def _first_fault(messages: Any) -> tuple[list[str | int], str]:
    """marshmallow nests its messages in dicts, by member, and in lists."""
    steps = []
    while not isinstance(messages, str):
        step = next(iter(messages)) if isinstance(messages, dict) else 0
        if isinstance(messages, dict) and step != "_schema":
            steps.append(step)
        messages = messages[step]
    return steps, WORDING.get(messages, messages).rstrip(".")
