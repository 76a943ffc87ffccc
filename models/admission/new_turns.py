"""Making a turn from a request: checking that it can run, and settling its limits and its keys."""

from datetime import timedelta

from msgspec import structs

from models.access import signing_keys
from models.admission import policy, standing
from models.admission.binding import Binder
from models.admission.lookup import Found
from models.admission.new_sessions import bind_agent
from models.admission.request import Occasion, TurnRequest
from models.domain.blocks import InputBlock
from models.domain.tenants import Tenant
from models.domain.turns import Progress, Turn
from models.errors import invalid
from models.ids import new_id
from models.rules.change import Change
from models.settings import Settings
from models.storage.database import Database


def new_turn(
    db: Database, settings: Settings, change: Change, request: TurnRequest, found: Found, content: list[InputBlock]
) -> Turn:
    session, spec, now = change.session, request.spec, change.now
    policy.check(spec, content)
    limits = policy.resolve_limits(spec, settings)
    policy.check_children(spec, settings)
    if session.compaction and session.compaction.model.provider != spec.model.provider:
        raise invalid("/spec/model/provider", "must be the provider that this Session's compaction policy names")
    if (path := request.signed_path) and not signing_keys.current(db, session.app_id):
        raise invalid(path, "needs a signing key: run `turnkeep signing-keys create --app NAME`")
    standing.require_prices(found, session, spec)
    routes = Binder(found.tenant or Tenant(session.tenant_key), request.credentials, found.stored_keys).routes(spec)
    (route, *fallbacks), of_descendants = routes[: len(spec.models)], routes[len(spec.models) :]
    progress = Progress(since=now, traceparent=request.traceparent)
    if request.browser_tools:
        progress.browser_tools = request.browser_tools
    if of_descendants:
        progress.descendants_left = settings.max_descendants
        progress.key_sources = {one.provider: one.key_source for one in of_descendants}
    return Turn(
        id=new_id("invk"),
        session_id=session.id,
        app_id=session.app_id,
        tenant_key=session.tenant_key,
        user_key=session.user_key,
        guest_key=request.user_key if request.user_key != session.user_key else None,
        agent_id=bind_agent(change, request.agent_key, found.agent_id),
        agent_key=request.agent_key,
        idempotency_key=request.idempotency_key,
        fingerprint=request.fingerprint,
        spec_id=found.spec_id or new_id("spec"),
        provider=spec.model.provider,
        model=spec.model.id,
        limits=limits,
        metadata=request.metadata,
        notify=request.notify,
        key_source=route.key_source,
        key_id=route.key_id,
        key_version_id=route.key_version_id,
        fallbacks=fallbacks or None,
        secrets=request.secrets.seal(),
        progress=progress,
        deadline_at=now + timedelta(seconds=limits.total_timeout_seconds),
        created_at=now,
        updated_at=now,
    )


def mark(turn: Turn, occasion: Occasion) -> None:
    turn.parent, turn.schedule = occasion.parent, occasion.firing
    if allotment := occasion.allotment:
        turn.progress.descendants_left = allotment.descendants
        usd = min(filter(None, [allotment.usd, turn.limits.max_estimated_cost_usd]), default=None)
        turn.limits = structs.replace(turn.limits, max_estimated_cost_usd=usd)
