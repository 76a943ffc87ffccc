"""Finding a user's chats, and the turns that their browser began."""

from typing import Any

import sqlalchemy as sa

from models.domain.sessions import Session
from models.domain.state import State
from models.domain.tokens import Token
from models.domain.turns import Turn
from models.storage.database import Database
from models.storage.queries import Place, Prepared, Query, page_of, text
from models.storage.store import with_live_turn
from models.storage.tables import agents, chats, invocations, sessions

AGENT_ID = sa.select(agents.c.id).filter_by(agent_key=text("agent_key"), app_id=text("app_id")).scalar_subquery()


def session_of(chat_id: Any) -> sa.ScalarSelect[str]:
    owner = {name: text(name) for name in ("tenant_key", "user_key")}
    return sa.select(chats.c.session_id).filter_by(chat_id=chat_id, agent_id=AGENT_ID, **owner).scalar_subquery()


_key = invocations.c.idempotency_key
_keyed = sa.select(invocations).where(_key >= text("start"), _key < text("end"), invocations.c.session_id == text("id"))
_NEWEST, _OLDEST = (Prepared(_keyed.order_by(order).limit(1), Turn) for order in (_key.desc(), _key))
_FIND = Prepared(with_live_turn.where(sessions.c.id == session_of(text("chat_id"))), State)


def _names(token: Token) -> dict[str, str | None]:
    owner = {"app_id": token.scope.app_id, "tenant_key": token.scope.tenant_key}
    return owner | {"agent_key": token.grant.agent_key, "user_key": token.user_key}


def find(db: Database, token: Token, chat_id: str) -> State | None:
    return db.first(_FIND, chat_id=chat_id, **_names(token))


def listing(db: Database, token: Token, after: Place | None, limit: int) -> list[Session]:
    owner = {name: text(name) for name in ("app_id", "tenant_key", "user_key")}
    query = sa.select(sessions).filter_by(agent_id=AGENT_ID, **owner).where(sessions.c.chat_id.is_not(None))
    return db.all(Query(page_of(query, sessions, after, limit), Session), **_names(token))


def keyed_turn(db: Database, session: Session, prefix: str, *, newest: bool = True) -> Turn | None:
    """Of those whose idempotency key goes on from the prefix with a number."""
    return db.first(_NEWEST if newest else _OLDEST, id=session.id, start=f"{prefix}0", end=f"{prefix}:")
