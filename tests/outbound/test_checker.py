"""Checking what a model writes, in the worker or in a child process."""

import psutil
import pytest

from models.domain.blocks import ToolUse
from models.domain.tools import Tool
from models.errors import Refusal
from tasks.checking import checker as checking
from tasks.checking.checker import TOO_COSTLY, Checker
from tests.support.stack import eventually


@pytest.fixture
def checker():
    yield (made := Checker())
    made.stop()


def faults(checker, member, *values):
    schema = {"type": "object", "properties": {"m": member}}
    calls = [ToolUse(str(index), "t", {"m": value}) for index, value in enumerate(values)]
    found = checker.faults("lane", calls, {"t": Tool("t", "", schema, "host")})
    return [found[call.id] for call in calls]


def children():
    return [
        child
        for child in psutil.Process().children()
        if child.status() != "zombie" and "tasks.checking" in child.cmdline()
    ]


def array(**keywords):
    return {"type": "array", "items": {"type": "number"}, **keywords}


def string(pattern):
    return {"type": "string", "pattern": pattern}


@pytest.fixture
def no_children(monkeypatch, tmp_path):
    monkeypatch.setattr(checking, "COMMAND", [str(tmp_path / "absent")])


def test_an_ordinary_object_needs_no_child(checker, no_children):
    good, [bad] = faults(checker, string(r"^\d{4}-\d{2}$"), "2026-07", "July")
    assert good == [] and bad.startswith('- /m: "July" does not match')


NAMES = [str(n) for n in range(80)]


@pytest.mark.parametrize(
    ("member", "value"),
    [
        (array(uniqueItems=True), [10**20, 10**21]),
        (array(items={"type": "number", "enum": [n + 0.5 for n in range(300)]}), [1.5] * 300),
        (
            array(items={"type": "object", "properties": dict.fromkeys(NAMES, string("")), "required": NAMES}),
            [{}] * 700,
        ),
        (string("[ab]*a[ab]{2000}c"), "a"),
        (string(r"(?i)\p{Any}"), "a"),
        (string("a"), "a" * 10_000),
        ({"$ref": "#"}, {}),
    ],
    ids=range(7),
)
def test_a_check_that_may_be_slow_does_not_run_in_the_worker(checker, no_children, member, value):
    assert TOO_COSTLY in faults(checker, member, value)[0][0]


def test_one_child_gives_many_verdicts_and_is_replaced_if_it_dies(checker):
    def verdicts():
        good, [bad] = faults(checker, string(r"^\p{L}{1,60}$"), "Zoë", "R2")
        assert good == [] and bad.startswith('- /m: "R2" does not match')
        return children()

    [child] = verdicts()
    assert verdicts() == [child]
    child.kill()
    eventually(lambda: not children())
    assert len(verdicts()) == 1
    checker.stop()
    assert not children()


def test_a_union_is_faulted_by_the_branch_that_was_meant(checker):
    def pet(kind, **more):
        return {"type": "object", "properties": {"kind": {"const": kind}, **more}}

    union = {"oneOf": [{"type": "null"}, pet("cat"), pet("dog", age={"minimum": 0}, name={"type": "string"})]}
    [found] = faults(checker, union, {"kind": "dog", "age": -1, "name": 1})
    assert sorted(line.partition(":")[0] for line in found) == ["- /m/age", "- /m/name"]


@pytest.mark.infrastructure
def test_a_check_that_would_take_long_is_given_up_and_the_next_is_not(checker):
    assert TOO_COSTLY in faults(checker, {"uniqueItems": True}, [10**20 + n for n in range(11_000)])[0][0]
    assert faults(checker, {"uniqueItems": True}, [1, 2]) == [[]]


@pytest.mark.infrastructure
def test_a_schema_that_would_take_long_to_compile_is_refused(checker):
    patterns = {str(n): string(rf"(?i)[^@{n}]\p{{Any}}[^#]\p{{L}}{{1,60}}") for n in range(400)}
    with pytest.raises(Refusal, match=TOO_COSTLY):
        checker.require_sound("lane", {f"/{n}": {"properties": patterns, "title": str(n)} for n in range(30)})
