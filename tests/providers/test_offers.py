"""Tools, in a form that each provider takes."""

import json

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.providers.schemas import tidy
from tests.support.api import MODELS, Script
from tests.support.models import call, calls_of, prompt_for

TEXT, OBJECT = {"type": "string"}, {"type": "object"}


def holding(member):
    return OBJECT | {"properties": {"a": member}}


# Each with a value that it allows.
AWKWARD = [
    (OBJECT, {}),
    (OBJECT | {"anyOf": [holding(TEXT) | {"required": ["a"]}, holding({"type": "integer"})]}, {"a": 1}),
    (OBJECT | {"allOf": [{"$ref": "#/$defs/x"}], "$defs": {"x": holding(TEXT) | {"required": ["a"]}}}, {"a": ""}),
    (OBJECT | {"$ref": "#/$defs/x", "$defs": {"x": {"anyOf": [{"$ref": "#/$defs/x"}, holding(TEXT)]}}}, None),
    (OBJECT | {"$schema": "http://json-schema.org/draft-04/schema#", "required": ["a"], "not": TEXT}, {"a": 1}),
    (holding({"type": "array"}), {"a": [1, ""]}),
    (holding({"type": "array", "items": [TEXT, {"type": "integer"}]}), {"a": ["", 1]}),
    (holding({"type": "number", "minimum": 1, "exclusiveMinimum": True}), {"a": 2}),
    (holding({"type": "any", "required": True, "description": None}), {"a": 2}),
    (holding(TEXT | {"pattern": r"^\p{L}+$"}), {"a": "é"}),
    (holding({"$ref": "https://example.com/elsewhere"}), {"a": 1}),
]


@pytest.mark.parametrize("provider", MODELS)
@pytest.mark.parametrize(("schema", "allowed"), AWKWARD, ids=range(len(AWKWARD)))
def test_an_awkward_schema_is_taken_and_allows_what_it_did(provider, schema, allowed):
    assert call(prompt_for(provider, Script(), schema)).text == "ok"
    assert allowed is None or jsonschema_rs.is_valid(tidy(schema)[0], allowed)


def test_an_ordinary_schema_goes_as_it_is():
    schema = OBJECT | {"properties": {"z": TEXT | {"pattern": "^a"}, "a": {"enum": [1]}}, "required": ["z"]}
    assert json.dumps(tidy(schema)) == json.dumps([schema, ""])


def test_the_model_is_told_what_the_root_could_not_keep():
    schema, note = tidy(AWKWARD[1][0])
    assert schema["properties"] == {"a": {"anyOf": [TEXT, {"type": "integer"}]}} and '"required":["a"]' in note


KEYWORDS = ["type", "properties", "items", "anyOf", "allOf", "required", "$ref", "$defs", "enum", "pattern", "a"]
LEAVES = st.sampled_from([None, True, 1, "object", "array", "a", "#", "#/$defs/a", "#/enum/0", "#/required"])
JUNK = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner)
)


@given(st.dictionaries(st.sampled_from(KEYWORDS), JUNK))
def test_any_json_becomes_a_valid_schema(schema):
    assert jsonschema_rs.meta.is_valid(tidy(schema | OBJECT)[0])


def test_a_property_that_anthropic_refuses_is_renamed_there_and_back():
    schema = OBJECT | {"properties": {"filter[name]": TEXT, "$top": TEXT, "ok": TEXT}, "required": ["$top"]}
    call(prompt_for("anthropic", first := Script(), schema))
    sent = first.bodies[0]["tools"][0]["input_schema"]
    step = {"tools": [{"name": "lookup", "input": dict.fromkeys(sent["properties"], "x")}]}
    reply = call(prompt_for("anthropic", Script(step), schema))
    assert calls_of(reply) == [["lookup", {"filter[name]": "x", "$top": "x", "ok": "x"}]]
    assert sent["required"][0] in sent["properties"]


def test_a_name_that_gemini_refuses_is_changed_there_and_back():
    call(prompt_for("google", first := Script(), OBJECT, name="3d-print"))
    sent = first.bodies[0]["tools"][0]["functionDeclarations"][0]["name"]
    reply = call(prompt_for("google", Script({"tools": [{"name": sent, "input": {}}]}), OBJECT, name="3d-print"))
    assert calls_of(reply) == [["3d-print", {}]]


def test_a_keyword_that_is_slow_to_check_is_dropped_unless_it_holds_data():
    numbers = [10**20 + n for n in range(100)]
    sent, _ = tidy({"type": "object", "properties": {"n": {"enum": numbers, "contentSchema": {"enum": numbers}}}})
    assert sent["properties"]["n"] == {"enum": numbers}
