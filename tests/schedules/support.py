"""Schedules, and making them due without waiting for the clock."""

from datetime import UTC, datetime

from tests.support.api import turn_body
from tests.support.stack import eventually

YEARLY = {"cron": "0 0 29 2 *"}


def request(*arguments, **members):
    return {name: value for name, value in turn_body(*arguments, **members).items() if name != "idempotency_key"}


def now():
    return {"at": datetime.now(UTC).isoformat()}


def put(api, key="nightly", status=200, headers=None, **members):
    timing = {} if {"cron", "at"} & set(members) else YEARLY
    return api.expect(
        status, "PUT", f"/v1/schedules/{key}", {"request": request(), **timing, **members}, headers=headers
    )


def make_due(stack, schedule, ago="1 s"):
    due = "next_at = now() - %s::interval, due_at = now()"
    stack.sql(f"UPDATE schedules SET {due} WHERE id = %s AND next_at IS NOT NULL", ago, schedule["id"])


def outcome(api, schedule):
    """The next after the one that this read of the schedule has."""

    def changed():
        read = api.get(f"/v1/schedules/{schedule['schedule_key']}")
        return read["last_outcome"] != schedule["last_outcome"] and read

    schedule |= eventually(changed)
    return schedule["last_outcome"]


def fire(api, stack, schedule, **when):
    make_due(stack, schedule, **when)
    return outcome(api, schedule)
