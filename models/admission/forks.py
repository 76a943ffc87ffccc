"""Forking a Session."""

from functools import partial

import sqlalchemy as sa
from msgspec import structs

from models.admission import replays
from models.admission.request import ForkRequest
from models.domain.scope import Scope
from models.domain.sessions import Fork, Origin, Session
from models.domain.state import State
from models.errors import Refusal, invalid
from models.ids import new_id
from models.reads import history
from models.storage.copying import copy_history
from models.storage.database import Database
from models.storage.queries import Id, Query
from models.storage.retries import until_committed
from models.storage.store import Store
from models.storage.tables import forks, sessions


def fork_session(store: Store, scope: Scope, source_id: str, request: ForkRequest) -> State:
    return until_committed(partial(_attempt, store, scope, source_id, request))


def _attempt(store: Store, scope: Scope, source_id: str, request: ForkRequest) -> State:
    db, state = store.db, store.load_session(scope, source_id)
    source, key = state.session, request.idempotency_key
    through = [request.through_sequence] if request.through_sequence is not None else None  # 0 counts
    fingerprint = replays.fingerprint_of({"/through_sequence": through, "/session_key": request.session_key})
    rival = _keyed(db, source, request.session_key)  # first, so that a racing replay cannot look like a rival
    if earlier := db.first(Query(sa.select(forks).filter_by(source_id=source.id, idempotency_key=key), Fork)):
        replays.require_same(fingerprint, earlier.fingerprint)
        return store.load_session(scope, earlier.session_id)
    if rival:
        message = "Another Session already has this session_key."
        raise Refusal("idempotency_conflict", message, reason="session_key_taken", conflicting_paths=["/session_key"])
    change = store.change(State(state.now, _new_session(db, state, request)))
    change.restart_retention()
    change.rows.append(Fork(source.id, key, change.session.id, fingerprint))
    with db.transaction():
        store.commit(change)
        copy_history(db, source, change.session)
    return State(state.now, change.session)


def _keyed(db: Database, source: Session, session_key: str | None) -> Id | None:
    if not session_key:
        return None
    if not source.agent_id:
        raise invalid("/session_key", "needs a Session that has an Agent")
    names = {"session_key": session_key, "agent_id": source.agent_id, "tenant_key": source.tenant_key}
    return db.first(Query(sa.select(sessions.c.id).filter_by(**names), Id))


def _new_session(db: Database, state: State, request: ForkRequest) -> Session:
    source = state.session
    through = source.sequence if request.through_sequence is None else request.through_sequence
    if through > source.sequence:
        raise invalid("/through_sequence", f"is beyond the Session's last message, {source.sequence}")
    cut = history.seam(db, source, through)
    return structs.replace(
        source,
        id=new_id("sesn"),
        session_key=request.session_key,
        chat_id=None,
        usage=None,
        forked_from=Origin(source.id, cut),
        line=None,
        version=0,
        sequence=cut,
        revision=history.count_turns(db, source, 1, cut),
        accepted_sequence=min(source.accepted_sequence, cut),
        created_at=state.now,
        updated_at=state.now,
    )
