"""Admitting a turn: its Agent, Session, spec, input and Invocation, in one commit."""

from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec import Struct

from models import credentials, lifecycle, policy, quotas, sessions, signing_keys, store
from models.admission_query import Found, load, spec_digest
from models.change import Change
from models.commit import commit
from models.errors import Conflict, Refusal, invalid, not_found
from models.ids import new_id
from models.records import Agent, Progress, Session, SpecSnapshot, State, Turn
from models.request import TurnRequest
from models.scope import Scope


class Admission(Struct):
    turn: Turn  # the new turn, the replayed one, or the one that was asked to stop
    now: datetime
    change: Change | None = None  # None for a replay

    @property
    def is_waiting_for_interrupt(self) -> bool:
        return bool(self.change is not None and not self.change.admitted_turn)


def admit(scope: Scope, request: TurnRequest, check_rate: Callable[[str], None]) -> Admission:
    tenant_key = scope.tenant(request.tenant_key)
    if scope.session_id and not (request.session_id or request.session_key):
        raise Refusal("forbidden", "This key is bound to one Session and cannot create another.")
    for _ in store.tries():
        found = load(scope, request, tenant_key)
        session = _resolve_session(scope, request, found, tenant_key)
        if found.replayed:
            return _replay(scope, request, found.replayed, found.now)
        check_rate(session.tenant_key)
        change = Change(State(found.now, session, found.turn, found.nudges))
        _decide(change, request, found)
        try:
            with quotas.room_for_a_turn(change):
                if change:
                    commit(change)
            break
        except Conflict:
            continue
    return Admission(change.turn, change.now, change)


def _resolve_session(scope: Scope, request: TurnRequest, found: Found, tenant_key: str | None) -> Session:
    session = found.session
    if request.session_id:
        if not (session and scope.sees(session) and tenant_key in (None, session.tenant_key)):
            raise not_found("Session")
        if session.agent_id not in (None, found.agent_id):
            raise not_found("Session of this Agent")
    elif scope.session_id and not (session and scope.sees(session)):
        raise Refusal("forbidden", "This key is bound to one Session, which this session_key does not name.")
    return session or sessions.new_session(
        scope.app_id, tenant_key, request.session_key, request.user_key, request.session_options, found.now
    )


def _replay(scope: Scope, request: TurnRequest, original: Turn, now: datetime) -> Admission:
    given, kept = request.fingerprint, original.fingerprint
    if differing := sorted(path for path in given | kept if given.get(path) != kept.get(path)):
        message = "This idempotency key was already used with a different request."
        raise Refusal("idempotency_conflict", message, conflicting_paths=differing)
    if scope.session_id not in (None, original.session_id):
        raise not_found("Session")
    return Admission(original, now)


def _decide(change: Change, request: TurnRequest, found: Found) -> None:
    session, spec = change.session, request.spec
    turn = _new_turn(change, request, found)
    if found.turn:
        if request.if_active == "reject":
            raise session_is_busy(found.turn)
        if request.if_active == "supersede":
            lifecycle.cancel(change)
        else:
            lifecycle.interrupt(change, store.load_spec(found.turn.spec_id))
            if change.turn.is_live:
                return
    if session.version == 0 and (asked := request.session_options.get("compaction")):
        session.compaction = policy.resolve_compaction(asked, spec.model)
    if not found.agent_id:
        change.rows.append(Agent(turn.agent_id, session.app_id, request.agent_key, change.now))
    if not found.spec_id:
        body = request.spec_as_sent
        change.rows.append(SpecSnapshot(turn.spec_id, session.app_id, spec_digest(session.app_id, body), body))
    change.turn = change.admitted_turn = turn
    change.media = request.media
    session.agent_id = turn.agent_id
    turn.first_sequence = change.append("user", request.content).sequence
    change.move_to("queued")
    change.restart_retention()


def _new_turn(change: Change, request: TurnRequest, found: Found) -> Turn:
    session, spec, now = change.session, request.spec, change.now
    provider = spec.model.provider
    policy.check(spec, request.content)
    limits = policy.resolve_limits(spec)
    if session.compaction and session.compaction.model.provider != provider:
        raise invalid("/spec/model/provider", "must be the provider that this Session's compaction policy names")
    if (path := request.signed_path) and not signing_keys.current(session.app_id):
        raise invalid(path, "needs a signing key: run `turnkeep signing-keys create --app NAME`")
    source, stored = credentials.choose(provider, session.tenant_key, request.credential, found.stored_keys)
    return Turn(
        id=new_id("invk"),
        session_id=session.id,
        app_id=session.app_id,
        tenant_key=session.tenant_key,
        user_key=session.user_key,
        agent_id=found.agent_id or new_id("agnt"),
        agent_key=request.agent_key,
        idempotency_key=request.idempotency_key,
        fingerprint=request.fingerprint,
        spec_id=found.spec_id or new_id("spec"),
        provider=provider,
        model=spec.model.id,
        limits=limits,
        metadata=request.metadata,
        notify=request.notify,
        key_source=source,
        key_id=stored.key_id if stored else None,
        key_version_id=stored.id if stored else None,
        secrets=request.secrets.seal(),
        progress=Progress(since=now, traceparent=request.traceparent),
        deadline_at=now + timedelta(seconds=limits.total_timeout_seconds),
        created_at=now,
        updated_at=now,
    )


def session_is_busy(turn: Turn, **details: bool) -> Refusal:
    message = "This Session already has a turn that has not ended."
    return Refusal("session_invocation_active", message, invocation_id=turn.id, status=turn.status, **details)
