"""Finding and listing schedules."""

from typing import Any

import sqlalchemy as sa

from models.codec import Json
from models.domain import views
from models.domain.schedules import WithKey
from models.domain.scope import Scope
from models.errors import Refusal, not_found
from models.reads.page_bytes import bounded
from models.storage.database import Database
from models.storage.queries import Place, Query, page_of, visible_rows
from models.storage.schedules import KEY_STANDING
from models.storage.tables import schedules


def _visible(scope: Scope, filters: Json) -> sa.Select[Any]:
    return visible_rows(scope, schedules).filter_by(**filters).add_columns(KEY_STANDING)


def find(db: Database, scope: Scope, **names: str) -> WithKey | None:
    """By its key, and its tenant's unless only one tenant has such a schedule."""
    found = db.all(Query(_visible(scope, names).limit(2), WithKey))
    if len(found) > 1:
        message = "Several tenants have a schedule with this key. Name one, with tenant_key or default_tenant."
        raise Refusal("invalid_request", message, parameter="tenant_key")
    return next(iter(found), None)


def get(db: Database, scope: Scope, **names: str) -> WithKey:
    if not (found := find(db, scope, **names)):
        raise not_found("schedule")
    return found


def listing(db: Database, scope: Scope, filters: Json, after: Place | None, limit: int) -> list[views.Schedule | None]:
    rows = db.all(bounded(page_of(_visible(scope, filters), schedules, after, limit), WithKey))
    return [views.schedule(row) if row else None for row in rows]
