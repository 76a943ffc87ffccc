"""The bytes of images and PDFs, in pieces. A message holds only their description."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects.postgresql import insert

from models.domain.media_headers import MIB
from models.storage.database import Database
from models.storage.queries import Prepared, number, text
from models.storage.tables import media


class Part(Struct):
    data: str


_PART = Prepared(
    sa.select(media.c.data).filter_by(session_id=text("session_id"), digest=text("digest"), part=number("part")),
    Part,
)


@contextmanager
def stored_with_commit(db: Database, session_id: str, data: dict[str, str]) -> Iterator[None]:
    """Wraps a commit. A megabyte a statement, since quoting one large value would stall every stream."""
    with db.transaction() if data else nullcontext():
        yield
        for digest, whole in data.items():
            for part, start in enumerate(range(0, len(whole), MIB)):
                row = {"session_id": session_id, "digest": digest, "part": part, "data": whole[start : start + MIB]}
                db.execute(insert(media).values(row).on_conflict_do_nothing())


def load(db: Database, session_id: str, digest: str) -> str:
    """As base64, which is how every provider takes it."""
    parts: list[str] = []
    while not parts or len(parts[-1]) == MIB:
        found = db.first(_PART, session_id=session_id, digest=digest, part=len(parts))
        parts.append(found.data if found else "")
    return "".join(parts)
