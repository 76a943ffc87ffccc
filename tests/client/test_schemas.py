import enum
import socket
from dataclasses import dataclass
from datetime import date, datetime, time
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


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    age: int = Field(gt=0)


def extracted(client, hint, *submitted, **options):
    script = Script(*(submits(**one) for one in submitted))
    answer = client.run(script.text, model=MODEL, output=hint, **options)
    assert len(script.requests) == len(submitted)
    return answer


@pytest.mark.parametrize(
    ("hint", "wrong", "right", "parsed"),
    [
        (str | None, 1, None, None),
        (int | float, "1", 1.5, 1.5),
        (list[int | str | None], [[]], [1, "a", None], [1, "a", None]),
        (tuple[int, str], ["a", 1], [1, "a"], (1, "a")),
        (Annotated[float, Field(gt=0)], 0, 0.1, 0.1),
        (date, "2027-02-30", "2027-02-28", date(2027, 2, 28)),
        (UUID, "7", str(UUID(int=7)), UUID(int=7)),
        (Annotated[Decimal, Field(max_digits=5, decimal_places=2)], 19.999, 19.99, Decimal("19.99")),
        (datetime, "2027-02-30T10:00:00Z", "2027-02-28T10:00:00", datetime(2027, 2, 28, 10)),
        (time, "25:00", "10:30", time(10, 30)),
        (
            Annotated[Cat | Dog, Field(discriminator="kind")],
            {"kind": "dog", "age": 0},
            {"kind": "cat"},
            Cat(kind="cat"),
        ),
        (list[Tree], [{"children": [{}]}], [{"children": []}], [Tree(children=[])]),
    ],
    ids=range(12),
)
def test_any_hint_is_enforced_by_the_server_and_the_model_corrects_itself(sync_client, hint, wrong, right, parsed):
    assert extracted(sync_client, hint, {"value": wrong}, {"value": right}).output == parsed


def test_an_object_at_the_root_is_not_wrapped(sync_client):
    assert extracted(sync_client, dict[str, str | None], {"a": 1}, {"a": None}).output == {"a": None}
    assert extracted(sync_client, Tree, {"children": [{"children": []}]}).output.children == [Tree(children=[])]


def test_a_nested_model_comes_back_as_itself_with_none_for_what_was_left_out(sync_client):
    part = {"name": "bolt"}
    submitted = {"$ref": "A", "kind": "order", "main": None, "parts": [part], "spares": {"x": part}, "price": 1.1}
    order = extracted(sync_client, Order, submitted | {"tags": ["t"]}).output
    assert (order.title, order.size, order.price, order.tags) == ("A", Size.SMALL, Decimal("1.1"), {"t"})
    assert (order.main, order.parts, order.spares) == (None, [Part("bolt", None)], {"x": Part("bolt", None)})


def test_a_tool_gets_its_arguments_as_their_types_with_their_defaults(sync_client):
    def pack(part: Part, size: "Size", json: str | None, count: int = 2, *, _by: str = Field("air", max_length=9)):
        return repr((part, size, json, count, _by))

    schema = Tool(pack).declaration()["input_schema"]
    assert schema["properties"]["count"] == {"type": "integer", "default": 2}
    script = Script(calls("pack", part={"name": "bolt"}, size="l"), {"say": "ok"})
    [result] = tool_results(sync_client.run(script.text, model=MODEL, tools=[pack]))
    assert result["content"] == repr((Part("bolt", None), Size.LARGE, None, 2, "air"))


def test_a_type_with_no_json_form_is_named():
    with pytest.raises(SchemaError, match="output has a type with no JSON form"):
        Shape(socket.socket, "output")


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
