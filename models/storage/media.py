"""The bytes of images and PDFs, in pieces. A message holds only their description."""

from collections.abc import Iterator
from itertools import count

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects.postgresql import insert

from models.domain.media_headers import MIB
from models.errors import not_found
from models.storage.database import Database
from models.storage.queries import Prepared, number, text
from models.storage.tables import media, media_links, sessions


class Part(Struct):
    data: str
    has_more: bool


_holder = sa.select(media_links.c.holder_id).filter_by(session_id=text("session_id"), digest=text("digest"))
_next = media.alias("next").c
_has_more = sa.exists().where(
    _next.session_id == media.c.session_id, _next.digest == media.c.digest, _next.part == media.c.part + 1
)
_PART = Prepared(
    sa.select(media.c.data, _has_more.label("has_more"))
    .where(media.c.session_id.in_([text("session_id"), _holder.scalar_subquery()]))
    .filter_by(digest=text("digest"), part=number("part"))
    .limit(1),
    Part,
)


def store(db: Database, session_id: str, data: dict[str, str]) -> None:
    """A megabyte a statement, since quoting one large value would stall every stream."""
    for digest, whole in data.items():
        for part, start in enumerate(range(0, len(whole), MIB)):
            row = {"session_id": session_id, "digest": digest, "part": part, "data": whole[start : start + MIB]}
            db.execute(insert(media).values(row).on_conflict_do_nothing())


def pieces(db: Database, session_id: str, digest: str) -> Iterator[str]:
    """Each is whole base64."""
    for part in count():
        if not (found := db.first(_PART, session_id=session_id, digest=digest, part=part)):
            raise not_found("image or document")
        yield found.data
        if not found.has_more:
            return


def load(db: Database, session_id: str, digest: str) -> str:
    """As base64, which is how every provider takes it."""
    return "".join(pieces(db, session_id, digest))


def hand_on(db: Database, session_id: str) -> None:
    """Gives each medium that forks share with this Session to one of them. Only the rows' keys are rewritten."""
    link, own = media_links.c, media.alias("own").c
    forks = sa.select(sessions.c.id).where(
        sessions.c.id.in_(sa.select(link.session_id).filter_by(holder_id=session_id))
    )
    if not db.execute(forks.with_for_update(read=True, key_share=True)):  # waits for any that is being erased
        return
    shared = sa.select(link.digest, sa.func.min(link.session_id).label("id")).filter_by(holder_id=session_id)
    heir = shared.group_by(link.digest).cte("heir").c
    has_its_own = sa.exists().where(own.session_id == heir.id, own.digest == heir.digest)
    moved = media.update().values(session_id=heir.id)
    moved = moved.where(media.c.session_id == session_id, media.c.digest == heir.digest, ~has_its_own)
    unlinked = media_links.delete().where(link.session_id == heir.id, link.digest == heir.digest)
    relinked = media_links.update().values(holder_id=heir.id)
    relinked = relinked.where(link.holder_id == session_id, link.digest == heir.digest, link.session_id != heir.id)
    db.execute(relinked.add_cte(moved.cte("moved"), unlinked.cte("unlinked")))
