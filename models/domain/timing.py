"""When a schedule fires."""

import re
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from msgspec import Struct

NICKNAMES = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}


class BadCron(ValueError):
    """Its text follows the name of the member."""


class Timing(Struct, frozen=True):
    """It has a `cron` or an `at`."""

    timezone: str
    cron: str | None = None
    at: datetime | None = None

    def after(self, moment: datetime) -> datetime | None:
        """The next time of a cron. Raises BadCron."""
        if not self.cron:
            return None
        try:
            times = CronSim(_for_cronsim(self.cron), moment.astimezone(ZoneInfo(self.timezone)))
        except CronSimError as error:
            raise BadCron(f"has a {str(error).lower()} field") from None
        # In the second pass through a repeated hour, the times of the first are not yet past on the clock.
        return next((time for local in times if (time := local.astimezone(UTC)) > moment), None)


def _for_cronsim(cron: str) -> str:
    """It fires a skipped or repeated time once only if neither minute nor hour begins with `*`.

    That is wanted unless every hour is named, when the schedule is an interval and goes by real time.
    """
    fields = NICKNAMES.get(cron.lower(), cron).split()
    if len(fields) != 5:
        raise BadCron("must have five fields: minute, hour, day of month, month and day of week")
    minute, hour, *days = fields
    if hour in ("*", "*/1", "0-23"):
        return " ".join([minute, "*", *days])
    return " ".join([re.sub(r"^\*", "0-59", minute), re.sub(r"^\*", "0-23", hour), *days])


@cache
def zone_names() -> dict[str, str]:
    """By their spelling in lower case."""
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
