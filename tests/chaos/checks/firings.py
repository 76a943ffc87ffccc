"""No firing is doubled or lost."""

from datetime import timedelta

MINUTE = timedelta(minutes=1)
LATEST = timedelta(seconds=5)  # that a firing may be, once the faults are over


def fired_once(turn):
    if turn.firing:
        expected = {"key": turn.plan.key, "fired_at": turn.firing["fired_at"]}
        if (carried := [invocation.get("schedule") for invocation in turn.invocations]) != [expected]:
            yield f"its schedule was {turn.firing['status']}, and made turns with {carried}"


def fired_every_minute(ticker):
    """No outage of a run lasts a minute, so no two firings become one."""
    owed = (ticker.paused_at - LATEST - ticker.first_at) // MINUTE + 1
    if ticker.fired_at != [ticker.first_at + number * MINUTE for number in range(max(owed, len(ticker.fired_at)))]:
        yield f"was owed {owed} firings from {ticker.first_at:%X}, and had {[f'{at:%X}' for at in ticker.fired_at]}"
