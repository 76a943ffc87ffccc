"""The tries of a turn's model calls. Most are written by the commit that follows them."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from models.codec import dumps
from models.domain.tries import Try
from models.domain.turns import Turn
from models.storage.database import Database
from models.storage.queries import Prepared, text
from models.storage.tables import sessions, tries

MOST_READ = 2000

_of_turn = sa.select(tries).filter_by(session_id=text("session_id"), invocation_id=text("invocation_id"))
_OF_TURN = Prepared(_of_turn.order_by(tries.c.started_at).limit(MOST_READ), Try)


def store_alone(db: Database, one: Try) -> None:
    """It needs no lease, since a call that was made was made. Nothing is stored for a Session that is gone."""
    record = sa.cast(sa.literal(dumps(one.record)), sa.JSON)
    row = sa.select(sessions.c.id, sa.literal(one.invocation_id), sa.literal(one.started_at), record)
    row = row.where(sessions.c.id == one.session_id).with_for_update(read=True, key_share=True)
    db.execute(insert(tries).from_select(tries.c.keys(), row).on_conflict_do_nothing())


def of_turn(db: Database, turn: Turn) -> list[Try]:
    """Oldest first. The reaper's guess at a lost worker's call gives way to that worker's own late record."""
    found = db.all(_OF_TURN, session_id=turn.session_id, invocation_id=turn.id)
    last_known = {one.record.attempt: one.started_at for one in found if one.record.duration_ms is not None}
    return [
        one
        for one in found
        if one.record.duration_ms is not None or last_known.get(one.record.attempt, one.started_at) <= one.started_at
    ]
