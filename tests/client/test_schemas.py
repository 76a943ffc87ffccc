import enum
import socket
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from pydantic import BaseModel, Field
from turnkeep_client import SchemaError, Tool
from turnkeep_client.schemas import Shape

from tests.client.support import MODEL, calls, submits, tool_results
from tests.support.api import Script


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


@dataclass
class Part:
    name: str
    note: str | None


class Order(BaseModel):
    """One order."""

    title: str = Field(alias="$ref", pattern="^[A-Z]", description="A name that is also a keyword.")
    size: Size = Size.SMALL
    kind: Literal["order"]
    main: Part | None
    parts: list[Part]
    spares: dict[str, Part] = {}
    price: Decimal = Field(gt=0, decimal_places=2)
    tags: set[str] = set()
    id: UUID | None = None
    extra: dict[str, Any] = {}


class Tree(BaseModel):
    children: list["Tree"]


class Mixed(BaseModel):
    values: list[int | str]


def schema_of(hint):
    return Shape(hint, "output").schema["properties"]["value"]


@pytest.mark.parametrize(
    ("hint", "schema"),
    [
        (int | None, {"type": "integer"}),
        (Literal["a"], {"type": "string", "enum": ["a"]}),
        (Literal[1, 2] | None, {"type": "integer", "enum": [1, 2]}),
        (list[Size], {"type": "array", "items": {"type": "string", "enum": ["s", "l"]}}),
        (tuple[bool, ...], {"type": "array", "items": {"type": "boolean"}}),
        (Annotated[int, Field(gt=0, lt=10)], {"type": "integer", "minimum": 1, "maximum": 9}),
        (Annotated[date, Field(description="Due.")], {"type": "string", "description": 'Due. (format: "date")'}),
        (Decimal, {"type": "number"}),
    ],
)
def test_a_hint_is_reduced_to_the_subset(hint, schema):
    assert schema_of(hint) == schema


def test_the_server_accepts_a_nested_model_and_it_comes_back_as_itself(sync_client):
    part = {"name": "bolt"}
    submitted = {"$ref": "A", "kind": "order", "parts": [part], "spares": {"x": part}, "price": 1.1, "tags": ["t"]}
    order = sync_client.run(Script(submits(**submitted), {"say": "ok"}).text, model=MODEL, output=Order).output
    assert (order.title, order.size, order.price, order.tags) == ("A", Size.SMALL, Decimal("1.1"), {"t"})
    assert (order.main, order.parts, order.spares) == (None, [Part("bolt", None)], {"x": Part("bolt", None)})


def test_a_tool_gets_its_arguments_as_their_types_with_their_defaults(sync_client):
    def pack(part: Part, size: "Size", json: str | None, count: int = 2, *, _by: str = Field("air", max_length=9)):
        return repr((part, size, json, count, _by))

    schema = Tool(pack).declaration()["input_schema"]
    assert schema["required"] == ["part", "size"]
    assert schema["properties"]["count"] == {"type": "integer", "description": "(default: 2)"}
    script = Script(calls("pack", part={"name": "bolt"}, size="l"), {"say": "ok"})
    [result] = tool_results(sync_client.run(script.text, model=MODEL, tools=[pack]))
    assert result["content"] == repr((Part("bolt", None), Size.LARGE, None, 2, "air"))


@pytest.mark.parametrize(
    ("hint", "words"),
    [
        (Mixed, r"output.values\[\] is a union"),
        (Tree, r"output.children\[\] contains itself"),
        (list[int | None], "may be None"),
        (int | str | None, "is a union"),
        (tuple[int, str], "is a tuple"),
        (list[Any], "has no single JSON type"),
        (Literal[1, "a"], "has no single JSON type"),
        (socket.socket, "no JSON form"),
    ],
)
def test_what_the_subset_cannot_express_is_named(hint, words):
    with pytest.raises(SchemaError, match=words):
        Shape(hint, "output")


def test_a_parameter_that_the_model_could_not_fill_is_named():
    def untyped(order): ...
    def starred(*orders: str): ...
    def opaque(connection: socket.socket): ...

    for function, words in {
        untyped: "untyped.order needs",
        starred: "starred.orders must",
        opaque: "opaque has",
    }.items():
        with pytest.raises(SchemaError, match=words):
            Tool(function)
