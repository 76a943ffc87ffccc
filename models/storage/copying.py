"""Copies a Session's history into its fork, in one statement and so from one snapshot."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import distinct_on

from models.codec import dumps
from models.domain.media_headers import DIGEST
from models.domain.sessions import Session
from models.domain.turns import Progress
from models.errors import Conflict
from models.storage.database import Database
from models.storage.queries import Id, Query, moment, number, text
from models.storage.store import all_summaries
from models.storage.tables import (
    compactions,
    guests,
    invocations,
    media,
    media_links,
    messages,
    sessions,
    transitions,
)

ID_HEAD, ID_TAIL = 29, 12  # in characters
NOT_COPIED = ("usage", "notify", "parent", "schedule", "secrets", "lease_token", "lease_expires_at", "attend_at")

_source, _fork, _cut = text("id"), text("fork_id"), number("cut")
_is_kept = messages.c.session_id == _source, messages.c.sequence <= _cut


def _reissued(old_id: Any) -> Any:
    """The same ID always gives the same new one, so references need no join. It keeps its time."""
    noise = sa.func.encode(sa.func.sha256(sa.func.convert_to(old_id + _fork, "UTF8")), "hex")
    return sa.func.left(old_id, ID_HEAD).op("||", return_type=sa.Text)(sa.func.left(noise, ID_TAIL))


def _copy(table: sa.Table, source: Any, changed: dict[str, Any], *conditions: Any) -> sa.Insert:
    stored = [column.name for column in table.c if not column.computed]
    values = {name: changed[name] if name in changed else source.c[name] for name in stored if name != "session_id"}
    return table.insert().from_select(["session_id", *values], sa.select(_fork, *values.values()).where(*conditions))


def _messages() -> sa.Insert:
    """As they were at the cut, which may be before they were replaced."""
    row = messages.c
    changed = {
        "id": _reissued(row.id),
        "invocation_id": _reissued(row.invocation_id),
        "replaced_at": sa.case((row.replaced_at <= _cut, row.replaced_at)),
    }
    return _copy(messages, messages, changed, *_is_kept)


def _turns() -> sa.Insert:
    """They have spent nothing. One that the cut divides, or that is live, reads as interrupted there."""
    row, successor, now = invocations.c, invocations.alias("successor").c, moment("now")
    is_whole = row.ended_at.is_not(None) & (row.last_sequence <= _cut)
    if_divided = {
        "status": "completed",
        "stop_reason": "interrupted",
        "error": sa.null(),
        "last_sequence": _cut,
        "progress": sa.cast(text("no_progress"), sa.JSON),
        "ended_at": now,
    }
    was_replaced = sa.exists().where(successor.id == row.replaced_by, successor.first_sequence <= _cut)
    changed = {
        "id": _reissued(row.id),
        "idempotency_key": _reissued(row.id),
        "replaced_by": sa.case((was_replaced, _reissued(row.replaced_by))),
        **{name: sa.case((is_whole, row[name]), else_=value) for name, value in if_divided.items()},
        **dict.fromkeys(NOT_COPIED, sa.null()),
    }
    has_messages = row.first_sequence <= sa.func.least(row.last_sequence, _cut)
    return _copy(invocations, invocations, changed, row.session_id == _source, has_messages)


def _endings(turns: sa.CTE) -> sa.Insert:
    changed = {
        "revision": sa.func.row_number().over(order_by=turns.c.first_sequence),
        "invocation_id": turns.c.id,
        "through_sequence": turns.c.last_sequence,
        "occurred_at": turns.c.ended_at,
    }
    return _copy(transitions, turns, changed)


def _guests(turns: sa.CTE) -> sa.Insert:
    return _copy(
        guests, guests, {}, guests.c.session_id == _source, guests.c.user_key.in_(sa.select(turns.c.guest_key))
    )


def _summaries() -> sa.Insert:
    """Not one that ends at the cut: a later turn made it, perhaps after replacing the messages before."""
    rows = all_summaries.subquery()
    distinct = sa.select(rows).ext(distinct_on(rows.c.through_sequence)).subquery()
    return _copy(compactions, distinct, {}, distinct.c.through_sequence < _cut)


def _media_links() -> sa.Insert:
    """To the media that the copied messages name, and to none that came later."""
    own = sa.select(media.c.digest, media.c.session_id.label("holder_id")).filter_by(session_id=_source, part=0)
    held = own.union_all(sa.select(*media_links.c["digest", "holder_id"]).filter_by(session_id=_source)).subquery()
    content = sa.cast(messages.c.content, sa.Text)
    named = sa.select(sa.func.array_to_string(sa.func.regexp_matches(content, DIGEST, "g"), ""))
    named = named.where(*_is_kept, content.contains("sha256:"))
    distinct = sa.select(held).ext(distinct_on(held.c.digest)).subquery()
    return _copy(media_links, distinct, {}, distinct.c.digest.in_(named))


def _statement() -> Query[Id]:
    turns = _turns().returning(invocations).cte("turns")
    copies = [_messages(), _endings(turns), _guests(turns), _summaries(), _media_links()]
    is_as_read = sa.select(sessions.c.id).filter_by(id=_source, epoch=number("epoch"))
    is_as_read = is_as_read.with_for_update(read=True, key_share=True)  # which holds up only an erasure
    return Query(is_as_read.add_cte(*(copy.cte(f"new_{copy.table.name}") for copy in copies)), Id)


_COPY = _statement()


def copy_history(db: Database, source: Session, fork: Session) -> None:
    """Inside the transaction that has made the fork. The source's turns go on meanwhile."""
    then = {"now": fork.created_at, "no_progress": dumps(Progress(since=fork.created_at))}
    if not db.all(_COPY, id=source.id, epoch=source.epoch, fork_id=fork.id, cut=fork.sequence, **then):
        raise Conflict
