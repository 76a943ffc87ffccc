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


def with_patterns(patterns):
    properties = {f"{index:03}": {"type": "string", "pattern": pattern} for index, pattern in enumerate(patterns)}
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(("form", "most"), [(r"^\p{L}{1,9}", 64), ("^a", 1024)], ids=["large", "small"])
def test_the_schemas_of_a_request_share_a_budget_of_patterns(form, most):
    share = most // 4
    schemas = {f"/{tool}": with_patterns(f"{form}{tool}x{n}$" for n in range(share)) for tool in range(4)}
    tool_schemas.check(schemas | {"/again": schemas["/0"]})
    with pytest.raises(Refusal) as refused:
        tool_schemas.check(schemas | {"/last": with_pattern(form)})
    assert (refused.value.details["code"], refused.value.details["location"]) == ("limit_exceeded", "/last")


@pytest.mark.parametrize("wide", [r"\p{Any}", "[\0-\U0010ffff]", "[[^a]b]", r"[a-\x{10ffff}]"])
def test_ignoring_case_in_many_wide_classes_is_refused(wide):
    assert issue(with_pattern("(?i)" + wide * 17))["code"] == "limit_exceeded"


@pytest.mark.parametrize(
    "pattern", [r"^[\p{L} '-]{1,80}$", "^.{1,4000}$", r"(?i)^[^@\s]+@[\p{L}.]+$", "(?i)" + r"[0-9a-f\-]{1,4}:" * 40]
)
def test_patterns_that_people_write_are_taken(pattern):
    assert issue(with_pattern(pattern)) is None


def test_numbers_count_as_they_are_spelled_out():
    schema = {"type": "object", "properties": {"n": {"type": "number", "enum": [1e308] * 1000}}}
    assert issue(schema)["code"] == "limit_exceeded"
