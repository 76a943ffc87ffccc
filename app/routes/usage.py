"""Tokens and estimated cost by day."""

from datetime import UTC, date, datetime

from msgspec import Struct

from app.http.endpoint import Routes
from app.parts import Parts
from app.schemas.queries import UsageQuery
from models.codec import Json
from models.domain.scope import Scope
from models.errors import Refusal
from models.reads import reports

routes = Routes("Usage", "Tokens and estimated cost.")

DEFAULT_DAYS = 30


class DailyUsage(Struct):
    start_date: date
    end_date: date
    items: list[reports.UsageBucket]


@routes.get("/usage/daily")
@routes.requires("read_usage", rate_limited=False)
@routes.arguments(UsageQuery, location="query")
@routes.response(200, DailyUsage)
def get_daily_usage(parts: Parts, scope: Scope, query: Json) -> DailyUsage:
    """Read usage by UTC day, provider and model"""
    end = query.get("end_date") or datetime.now(UTC).date()
    start = query.get("start_date") or date.fromordinal(max(1, end.toordinal() - DEFAULT_DAYS + 1))
    if start > end:
        raise Refusal("invalid_request", "start_date is after end_date.", parameter="start_date")
    return DailyUsage(start, end, reports.daily_usage(parts.db, scope, start, end))
