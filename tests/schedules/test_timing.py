from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from models.domain.timing import Timing

SPRING, AUTUMN = "2027-03-14T00:00-05:00", "2027-11-07T00:00-04:00"


def times(cron, start, hours=6, zone="America/New_York"):
    timing, moment, found = Timing(zone, cron), datetime.fromisoformat(start), []
    end = moment + timedelta(hours=hours)
    while (moment := timing.after(moment)) < end:
        found.append(moment.astimezone(ZoneInfo(zone)).strftime("%H:%M%z")[:8])
    return found


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 2 * * *", SPRING, ["03:00-04"]),
        ("*/20 2 * * *", SPRING, ["03:00-04"]),
        ("0 2,3 * * *", SPRING, ["03:00-04"]),
        ("0 */2 * * *", SPRING, ["03:00-04", "04:00-04", "06:00-04"]),
        ("30 1 * * *", AUTUMN, ["01:30-04"]),
        ("*/30 1 * * *", AUTUMN, ["01:00-04", "01:30-04"]),
        ("30 1 * * *", "2027-11-07T01:10-05:00", []),
        ("@Hourly", AUTUMN, ["01:00-04", "01:00-05", "02:00-05", "03:00-05", "04:00-05"]),
        ("0 0-23 * * *", AUTUMN, ["01:00-04", "01:00-05", "02:00-05", "03:00-05", "04:00-05"]),
    ],
)
def test_a_time_that_is_skipped_or_repeated_fires_once_and_an_interval_keeps_its_pace(cron, start, expected):
    assert times(cron, start) == expected


@pytest.mark.parametrize("zone", ["America/Santiago", "Australia/Lord_Howe", "Africa/Cairo", "Europe/Dublin"])
@pytest.mark.parametrize("cron", ["0 0 * * *", "30 23 * * *", "15 2 * * *", "45 1 * * *"])
def test_a_daily_time_fires_once_a_day_all_year(zone, cron):
    assert len(times(cron, "2027-01-01T09:00Z", hours=365 * 24, zone=zone)) == 365
