"""Turns that are admitted at set times."""

from functools import partial

from app.http import cursors
from app.http.endpoint import Routes
from app.parts import Parts
from app.routes import key_headers, shared
from app.schemas.queries import ScheduleFilters, WhichTenant
from app.schemas.schedules import PutSchedule, UpdateSchedule
from models.admission.scheduling import ScheduleRequest
from models.codec import Json
from models.domain import views
from models.domain.scope import Scope
from models.errors import within
from models.reads import schedules as reads
from models.reads.lists import Page
from models.storage import schedules

routes = Routes("Schedules", "Turns that are admitted at set times.")
SCHEDULE = "/schedules/<text:schedule_key>"


@routes.put(SCHEDULE)
@routes.requires("write_schedules", rate_limited=False)  # until the body has named the tenant
@routes.arguments(PutSchedule)
@routes.response(200, views.Schedule)
@routes.refuses("not_found", "rate_limited")
@routes.doc(parameters=key_headers.DOCUMENTED)
def put_schedule(parts: Parts, scope: Scope, asked: ScheduleRequest, schedule_key: str) -> views.Schedule:
    """Make or replace a schedule of the request's tenant

    Each firing admits the request once, on the authority of the key that sent it.
    """
    parts.gate.rate_limits.check(scope, scope.tenant(asked.turn.tenant_key))
    asked.turn.credentials += key_headers.selections(asked.turn)
    with within("/request"):
        shared.require_sound_schemas(parts, scope, asked.turn.spec)
    return views.schedule(parts.scheduling.put(scope, schedule_key, asked))


@routes.get("/schedules")
@routes.requires("read_schedules")
@routes.arguments(ScheduleFilters, location="query")
@routes.response(200, Page[views.Schedule])
def list_schedules(parts: Parts, scope: Scope, query: Json) -> Page[views.Schedule]:
    """List schedules, newest first"""
    filters = shared.normalized(parts, scope, query)
    return cursors.paged(scope, "schedules", filters, partial(reads.listing, parts.db, scope))


@routes.get(SCHEDULE)
@routes.requires("read_schedules")
@routes.arguments(WhichTenant, location="query")
@routes.response(200, views.Schedule)
@routes.refuses("not_found")
def get_schedule(parts: Parts, scope: Scope, query: Json, schedule_key: str) -> views.Schedule:
    """Read a schedule, with its next time and its last outcome"""
    return views.schedule(
        reads.get(parts.db, scope, schedule_key=schedule_key, **shared.normalized(parts, scope, query))
    )


@routes.patch(SCHEDULE)
@routes.requires("write_schedules", rate_limited=False)
@routes.arguments(WhichTenant, location="query")
@routes.arguments(UpdateSchedule)
@routes.response(200, views.Schedule)
@routes.refuses("not_found")
def update_schedule(parts: Parts, scope: Scope, query: Json, patch: Json, schedule_key: str) -> views.Schedule:
    """Pause or resume a schedule, keeping its secrets"""
    tenant = shared.normalized(parts, scope, query)
    return views.schedule(parts.scheduling.set_paused(scope, patch["paused"], schedule_key=schedule_key, **tenant))


@routes.delete(SCHEDULE)
@routes.requires("write_schedules", rate_limited=False)
@routes.arguments(WhichTenant, location="query")
@routes.response(204)
@routes.refuses("not_found")
def delete_schedule(parts: Parts, scope: Scope, query: Json, schedule_key: str) -> None:
    """Delete a schedule. Its turns stay."""
    tenant = shared.normalized(parts, scope, query)
    schedules.delete(parts.db, reads.get(parts.db, scope, schedule_key=schedule_key, **tenant))
