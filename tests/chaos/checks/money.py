"""The ledger agrees with the provider's log. A reply's output tokens are its place in that log."""

from collections import Counter

from tests.chaos.checks.endings import lost_leases


def paid_calls(turn):
    return sum("was_accepted" in call for call in turn.model_calls)


def _reported(turn):
    return Counter(record["output_tokens"] for record in turn.ledger if not record["estimated"])


def _cuts(turn):
    """How often a call may have been cut off at any point, even before it was sent or after its last byte."""
    return len(lost_leases(turn)) + (turn.ending in ("cancelled", "completed/interrupted", "failed/internal"))


def _given_up(turn):
    """Tries that the provider finished while their worker was frozen, and that it took for stalled when it woke."""
    scripted = sum("finished_at" not in call and "hung_up_at" not in call for call in turn.model_calls)
    estimates = sum(record["estimated"] for record in turn.ledger)
    return max(0, min(estimates, turn.logged["model call failed"] - scripted))


def replies_in_ledger(turn):
    reported, calls = _reported(turn), dict(enumerate(turn.model_calls, 1))
    steps = {calls[number]["step"] for number in reported if number in calls}
    stored = len(turn.said_by("assistant")) - (turn.ending == "completed/interrupted")
    if missing := set(range(stored)) - steps:
        yield f"the stored replies of steps {sorted(missing)} have no record"
    unreported = [number for number, call in calls.items() if "finished_at" in call and number not in reported]
    if len(unreported) > _cuts(turn) + _given_up(turn):
        yield f"the replies {unreported} have no record"


def nothing_billed_twice(turn):
    for number, times in _reported(turn).items():
        if times > sum("was_accepted" in call for call in turn.model_calls[number - 1 : number]):
            yield f"has {times} records of reply {number}"
    if len(turn.ledger) > paid_calls(turn) + _cuts(turn):
        yield f"has {len(turn.ledger)} records of {paid_calls(turn)} calls"
