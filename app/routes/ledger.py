"""The ledger's entries, and their sums."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from flask import Response, request
from msgspec import Struct, structs

from app.http import cursors
from app.http.endpoint import Routes
from app.parts import Parts
from app.routes import shared
from app.schemas.queries import RecordsQuery, SummaryQuery
from models.codec import Json
from models.domain.ledger import Posted
from models.domain.routes import KeySource
from models.domain.scope import Scope
from models.domain.tries import Purpose
from models.domain.views import Timestamp
from models.errors import CannotWrite
from models.reads import spending
from models.reads.lists import Page
from models.reads.spending import Dimension, Slice, Span, Total
from models.storage import ledger
from models.storage.database import Database

routes = Routes("Ledger", "Every paid model call, for billing.")

DEFAULT_LIMIT, ROWS_A_READ, TOTALS_A_READ = 100, 500, 10_000
FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")


class UsageRecord(Struct):
    id: str
    occurred_at: Timestamp
    tenant_key: str | None
    user_key: str | None
    agent_key: str
    session_id: str
    invocation_id: str | None
    purpose: Purpose | None
    credential_source: KeySource | None
    provider: str
    model: str
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int
    cache_read_input_tokens: int
    reasoning_tokens: int
    web_searches: int
    estimated_cost_usd: Decimal | None
    estimated: bool


COLUMNS = UsageRecord.__struct_fields__


def _slice(parts: Parts, scope: Scope, query: Json) -> Slice:
    filters = shared.normalized(parts, scope, query)
    return Slice(scope.app_id, **{name: filters[name] for name in Slice._fields if name in filters})


@routes.get("/usage/records")
@routes.requires("read_ledger")
@routes.arguments(RecordsQuery, location="query")
@routes.response(200, Page[UsageRecord])
@routes.alt_response(200, schema={"type": "string"}, content_type="text/csv", success=True)
def list_usage_records(parts: Parts, scope: Scope, query: Json) -> Response | Page[UsageRecord]:
    """Read the ledger, oldest first

    `next_cursor` is never null: keep it, and poll with it. CSV gives it in `X-Next-Cursor`.
    """
    with suppress(CannotWrite):
        while ledger.post(parts.db):
            pass
    part = _slice(parts, scope, query)
    binding, span = ["ledger", part], spending.span(parts.db, part)  # not the key's own, so that it outlives the key
    span.after = max(span.after, cursors.read(binding, query["cursor"], int) if "cursor" in query else 0)
    is_csv, has_more, found = _wants_csv(query), False, []
    if limit := query.get("limit", None if is_csv else DEFAULT_LIMIT):
        found = spending.entries(parts.db, part, span, limit + 1)
        if has_more := len(found) > limit:
            span.through = found[limit - 1].position
    cursor = cursors.issue(binding, max(span.after, span.through))
    if is_csv:
        return Response(_as_csv(parts.db, part, span), headers={"X-Next-Cursor": cursor}, mimetype="text/csv")
    return Page([_record(entry) for entry in found[:limit]], has_more, cursor)


def _wants_csv(query: Json) -> bool:
    accepted = request.accept_mimetypes.best_match(["application/json", "text/csv"]) or ""
    return bool(query.get("format", accepted).endswith("csv"))


def _record(entry: Posted) -> UsageRecord:
    record = UsageRecord(*(getattr(entry, name) for name in COLUMNS))
    record.tenant_key = record.tenant_key or None
    return record


def _as_csv(db: Database, part: Slice, span: Span) -> Iterator[str]:
    yield _lines([COLUMNS])
    while found := spending.entries(db, part, span, ROWS_A_READ):
        yield _lines(map(_cell, structs.astuple(_record(entry))) for entry in found)
        span.after = found[-1].position


def _lines(rows: Any) -> str:
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    match value:
        case str() if FORMULA.match(value):  # a spreadsheet would run it
            return f"'{value}"
        case bool():
            return str(value).lower()
        case Decimal():
            return f"{value:f}"
        case datetime():
            return value.isoformat()
    return value


@routes.get("/usage/summary")
@routes.requires("read_ledger")
@routes.arguments(SummaryQuery, location="query")
@routes.response(200, Page[Total])
@routes.alt_response(200, schema={"type": "string"}, content_type="text/csv", success=True)
def get_usage_summary(parts: Parts, scope: Scope, query: Json) -> Response | Page[Total]:
    """Sum the ledger, between two UTC days or over all time

    As CSV, the reply has every page.
    """
    part, group_by, limit = _slice(parts, scope, query), query["group_by"], query["limit"]
    binding = [scope.id, "summary", part, group_by]
    after = cursors.read(binding, query["cursor"], list[str]) if "cursor" in query else None
    if _wants_csv(query):
        return Response(_totals_as_csv(parts.db, part, group_by, after), mimetype="text/csv")
    found = spending.summary(parts.db, part, group_by, after, limit + 1)
    if len(found) <= limit:
        return Page(found, False, None)
    return Page(found[:limit], True, cursors.issue(binding, _place_of(found[limit - 1], group_by)))


def _place_of(total: Total, group_by: list[Dimension]) -> list[str]:
    return [str(getattr(total, name) or "") for name in spending.columns_of(group_by)]


def _totals_as_csv(db: Database, part: Slice, group_by: list[Dimension], after: list[str] | None) -> Iterator[str]:
    columns = [*spending.columns_of(group_by), *ledger.SUMS]
    yield _lines([columns])
    while True:
        found = spending.summary(db, part, group_by, after, TOTALS_A_READ)
        yield _lines([_cell(getattr(total, name)) for name in columns] for total in found)
        if len(found) < TOTALS_A_READ:
            return
        after = _place_of(found[-1], group_by)
