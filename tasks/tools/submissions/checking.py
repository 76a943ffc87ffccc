"""The validator cannot be interrupted and can take minutes, so only a check that is surely quick runs in the worker."""

from contextlib import suppress
from typing import Any

from gevent.lock import BoundedSemaphore

from models.codec import Json, dumps, encode
from models.domain import schema_subset
from models.domain.blocks import ToolUse
from models.domain.pacing import breathe
from models.domain.tools import SUBMIT, Toolbox
from models.rules.structured_output import MAX_BYTES, Faults
from tasks.tools import children

COMMAND = children.command("tasks.tools.submissions")
MAX_CHECKS_A_REPLY, CHILDREN_AT_ONCE = 8, 4
TOO_COSTLY = "- /: could not be checked within the memory and time that a check may take; submit a simpler result"
TOO_MANY = f"- /: was not checked, since it follows {MAX_CHECKS_A_REPLY} other results in one reply"

QUICK_BYTES, QUICK_COMPILED_BYTES, QUICK_COMPARISONS = 8 << 10, 16 << 10, 10_000

_children = BoundedSemaphore(CHILDREN_AT_ONCE)


def faults_by_call(calls: list[ToolUse], tools: Toolbox) -> Faults:
    """What is wrong with each object that a reply submits."""
    submitted = [call for call in calls if call.name == SUBMIT and SUBMIT in tools]
    unchecked = {call.id: [TOO_MANY] for call in submitted[MAX_CHECKS_A_REPLY:]}
    return unchecked | {
        call.id: _faults(tools[SUBMIT].input_schema, call.input) for call in submitted[:MAX_CHECKS_A_REPLY]
    }


def _faults(schema: Json, submitted: Json) -> list[str]:
    breathe()
    if len(encode(submitted)) > MAX_BYTES:
        return [TOO_COSTLY]
    if _is_quick(schema, dumps(submitted)):
        with suppress(ValueError):  # a large pattern
            return schema_subset.faults(schema_subset.validator(schema, QUICK_COMPILED_BYTES), submitted)
    try:
        with _children:
            return list(children.ask(COMMAND, encode([schema, submitted])))
    except (children.Exhausted, OSError):
        return [TOO_COSTLY]


def _is_quick(schema: Json, submitted: str) -> bool:
    written = dumps(schema)
    if max(len(written), len(submitted)) > QUICK_BYTES:
        return False
    if schema_subset.BIG_NUMBER.search(written + submitted) or schema_subset.IGNORES_CASE.search(written):
        return False
    values = 1 + sum(map(submitted.count, ",[{"))
    return values * (1 + _longest_list(schema) // 4) <= QUICK_COMPARISONS


def _longest_list(schema: Any) -> int:
    """In bytes, of `enum` or `required`: each value may be compared with all of one, or have as many faults."""
    if isinstance(schema, dict):
        return max(map(_longest_list, schema.values()), default=0)
    return len(encode(schema)) if isinstance(schema, list) else 0
