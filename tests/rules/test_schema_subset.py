import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.schemas import tool_schemas
from models.domain import schema_subset
from models.errors import Refusal
from tests.rules.test_codec import json_values
from tests.support.contract import SHARED, needs_shared


def built(case):
    if "generate" in case:
        schema = {"type": "object"}
        for _ in range(case["generate"]["depth"] - 1):
            schema = {"type": "object", "properties": {"child": schema}}
        return schema
    if repeat := case.get("repeat"):
        *steps, last = repeat["path"].split("/")[1:]
        holder = case["schema"]
        for step in steps:
            holder = holder[step]
        holder[last] = repeat["character"] * repeat["count"]
    return case["schema"]


def issue(schema):
    try:
        return tool_schemas.check({"": schema})
    except Refusal as refusal:
        return {name: value for name, value in refusal.details.items() if name != "location"}


@needs_shared
def test_the_schema_vectors():
    vectors = json.loads((SHARED / "vectors/structured-output-schema-v1.json").read_text())
    for case in vectors["accepted"] + vectors["rejected"]:
        assert issue(built(case)) == case.get("issue"), case["id"]


def with_pattern(pattern):
    return {"type": "object", "properties": {"s": {"type": "string", "pattern": pattern}}}


@pytest.mark.parametrize("pattern", ["(?=a)", r"(a)\1", "(", "((a{99}){99}){999}"])
def test_a_pattern_that_could_backtrack_or_balloon_is_refused(pattern):
    assert issue(with_pattern(pattern))["keyword"] == "pattern"


def test_a_pattern_that_would_never_finish_backtracking_does():
    assert not schema_subset.validator(with_pattern("^(a+)+$")).is_valid({"s": "a" * 100_000 + "!"})


schemas = st.recursive(
    st.fixed_dictionaries({"type": st.sampled_from(schema_subset.TYPES)}),
    lambda inner: st.builds(
        lambda base, more: base | more,
        inner,
        st.dictionaries(
            st.sampled_from(list(schema_subset.KEYWORDS)),
            inner | st.dictionaries(st.text(max_size=2), inner, max_size=2) | json_values,
            max_size=2,
        ),
    ),
    max_leaves=4,
)


@given(schemas, json_values)
def test_a_schema_is_either_located_as_bad_or_can_judge_anything(inner, value):
    schema = {"type": "object", "properties": {"p": inner}}
    if fault := issue(schema):
        assert fault["path"].startswith("/properties/p")
    else:
        assert schema_subset.validator(schema).is_valid({"p": value}) in (True, False)
