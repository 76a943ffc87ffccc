"""Python types as JSON Schema, and values of that schema back as the types."""

import json
from contextlib import suppress
from typing import Any, Generic, TypeVar

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from turnkeep_client.errors import TurnkeepError
from turnkeep_client.resources import Json

T = TypeVar("T")

WRAPPER = "value"  # the root must be an object, so any other type becomes this member of one
DAY, TIME = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])", r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"


class SchemaError(TurnkeepError, TypeError):
    """A type hint that has no JSON form."""


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        """A title that repeats the field's name only costs tokens."""
        return False

    def field_is_required(self, field: Any, total: bool) -> bool:
        """Models often leave out what they would set to null, and correcting that would cost a call."""
        return field["schema"]["type"] != "nullable" and super().field_is_required(field, total)

    def decimal_schema(self, schema: Any) -> Json:
        """Pydantic also offers any string, on which the server could hold no bound."""
        offered, places = super().decimal_schema(schema), schema.get("decimal_places")
        number = next(choice for choice in offered.get("anyOf", [offered]) if choice["type"] == "number")
        return number if places is None else {"multipleOf": float(f"1e-{places}")} | number

    def datetime_schema(self, schema: Any) -> Json:
        return _with_zone_as_typed(schema, super().datetime_schema(schema), f"^{DAY}T{TIME}$")

    def time_schema(self, schema: Any) -> Json:
        return _with_zone_as_typed(schema, super().time_schema(schema), f"^{TIME}$")


def _with_zone_as_typed(schema: Any, with_zone: Json, pattern: str) -> Json:
    """JSON Schema's formats demand a zone, and a model that knows none would make one up."""
    without_zone = {"type": "string", "pattern": pattern}
    if (constraint := schema.get("tz_constraint")) is None:
        return {"anyOf": [with_zone, without_zone]}
    return without_zone if constraint == "naive" else with_zone


class Shape(Generic[T]):
    def __init__(self, kind: type[T], name: str) -> None:
        """`name` stands for the type in an error."""
        try:
            self._adapter = TypeAdapter(kind)
            root = self._adapter.json_schema(schema_generator=_Generator)
        except PydanticUserError as error:
            raise SchemaError(f"{name} has a type with no JSON form: {error.message}") from error
        definitions = {"$defs": root.pop("$defs")} if "$defs" in root else {}
        if "$ref" in root:  # a type that contains itself
            root = definitions["$defs"][root["$ref"].rpartition("/")[2]]
        self._is_wrapped = root.get("type") != "object"
        if self._is_wrapped:
            root = {"type": "object", "properties": {WRAPPER: root}, "required": [WRAPPER]}
        self.schema: Json = root | definitions

    def parse(self, value: Json) -> T:
        """Raises pydantic's `ValidationError`."""
        text = json.dumps(value[WRAPPER] if self._is_wrapped else value)
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            filled = json.loads(text)
            for fault in error.errors():
                if fault["type"] == "missing":
                    _set_to_none(filled, *fault["loc"])
            return self._adapter.validate_json(json.dumps(filled))


def _set_to_none(value: Any, *path: int | str) -> None:
    for step in path[:-1]:
        with suppress(LookupError, TypeError):  # a step that names the branch of a union
            value = value[step]
    if isinstance(value, dict):
        value.setdefault(path[-1], None)
