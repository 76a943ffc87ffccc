"""What several routes do."""

import time
from collections.abc import Callable

from flask import request

from app.http import cursors, openapi
from app.parts import Parts
from models.codec import Json
from models.domain import views
from models.domain.scope import Scope
from models.domain.sessions import DEFAULT_TENANT, START, Position
from models.domain.spec import Spec
from models.domain.turns import Turn
from models.reads import lists

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.005, 0.1
NO_SUCH_AGENT = "agnt_none"
LAST_EVENT_ID = openapi.header("Last-Event-ID", "The `id` of the last frame received. `cursor` wins over it.")


def with_spec(parts: Parts, turn: Turn) -> views.Invocation:
    return views.invocation(turn, parts.store.spec_as_sent(turn.spec_id))


def require_sound_schemas(parts: Parts, scope: Scope, spec: Spec) -> None:
    """Those that use the whole of JSON Schema. The rest were checked when the request was parsed."""
    if schemas := spec.schemas_in("2020-12"):
        parts.checker.require_sound(scope.app_id + (scope.tenant_key or ""), schemas)


def wait_while(parts: Parts, scope: Scope, turn: Turn, holds: Callable[[Turn], bool], seconds: float) -> Turn:
    """The turn as it is once that no longer holds, or the time is over."""
    give_up_at, pause = time.monotonic() + seconds, FIRST_PAUSE_SECONDS
    while holds(turn) and time.monotonic() < give_up_at:
        time.sleep(pause)
        turn, pause = parts.store.load_turn(scope, turn.id).the_turn, min(1.5 * pause, LONGEST_PAUSE_SECONDS)
    return turn


def normalized(parts: Parts, scope: Scope, query: Json) -> Json:
    """One spelling for filters that mean the same, so that a cursor works under any of them."""
    tenant_key = scope.tenant(DEFAULT_TENANT if query.pop("default_tenant") else query.pop("tenant_key", None))
    if tenant_key is not None:
        query["tenant_key"] = tenant_key
    if agent_key := query.pop("agent_key", None):
        query["agent_id"] = lists.agent_id(parts.db, scope, agent_key) or NO_SUCH_AGENT
    if "status" in query:
        query["status"] = sorted(set(query["status"]))
    return query


def position(resource_id: str, cursor: str | None) -> Position:
    return cursors.read(resource_id, cursor, Position) if cursor else START


def resume_position(resource_id: str, query: Json) -> Position:
    return position(resource_id, query.get("cursor") or request.environ.get("HTTP_LAST_EVENT_ID", "").strip())
