"""Tenants: their settings and spend, their export and their erasure."""

from functools import partial
from typing import Literal

from flask import Response
from msgspec import Struct

from app.http import cursors, openapi
from app.http.endpoint import Routes
from app.parts import Parts
from app.routes import shared
from app.schemas.admin import CreateErasure, UpdateTenant
from app.schemas.queries import OwnerFilters, Paging
from app.streams import export
from models.access import tenants
from models.admission import receipts
from models.codec import Json
from models.domain.scope import Scope
from models.domain.sessions import DEFAULT_TENANT
from models.domain.tenants import Standing
from models.domain.views import Timestamp
from models.errors import not_found
from models.reads import standings
from models.reads.lists import Page
from models.storage import tenant_erasures

routes = Routes("Tenants", "Caps, suspension, export and erasure.")
TENANT = "/tenants/<text:tenant_key>"
JSON_LINES = "application/x-ndjson"


class ErasureStatus(Struct):
    id: str
    status: Literal["pending", "completed"]
    tenant_key: str | None
    sessions_erased: int
    shared_session_ids: list[str]
    created_at: Timestamp
    completed_at: Timestamp | None


@routes.get("/tenants")
@routes.requires("read_tenants")
@routes.arguments(Paging, location="query")
@routes.response(200, Page[Standing])
def list_tenants(parts: Parts, scope: Scope, query: Json) -> Page[Standing]:
    """List tenants, by key"""
    if scope.tenant_key:
        return Page([standings.of(parts.db, scope.app_id, scope.tenant_key)], False, None)
    binding, limit = [scope.id, "tenants"], query["limit"]
    last = cursors.read(binding, query["cursor"], str) if "cursor" in query else DEFAULT_TENANT
    found = standings.after(parts.db, scope.app_id, last, limit + 1)
    has_more = len(found) > limit
    return Page(found[:limit], has_more, cursors.issue(binding, found[limit - 1].tenant_key) if has_more else None)


@routes.get(TENANT)
@routes.requires("read_tenants")
@routes.response(200, Standing)
@routes.refuses("not_found")
def get_tenant(parts: Parts, scope: Scope, tenant_key: str) -> Standing:
    """Read a tenant's settings, and what it has spent in its cap's period or this month"""
    if not (found := standings.find(parts.db, scope.app_id, scope.tenant(tenant_key) or tenant_key)):
        raise not_found("tenant")
    return found


@routes.patch(TENANT)
@routes.requires("administer", rate_limited=False)
@routes.arguments(UpdateTenant)
@routes.response(200, Standing)
def update_tenant(parts: Parts, scope: Scope, patch: Json, tenant_key: str) -> Standing:
    """Change a tenant's settings, making it if need be"""
    tenants.update(parts.db, scope.app_id, tenant_key, **patch)
    return standings.of(parts.db, scope.app_id, tenant_key)


@routes.get("/export")
@routes.requires("export")
@routes.arguments(OwnerFilters, location="query")
@routes.doc(responses=openapi.download(JSON_LINES))
def export_sessions(parts: Parts, scope: Scope, query: Json) -> Response:
    """Stream Sessions, with their messages and media

    The last line has the type `end`. Without it, the export is not whole.
    """
    return Response(export.lines(parts.db, scope, shared.normalized(parts, scope, query)), content_type=JSON_LINES)


@routes.post("/erasures")
@routes.requires("administer")
@routes.arguments(CreateErasure)
@routes.response(202, ErasureStatus)
@routes.refuses("idempotency_conflict")
def create_erasure(parts: Parts, scope: Scope, asked: Json) -> ErasureStatus:
    """Erase a tenant, or one of its users

    Matching admissions are refused until it has completed.
    """
    whom = asked.get("tenant_key", DEFAULT_TENANT), asked.get("user_key")
    begin = partial(tenant_erasures.begin, parts.db, scope.app_id, *whom)
    return _status(parts, scope, receipts.once(parts.db, scope.app_id, "erase", asked, begin))


@routes.get("/erasures/<erasure_id>")
@routes.requires("administer")
@routes.response(200, ErasureStatus)
def get_erasure(parts: Parts, scope: Scope, erasure_id: str) -> ErasureStatus:
    """Read how far an erasure has got"""
    return _status(parts, scope, erasure_id)


def _status(parts: Parts, scope: Scope, erasure_id: str) -> ErasureStatus:
    erasure = tenant_erasures.read(parts.db, scope.app_id, erasure_id)
    return ErasureStatus(
        id=erasure.id,
        status="completed" if erasure.completed_at else "pending",
        tenant_key=erasure.tenant_key or None,
        sessions_erased=erasure.sessions_erased,
        shared_session_ids=erasure.shared_session_ids,
        created_at=erasure.created_at,
        completed_at=erasure.completed_at,
    )
