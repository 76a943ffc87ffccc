import hashlib
import random

import pytest

from tests.support.api import LOOKUP, Script, calling

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 9}}, "required": ["n"]}
SPEC, DONE = {"structured_output": {"schema": SCHEMA}}, {"say": "done"}


def submitting(*objects):
    return {"tools": [{"name": "nvoken_submit_output", "input": one} for one in objects]}


@pytest.mark.parametrize("provider", ["anthropic", "openai", "google", "local"])
def test_an_invalid_object_is_repaired_and_the_first_valid_one_wins(api, provider):
    turn = api.run(Script(submitting({"n": 10}), submitting({"n": 1}, {"n": 2}), DONE), provider=provider, spec=SPEC)
    rejected, accepted, _ = turn.tool_results
    assert rejected["is_error"] and "/n" in rejected["content"] and "is_error" not in accepted
    canonical = b'{"properties":{"n":{"maximum":9,"type":"integer"}},"required":["n"],"type":"object"}'
    assert (turn.ending, turn.invocation["structured_output"]) == (("completed", "end_turn"), {"n": 1})
    assert turn.invocation["structured_output_provenance"] == {
        "source": "tool_call",
        "tool_call_id": accepted["tool_use_id"],
        "schema_sha256": hashlib.sha256(canonical).hexdigest(),
    }


@pytest.mark.parametrize(
    ("step", "reason"),
    [(DONE, "missing"), (submitting({}), "invalid"), (submitting({"n": 1, "x": "x" * 262_144}), "oversized")],
    ids=range(3),
)
def test_no_valid_object_fails_the_turn_but_keeps_its_work(api, step, reason):
    turn = api.run(Script(step, DONE), spec=SPEC)
    assert (turn.ending, turn.invocation["error"]["details"]) == (
        ("failed", "structured_output_unsatisfied"),
        {"reason": reason},
    )
    assert turn.invocation["usage"] and turn.then()["messages"][1]["role"] == "assistant"


@pytest.mark.infrastructure
def test_an_object_that_is_too_costly_to_check_goes_back_to_the_model(api):
    text = {"type": "string", "pattern": "[ab]*a[ab]{20000}c"}
    spec = {"structured_output": {"schema": {"type": "object", "properties": {"s": text}}}}
    costly, cheap = {"s": "".join(random.Random(1).choices("ab", k=250_000))}, {"s": "a" + "b" * 20_000 + "c"}
    turn = api.run(Script(submitting(costly), submitting(cheap), DONE), spec=spec)
    assert "could not be checked" in turn.tool_results[0]["content"]
    assert turn.invocation["structured_output"] == cheap


def test_the_model_need_say_nothing_after_submitting(api):
    turn = api.run(Script(submitting({"n": 1}), {}), spec=SPEC)
    assert (turn.ending, turn.invocation["structured_output"]) == (("completed", "end_turn"), {"n": 1})


@pytest.mark.parametrize(
    ("steps", "how", "status", "output"),
    [
        ([], "interrupt", "failed", None),
        ([submitting({"n": 1})], "interrupt", "completed", {"n": 1}),
        ([submitting({"n": 1})], "cancel", "cancelled", None),
    ],
)
def test_output_is_published_only_by_a_good_ending(api, steps, how, status, output):
    turn = api.admit(Script(*steps, calling("lookup")), spec=SPEC | {"tools": [LOOKUP]})
    assert turn.wait_for("waiting")["structured_output"] is None
    stopped = turn.post(how)
    assert (stopped["status"], stopped["structured_output"]) == (status, output)


def test_a_rejected_schema_is_located(api):
    tool = LOOKUP | {"input_schema": {"type": "object", "anyOf": []}}
    located = {
        "code": "unsupported_keyword",
        "path": "/anyOf",
        "keyword": "anyOf",
        "location": "/spec/tools/0/input_schema",
    }
    assert api.refused(400, spec={"tools": [tool]})["details"] == located
