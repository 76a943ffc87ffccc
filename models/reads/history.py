"""Walking through a Session's messages, in either direction, a page at a time."""

from collections.abc import Iterator
from functools import cache
from typing import Any, Literal

import sqlalchemy as sa

from models.domain.blocks import ToolResult, ToolUse
from models.domain.sessions import Message, Session
from models.reads.page_bytes import PAGE_BYTES
from models.storage.database import Database
from models.storage.queries import Count, Prepared, Query, number, text
from models.storage.tables import messages

MOST_A_PAGE = 1000

Which = Literal["all", "current", "user", "assistant", "tool_calls"]

_row, _following = messages.c, messages.alias("following").c
_is_followed_by_words = sa.exists().where(
    _following.session_id == _row.session_id, _following.sequence == _row.sequence + 1, _following.role != "tool"
)
_CONDITIONS: dict[Which, Any] = {
    "all": sa.true(),
    "current": _row.replaced_at.is_(None),
    "user": _row.role == "user",
    "assistant": _row.role == "assistant",
    "tool_calls": (_row.role == "tool") | ~_is_followed_by_words,  # all that may hold a call or a result
}


def page_query(
    session_id: Any, after: Any, through: Any, most: Any, which: Which = "all", *, backwards: bool = False
) -> sa.Select[Any]:
    """Measures one message at a time, so that Postgres unpacks none beyond the page."""

    def between(start: Any, end: Any) -> tuple[Any, ...]:
        place = _row.sequence
        is_within = (place < start) & (place >= end) if backwards else (place > start) & (place <= end)
        return _row.session_id == session_id, is_within, _CONDITIONS[which]

    order, zero = _row.sequence.desc() if backwards else _row.sequence, sa.literal_column("0", sa.Integer)
    so_far = sa.select(after.label("sequence"), zero.label("bytes"), zero.label("count")).cte("so_far", recursive=True)
    size = sa.func.octet_length(sa.cast(_row.content, sa.Text)).label("size")
    nearest = sa.select(_row.sequence, size).where(*between(so_far.c.sequence, through)).order_by(order)
    one = nearest.limit(sa.literal_column("1")).correlate(so_far).lateral("one")
    step = sa.select(one.c.sequence, so_far.c.bytes + one.c.size, so_far.c["count"] + 1).join_from(
        so_far, one, sa.true()
    )
    measured = so_far.union_all(step.where(so_far.c["count"] < most, so_far.c.bytes < PAGE_BYTES))
    last = sa.select((sa.func.min if backwards else sa.func.max)(measured.c.sequence)).scalar_subquery()
    return sa.select(messages).where(*between(after, last)).order_by(order)


@cache
def _page(which: Which, backwards: bool) -> Prepared[Message]:
    bounds = text("id"), number("after"), number("through"), number("most")
    return Prepared(page_query(*bounds, which, backwards=backwards), Message)


def page(
    db: Database, session: Session, after: int, through: int, which: Which = "all", most: int = MOST_A_PAGE
) -> list[Message]:
    """From beside one sequence towards another, which may be the smaller. It ends early at about PAGE_BYTES."""
    return db.all(_page(which, through < after), id=session.id, after=after, through=through, most=most)


def walk(db: Database, session: Session, after: int, through: int, which: Which = "all") -> Iterator[Message]:
    while after != through and (found := page(db, session, after, through, which)):
        yield from found
        after = found[-1].sequence


def last_before(db: Database, session: Session, sequence: int, which: Which) -> Message | None:
    return next(iter(page(db, session, sequence, 0, which, most=1)), None)


def seam(db: Database, session: Session, through: int) -> int:
    """The last point, up to this one, at which no tool call is open."""
    if not (reply := last_before(db, session, through + 1, "assistant")):
        return through
    calls = {block.id for block in reply.content if isinstance(block, ToolUse)}
    for message in walk(db, session, reply.sequence, through, "tool_calls") if calls else ():
        calls -= {block.tool_use_id for block in message.content if isinstance(block, ToolResult)}
    return reply.sequence - 1 if calls else through


def count_turns(db: Database, session: Session, first: int, last: int, which: Which = "all") -> int:
    """That have messages from one sequence to another."""
    turns = sa.select(sa.func.count(_row.invocation_id.distinct()).label("count"))
    within = turns.where(_row.session_id == session.id, _row.sequence.between(first, last), _CONDITIONS[which])
    return db.all(Query(within, Count))[0].count
