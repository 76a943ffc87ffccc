"""A request's schemas, in the subset. Compiling a pattern can take milliseconds, so they share a budget of them."""

import re
from functools import lru_cache

from models.codec import Json
from models.domain import schema_subset
from models.domain.json_schema import MAX_COMPILED_BYTES, Fault
from models.domain.pacing import breathe, pause
from models.domain.schema_subset import IGNORES_CASE, Pattern

MAX_PATTERNS, MAX_LARGE_PATTERNS, MAX_FOLDED_CLASSES = 1024, 64, 16
SMALL_COMPILED_BYTES = 256 << 10

NARROW_CLASS = re.compile(r"\[(?!\^)(?:[ -Z^-~]|\\[dws\W])+\]")
CLASS_OR_OPERATOR = re.compile(r"\[|\\[pP]|&&|--|~~")


def check(by_location: dict[str, Json]) -> None:
    is_large: dict[str, bool] = {}
    for location, schema in by_location.items():
        breathe()
        try:
            for pattern in schema_subset.check(schema):
                if pattern.text not in is_large:
                    is_large[pattern.text] = _weigh(pattern)
                    _check_budget(pattern, len(is_large), sum(is_large.values()))
        except Fault as fault:
            raise fault.refusal(location) from None


def _over_limit(pattern: Pattern, problem: str) -> Fault:
    return Fault(pattern.path, "pattern", problem, "limit_exceeded")


def _check_budget(last: Pattern, count: int, large_count: int) -> None:
    if count > MAX_PATTERNS:
        raise _over_limit(last, f"is past the {MAX_PATTERNS} different patterns that a request may hold")
    if large_count > MAX_LARGE_PATTERNS:
        raise _over_limit(last, f"is past the {MAX_LARGE_PATTERNS} different large patterns that a request may hold")


def _weigh(pattern: Pattern) -> bool:
    """Whether it is large."""
    breathe()
    if (folded := _folded_classes(pattern.text)) > MAX_FOLDED_CLASSES:
        raise _over_limit(pattern, f"ignores case in more than {MAX_FOLDED_CLASSES} classes that reach beyond ASCII")
    if not folded and _compiles(pattern.text, SMALL_COMPILED_BYTES):
        return False
    if not _compiles(pattern.text, MAX_COMPILED_BYTES):
        problem = "must be a regular expression of modest size, with no look-around or back-reference"
        raise Fault(pattern.path, "pattern", problem)
    return True


def _folded_classes(text: str) -> int:
    """At most. To ignore case in one, the compiler visits each of its characters, which may be a million."""
    return len(CLASS_OR_OPERATOR.findall(NARROW_CLASS.sub("", text))) if IGNORES_CASE.search(text) else 0


@lru_cache(maxsize=4 * MAX_PATTERNS)
def _compiles(text: str, compiled_bytes: int) -> bool:
    if compiled_bytes > SMALL_COMPILED_BYTES:
        pause()
    try:
        schema_subset.validator({"pattern": text}, compiled_bytes)
    except ValueError:
        return False
    return True
