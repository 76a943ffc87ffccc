"""Tokens and estimated cost by day."""

from datetime import UTC, date, datetime

from msgspec import Struct

from app.endpoint import Routes
from app.schemas.queries import UsageQuery
from models import lists
from models.codec import Json
from models.errors import Refusal
from models.scope import Scope

routes = Routes("Usage", "Tokens and estimated cost.")

DEFAULT_DAYS = 30


class DailyUsage(Struct):
    start_date: date
    end_date: date
    items: list[lists.UsageBucket]


@routes.operation("GET /usage/daily", "read_usage", query=UsageQuery, returns=DailyUsage, limited=False)
def get_daily_usage(scope: Scope, query: Json) -> DailyUsage:
    """Read usage by UTC day, provider and model"""
    end = query.get("end_date") or datetime.now(UTC).date()
    start = query.get("start_date") or date.fromordinal(max(1, end.toordinal() - DEFAULT_DAYS + 1))
    if start > end:
        raise Refusal("invalid_request", "start_date is after end_date.", parameter="start_date")
    return DailyUsage(start, end, lists.daily_usage(scope, start, end))
