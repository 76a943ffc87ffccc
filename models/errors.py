"""Refusals, each with the code that the caller sees."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

ErrorCode = Literal[
    "invalid_request",
    "unauthenticated",
    "forbidden",
    "not_found",
    "idempotency_conflict",
    "session_invocation_active",
    "invocation_not_active",
    "invocation_not_waiting",
    "tool_result_conflict",
    "tool_result_expired",
    "nudge_queue_full",
    "pending_input_settled",
    "rate_limited",
    "internal",
    "mcp_discovery_failed",
    "unavailable",
]


class Refusal(Exception):
    def __init__(self, code: ErrorCode, message: str, /, **details: Any) -> None:
        super().__init__(message)
        self.code, self.message, self.details = code, message, details


class Unavailable(Exception):
    """Postgres cannot be reached. A write that raised this may or may not have landed."""


class CannotWrite(Unavailable):
    """Postgres answers, but is read-only or out of space."""


class Locked(Unavailable):
    """A statement gave up waiting for a lock, and did nothing."""


class Conflict(Exception):
    """Another commit got there first: load and decide again."""


class Overtaken(Exception):
    """Another process has done this piece of work, or it is no longer wanted."""


@contextmanager
def within(place: str) -> Iterator[None]:
    """For checks of a part of a request, which name places as if that part were the whole."""
    try:
        yield
    except Refusal as refusal:
        name = "location" if "location" in refusal.details else "path"
        if not refusal.message.startswith("/"):
            raise
        details = refusal.details | {name: place + refusal.details[name]}
        raise Refusal(refusal.code, place + refusal.message, **details) from None


def invalid(path: str, problem: str) -> Refusal:
    """Bad input at a JSON pointer."""
    return Refusal("invalid_request", f"{path or 'The request body'} {problem}.", path=path)


def not_found(what: str) -> Refusal:
    return Refusal("not_found", f"The {what} was not found.")
