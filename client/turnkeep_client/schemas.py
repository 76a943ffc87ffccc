"""Python types as the part of JSON Schema that turnkeep takes, and values of that schema back as the types."""

import json
from copy import deepcopy
from typing import Any, Generic, TypeVar

from pydantic import PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from turnkeep_client.errors import TurnkeepError
from turnkeep_client.resources import Json

T = TypeVar("T")
Path = tuple[str, ...]

EACH = "[]"  # the step of a path that stands for every item of a list, or value of a dict
WRAPPER = "value"  # the root must be an object, so any other type becomes this member of one
SUPPORTED_KEYWORDS = {
    "type",
    "description",
    "enum",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "uniqueItems",
    "minItems",
    "maxItems",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
}
INEXPRESSIBLE = {
    "anyOf": "is a union of several types",
    "oneOf": "is a union of several types",
    "prefixItems": "is a tuple of fixed length; use a list or a model",
    "patternProperties": "has a pattern on its keys",
}


class SchemaError(TurnkeepError, TypeError):
    """A type hint that turnkeep's subset of JSON Schema cannot express."""


class _Generator(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> Json:
        """Pydantic offers a number or a string, and there are no unions."""
        offered = super().decimal_schema(schema)
        return next(choice for choice in offered.get("anyOf", [offered]) if choice["type"] == "number")


class Shape(Generic[T]):
    def __init__(self, kind: type[T], name: str) -> None:
        """`name` begins the path in an error."""
        self._name = name
        self._none_if_absent: list[Path] = []
        try:
            self._adapter = TypeAdapter(kind)
            full = self._adapter.json_schema(schema_generator=_Generator)
        except PydanticUserError as error:
            raise SchemaError(f"{name} has a type with no JSON form: {error.message}") from error
        self._definitions = full.pop("$defs", {})
        self._is_wrapped = full.get("type") != "object" and "$ref" not in full
        if self._is_wrapped:
            full = {"type": "object", "properties": {WRAPPER: full}, "required": [WRAPPER]}
        self.schema = self._reduce(full, path=(), within=())

    def parse(self, value: Json) -> T:
        """Raises pydantic's `ValidationError`."""
        value = deepcopy(value)
        for path in self._none_if_absent:
            _fill_with_none(value, path)
        return self._adapter.validate_json(json.dumps(value[WRAPPER] if self._is_wrapped else value))

    def _reduce(self, node: Json, path: Path, within: tuple[str, ...]) -> Json:
        """`within` holds the references being expanded."""
        if reference := node.get("$ref"):
            if reference in within:
                raise self._error(path, "contains itself")
            target = self._definitions[reference.rpartition("/")[2]]
            return self._reduce(target | _without(node, "$ref"), path, (*within, reference))
        self._check_expressible(node, path)
        schema = _plain_keywords(node)
        if schema["type"] == "array":
            schema["items"] = self._reduce(node.get("items", {}), (*path, EACH), within)
        if isinstance(values := node.get("additionalProperties"), dict):
            schema["additionalProperties"] = self._reduce(values, (*path, EACH), within)
        for name, member in node.get("properties", {}).items():
            present = _without_none(member)
            may_be_none = present != member
            schema["properties"][name] = self._reduce(present, (*path, name), within)
            if may_be_none and name in node.get("required", ()):
                schema["required"].remove(name)
                self._none_if_absent.append((*path, name))
        return schema

    def _check_expressible(self, node: Json, path: Path) -> None:
        if _without_none(node) != node:
            raise self._error(path, "may be None, which only a field can be")
        for keyword, problem in INEXPRESSIBLE.items():
            if keyword in node:
                raise self._error(path, problem)
        if "type" not in node:
            raise self._error(path, "has no single JSON type")

    def _error(self, path: Path, problem: str) -> SchemaError:
        place = ".".join([self._name, *path]).replace(f".{EACH}", EACH)
        return SchemaError(f"{place} {problem}. turnkeep's subset of JSON Schema cannot express that.")


def _without(node: Json, *keywords: str) -> Json:
    return {keyword: value for keyword, value in node.items() if keyword not in keywords}


def _without_none(node: Json) -> Json:
    """There is no `X | None` in the subset: such a field is an X that may be left out."""
    choices = [choice for choice in node.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1:
        return choices[0] | _without(node, "anyOf")
    return node | {"anyOf": choices} if choices else node


def _plain_keywords(node: Json) -> Json:
    """What the subset lacks, such as `format` and `default`, the model reads in the description and `parse` applies."""
    node = deepcopy(_without(node, "title"))
    if "const" in node:
        node["enum"] = [node.pop("const")]
    _make_bound_inclusive(node, "exclusiveMinimum", "minimum", step=1)
    _make_bound_inclusive(node, "exclusiveMaximum", "maximum", step=-1)
    unsupported = _without(node, *SUPPORTED_KEYWORDS)
    notes = ", ".join(f"{name}: {json.dumps(value)}" for name, value in unsupported.items() if value is not None)
    if notes:
        node["description"] = f"{node.get('description', '')} ({notes})".strip()
    return _without(node, *unsupported)


def _make_bound_inclusive(node: Json, exclusive: str, inclusive: str, *, step: int) -> None:
    if exclusive not in node:
        return
    if node["type"] == "integer":
        node[inclusive] = node.pop(exclusive) + step
    else:  # there is no next number, so the exclusive bound stays and becomes a note
        node[inclusive] = node[exclusive]


def _fill_with_none(value: Any, path: Path) -> None:
    """Sets the member at `path` to None wherever it was left out."""
    step, rest = path[0], path[1:]
    if step == EACH and isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            _fill_with_none(item, rest)
    elif isinstance(value, dict) and rest:
        _fill_with_none(value.get(step), rest)
    elif isinstance(value, dict):
        value.setdefault(step, None)
