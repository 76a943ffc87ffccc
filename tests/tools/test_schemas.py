"""Holding a model's input to its schema, all of JSON Schema, and output that ends the turn."""

import pytest

from tests.loop.test_structured_output import SCHEMA, submitting
from tests.outbound.test_deliveries import callback
from tests.support.api import LOOKUP, MODELS, Script, calling

WHOLE, DONE = {"schema_dialect": "2020-12"}, {"say": "done"}
ENDING = {"structured_output": {"schema": SCHEMA, "ends_turn": True}}
TREE = {
    "$defs": {
        "Tree": {
            "type": "object",
            "properties": {
                "born": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
                "price": {"type": "number", "exclusiveMinimum": 0, "multipleOf": 0.01},
                "mail": {"type": "string", "pattern": r"^(?!\.)(?!.*\.\.)[a-z.]+@x$"},
                "children": {"type": "array", "items": {"$ref": "#/$defs/Tree"}},
            },
        }
    },
    "$ref": "#/$defs/Tree",
}


def test_input_that_breaks_the_schema_goes_back_to_the_model_and_to_nobody_else(api, signing_secret, endpoint):
    called = endpoint()
    tools = [LOOKUP, callback(called), LOOKUP | {"name": "pay", "approval": "required"}]
    wrong = {"tools": [{"name": tool["name"], "input": {"id": 7}} for tool in tools]}
    turn = api.admit(Script(wrong, calling("lookup"), DONE), spec={"tools": tools})
    assert [call["input"] for call in turn.wait_for("waiting")["pending_tool_calls"]] == [{"id": "o-0"}]
    turn.answer()
    for result in turn.finish().tool_results[:3]:
        assert result["is_error"] and '/id: 7 is not of type "string"' in result["content"]["message"]
    assert not called.received


@pytest.mark.parametrize("provider", MODELS)
def test_each_provider_takes_the_whole_dialect_and_the_original_is_enforced(api, provider):
    good = {"born": None, "children": [{"price": 19.99, "mail": "a.b@x"}]}
    bad = {"children": [{"born": "2027-02-30", "price": 0, "mail": "a..b@x"}]}
    script = Script(submitting(bad), submitting(good))
    turn = api.run(script, provider=provider, spec=WHOLE | {"structured_output": {"schema": TREE, "ends_turn": True}})
    said = turn.tool_results[0]["content"]
    assert 'born: "2027-02-30" is not a "date"' in said and "/0/price" in said and "/0/mail" in said
    assert (turn.invocation["structured_output"], len(script.requests)) == (good, 2)


def test_an_earlier_draft_is_read_as_it_says(api):
    pair = {"type": "array", "items": [{"type": "string"}, {"type": "number"}]}
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {"p": pair}}
    script = Script(submitting({"p": [1, "a"]}), submitting({"p": ["a", 1]}), DONE)
    turn = api.run(script, spec=WHOLE | {"structured_output": {"schema": schema}})
    assert turn.invocation["structured_output"] == {"p": ["a", 1]}


@pytest.mark.parametrize(
    ("schema", "path", "code"),
    [
        ({"type": "array"}, "/type", "invalid_schema"),
        ({"properties": {"a": {"type": "text"}}}, "/properties/a/type", "invalid_schema"),
        ({"properties": {"a": {"pattern": "("}}}, "/properties/a/pattern", "invalid_schema"),
        ({"$ref": "#/$defs/Missing"}, "", "invalid_schema"),
        ({"anyOf": [{"$ref": "other.json"}]}, "/anyOf/0/$ref", "invalid_schema"),
        ({"description": "x" * 33_000}, "", "limit_exceeded"),
    ],
)
def test_an_unsound_schema_is_located(api, schema, path, code):
    details = api.refused(400, spec=WHOLE | {"tools": [LOOKUP, LOOKUP | {"name": "b", "input_schema": schema}]})[
        "details"
    ]
    assert (details["location"], details["path"], details["code"]) == ("/spec/tools/1/input_schema", path, code)


@pytest.mark.parametrize("keyword", ["$ref", "$schema"])
def test_nothing_is_fetched_for_a_schema(api, endpoint, keyword):
    remote = endpoint()
    schema = {"$schema": remote.url} if keyword == "$schema" else {"$ref": "#/hidden", "hidden": {"$ref": remote.url}}
    assert api.refused(400, spec=WHOLE | {"structured_output": {"schema": schema}}) and not remote.received


@pytest.mark.parametrize("limits", [{}, {"max_iterations": 1}])
def test_output_can_end_the_turn_in_one_call(api, limits):
    turn = api.run(script := Script(submitting({"n": 1}) | {"say": "Here."}), spec=ENDING | {"limits": limits})
    assert (turn.ending, turn.invocation["structured_output"]) == (("completed", "end_turn"), {"n": 1})
    assert (turn.roles, len(script.requests)) == (["user", "assistant", "tool"], 1) and turn.then()


def test_the_last_iteration_may_still_submit_and_calls_beside_the_object_do_not_run(api):
    last = {"tools": calling("lookup")["tools"] + submitting({"n": 1})["tools"]}
    spec = ENDING | {"tools": [LOOKUP], "limits": {"max_iterations": 2}}
    turn = api.run(Script(submitting({"n": 10}), last), spec=spec)
    assert (turn.ending, turn.invocation["structured_output"]) == (("completed", "end_turn"), {"n": 1})
    assert turn.tool_results[-1]["content"]["message"] == "The turn ended before this call ran." and not api.claim()
