"""Admitting a turn: its Agent, Session, spec, input and Invocation, in one commit."""

from collections.abc import Callable
from contextlib import nullcontext
from datetime import datetime
from functools import partial

from msgspec import Struct, structs

from models.admission import lookup, new_turns, policy, replacements, replays, standing
from models.admission.lookup import Found
from models.admission.new_sessions import new_session
from models.admission.quotas import Quotas
from models.admission.request import Occasion, TurnRequest
from models.domain.blocks import InputBlock
from models.domain.scope import Scope
from models.domain.sessions import Session
from models.domain.spec import SpecSnapshot
from models.domain.state import State
from models.domain.tenants import Guest, being_erased
from models.domain.turns import Turn
from models.errors import Refusal, invalid, not_found
from models.ids import new_id
from models.rules import lifecycle, line, replacing
from models.rules.change import Change, TurnChange
from models.settings import Settings
from models.storage.retries import until_committed
from models.storage.store import Store


class Admission(Struct):
    turn: Turn  # the new turn, the replayed one, or the one that was asked to stop
    now: datetime
    change: TurnChange | None = None  # of that turn; None for a replay

    @property
    def is_waiting_for_interrupt(self) -> bool:
        return bool(self.change and self.change.before)


class Admissions:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings, self._quotas = store, settings, Quotas(store.db, settings)

    def admit(self, scope: Scope, request: TurnRequest, check_rate: Callable[[str], object]) -> Admission:
        if scope.session_id and not (request.replaces or request.session_id or request.session_key):
            raise Refusal("forbidden", "This key is bound to one Session and cannot create another.")
        if scope.session_id and request.spec.children:
            raise Refusal("forbidden", "This key is bound to one Session, and an agent tool would create another.")
        return until_committed(partial(self._attempt, scope, request, check_rate, None))

    def admit_on(self, occasion: Occasion, scope: Scope, request: TurnRequest) -> Admission:
        """The occasion's record, and not an idempotency key, makes it happen once. No rate applies."""
        keyed = structs.replace(request, idempotency_key=new_id("auto"))
        return until_committed(partial(self._attempt, scope, keyed, bool, occasion))

    def rehearse(self, scope: Scope, request: TurnRequest) -> Turn:
        """The turn that a request would make once its Session is free and its tenant may spend. Stores nothing."""
        tenant_key = scope.tenant(request.tenant_key)
        found = lookup.load(self._store.db, scope, request, tenant_key)
        if found.is_being_erased:
            raise being_erased()
        change = self._store.change(State(found.now, _resolve_session(scope, request, found, tenant_key)))
        turn = new_turns.new_turn(self._store.db, self._settings, change, request, found, request.content)
        return _add(change, turn, request, found).turn

    def _attempt(
        self, scope: Scope, request: TurnRequest, check_rate: Callable[[str], object], occasion: Occasion | None
    ) -> Admission:
        tenant_key = scope.tenant(request.tenant_key)
        found = lookup.load(self._store.db, scope, request, tenant_key)
        session = _resolve_session(scope, request, found, tenant_key)
        if found.replayed:
            return _replay(scope, request, found.replayed, found.now)
        check_rate(session.tenant_key)
        standing.check(self._store.db, found, session)
        change = self._store.change(State(found.now, session, found.turn, found.nudges, found.next_turn, found.tenant))
        content = self._input(session, request, found)
        # First, so that a bad request stops nothing.
        turn = new_turns.new_turn(self._store.db, self._settings, change, request, found, content)
        if occasion:
            new_turns.mark(turn, occasion)
        if found.turn and request.if_active == "reject":
            raise line.session_is_busy(found.turn)
        notes = replacements.replace(self._store, change, found.replaced, turn.id) if found.replaced else []
        head = change.of(found.turn) if found.turn else None
        if head and not found.replaced and request.if_active != "queue":
            self._make_way(head, request)
            if head.turn.is_live and not session.line:
                self._store.commit(change)
                return Admission(head.turn, change.now, head)
        admitted = _add(change, turn, request, found)
        if head and head.turn.is_live:
            line.join(admitted, content, at_the_front=request.if_active == "interrupt")
        else:
            turn.first_sequence = admitted.append("user", [*notes, *content]).sequence
            admitted.move_to("queued")
        self._commit(change, turn, occasion)
        self._store.keep_spec(turn.spec_id, request.spec_as_sent, request.spec)
        return Admission(turn, change.now, admitted)

    def _input(self, session: Session, request: TurnRequest, found: Found) -> list[InputBlock]:
        if not found.replaced:
            return request.content
        replacing.check(found.replaced)
        return request.content or replacements.input_of(self._store.db, session, found.replaced)

    def _make_way(self, head: TurnChange, request: TurnRequest) -> None:
        """Stops the head, or asks it to stop. Its place goes to the new turn, not to the next in line."""
        head.whole.next_turn = None
        if request.if_active == "supersede":
            lifecycle.cancel(head)
        else:
            lifecycle.interrupt(head, self._store.spec(head.turn))

    def _commit(self, change: Change, turn: Turn, occasion: Occasion | None) -> None:
        # A child is never refused for room, which its ancestors may hold until it has run.
        has_room = change.before.turn or turn.parent
        with nullcontext() if has_room else self._quotas.room_for_a_turn(change.session):
            if occasion:
                with self._store.db.transaction():
                    occasion.record(turn)
                    self._store.commit(change)
            else:
                self._store.commit(change)


def _add(change: Change, turn: Turn, request: TurnRequest, found: Found) -> TurnChange:
    session, admitted = change.session, change.of_new(turn)
    if session.version == 0 and (asked := request.session_options.compaction):
        session.compaction = policy.resolve_compaction(asked, request.spec.model)
    if not found.spec_id:
        body = request.spec_as_sent
        change.rows.append(SpecSnapshot(turn.spec_id, session.app_id, lookup.spec_digest(session.app_id, body), body))
    if turn.guest_key:
        change.rows.append(Guest(session.id, session.app_id, session.tenant_key, turn.guest_key))
    change.media = request.media
    change.restart_retention()
    return admitted


def _resolve_session(scope: Scope, request: TurnRequest, found: Found, tenant_key: str | None) -> Session:
    session = found.session
    if request.replaces or request.session_id:
        if not (session and scope.sees(session) and tenant_key in (None, session.tenant_key)):
            raise not_found("Invocation to replace" if request.replaces else "Session")
        if request.session_id not in (None, session.id) or request.session_key not in (None, session.session_key):
            raise invalid("/replaces", "is not a turn of the Session that the request names")
        if session.agent_id not in (None, found.agent_id):
            raise not_found("Session of this Agent")
    elif scope.session_id and not (session and scope.sees(session)):
        raise Refusal("forbidden", "This key is bound to one Session, which this session_key does not name.")
    return session or new_session(scope.app_id, tenant_key, request, found.now)


def _replay(scope: Scope, request: TurnRequest, original: Turn, now: datetime) -> Admission:
    if scope.session_id not in (None, original.session_id):  # first, or the paths would tell of another's request
        raise not_found("Session")
    replays.require_same(request.fingerprint, original.fingerprint)
    return Admission(original, now)
