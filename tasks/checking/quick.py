"""The checks that are surely quick enough to run in a shared process."""

from contextlib import suppress
from typing import Any

from models.codec import Json, dumps, encode
from models.domain import json_schema, schema_subset

QUICK_BYTES, QUICK_COMPILED_BYTES, QUICK_COMPARISONS = 8 << 10, 16 << 10, 10_000


def faults(schema: Json, value: Json) -> list[str] | None:
    """None if it might not be quick."""
    if _is_quick(schema, dumps(value)):
        with suppress(json_schema.Fault, ValueError):  # beyond the subset, or a large pattern
            schema_subset.check(schema)
            return json_schema.faults(schema_subset.validator(schema, QUICK_COMPILED_BYTES), value)
    return None


def _is_quick(schema: Json, value: str) -> bool:
    written = dumps(schema)
    if max(len(written), len(value)) > QUICK_BYTES:
        return False
    if schema_subset.BIG_NUMBER.search(written + value) or schema_subset.IGNORES_CASE.search(written):
        return False
    values = 1 + sum(map(value.count, ",[{"))
    return values * (1 + _longest_list(schema) // 4) <= QUICK_COMPARISONS


def _longest_list(schema: Any) -> int:
    """In bytes, of `enum` or `required`: each value may be compared with all of one, or have as many faults."""
    if isinstance(schema, dict):
        return max(map(_longest_list, schema.values()), default=0)
    return len(encode(schema)) if isinstance(schema, list) else 0
