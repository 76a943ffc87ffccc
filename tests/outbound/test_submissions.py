"""Checking what a model submits, in the worker or in a child process."""

import pytest

from models.domain.blocks import ToolUse
from models.domain.tools import SUBMIT, Tool
from tasks.tools.submissions import checking


def faults(member, *values):
    tools = {SUBMIT: Tool(SUBMIT, "", {"type": "object", "properties": {"m": member}}, "submit")}
    calls = [ToolUse(str(index), SUBMIT, {"m": value}) for index, value in enumerate(values)]
    found = checking.faults_by_call(calls, tools)
    return [found[call.id] for call in calls]


@pytest.fixture
def no_children(monkeypatch, tmp_path):
    monkeypatch.setattr(checking, "COMMAND", [str(tmp_path / "absent")])


def test_an_ordinary_object_needs_no_child(no_children):
    good, [bad] = faults({"pattern": r"^\d{4}-\d{2}$"}, "2026-07", "July")
    assert good == [] and bad.startswith('- /m: "July" does not match')


@pytest.mark.parametrize(
    ("member", "value"),
    [
        ({"uniqueItems": True}, [10**20, 10**21]),
        ({"items": {"enum": [n + 0.5 for n in range(300)]}}, [1.5] * 300),
        ({"items": {"required": [str(n) for n in range(80)]}}, [{}] * 700),
        ({"pattern": "[ab]*a[ab]{2000}c"}, "a"),
        ({"pattern": r"(?i)\p{Any}"}, "a"),
        ({"pattern": "a"}, "a" * 10_000),
    ],
    ids=range(6),
)
def test_a_check_that_may_be_slow_does_not_run_in_the_worker(no_children, member, value):
    assert faults(member, value) == [[checking.TOO_COSTLY]]


def test_a_child_gives_the_verdict():
    good, [bad] = faults({"pattern": r"^\p{L}{1,60}$"}, "Zoë", "R2")
    assert good == [] and bad.startswith('- /m: "R2" does not match')


@pytest.mark.infrastructure
def test_a_check_that_would_take_long_is_given_up():
    assert faults({"uniqueItems": True}, [10**20 + n for n in range(11_000)]) == [[checking.TOO_COSTLY]]


def test_only_the_first_few_of_a_reply_are_checked():
    assert faults({}, *range(9)) == [[]] * 8 + [[checking.TOO_MANY]]
