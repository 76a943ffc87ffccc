"""Usage, summed."""

from datetime import date
from decimal import Decimal

import sqlalchemy as sa
from msgspec import Struct

from models.domain.scope import Scope
from models.domain.usage import TOKEN_COUNTS
from models.storage.database import Database
from models.storage.queries import Query, visible_rows
from models.storage.tables import model_calls


class UsageBucket(Struct):
    day: date
    app_id: str
    provider: str
    model: str
    invocations: int
    model_calls: int
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    reasoning_tokens: int
    estimated_cost: Decimal


def daily_usage(db: Database, scope: Scope, start: date, end: date) -> list[UsageBucket]:
    bucket = model_calls.c["day", "app_id", "provider", "model"]
    sums = [sa.func.sum(model_calls.c[name]).label(name) for name in ("invocations", *TOKEN_COUNTS, "estimated_cost")]
    query = visible_rows(scope, model_calls).with_only_columns(*bucket, sa.func.count().label("model_calls"), *sums)
    query = query.where(model_calls.c.day.between(start, end)).group_by(*bucket).order_by(*bucket)
    return db.all(Query(query, UsageBucket))
