"""Images and PDFs. A message holds their description; their bytes have a table of their own."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import sqlalchemy as sa
from msgspec import Struct
from sqlalchemy.dialects.postgresql import insert

from models import db
from models.blocks import InputBlock, Medium, Text
from models.codec import Json
from models.errors import invalid
from models.media_headers import MIB, BadMedium, describe
from models.tables import media

MAX_BLOCKS, MAX_TOTAL_BYTES = 8, 16 * MIB


class Part(Struct):
    data: str


_PART = db.Prepared(
    sa.select(media.c.data).filter_by(
        session_id=db.text("session_id"), digest=db.text("digest"), part=db.number("part")
    ),
    Part,
)


def separate(given: str | list[Json]) -> tuple[list[InputBlock], dict[str, str]]:
    """Returns a turn's input as it is stored, and the base64 of each medium by its digest."""
    if isinstance(given, str):
        return [Text(given)], {}
    if sum(block["type"] != "text" for block in given) > MAX_BLOCKS:
        raise invalid("/input", f"holds more than {MAX_BLOCKS} images and documents")
    stored: list[InputBlock] = []
    data = {}
    for index, block in enumerate(given):
        if block["type"] == "text":
            stored.append(Text(block["text"]))
            continue
        source = block["source"]
        try:
            medium = describe(source["media_type"], source["data"], block.get("title"))
        except BadMedium as problem:
            raise invalid(f"/input/{index}/source/data", str(problem)) from None
        stored.append(medium)
        data[medium.digest] = source["data"]
    if sum(block.bytes for block in stored if isinstance(block, Medium)) > MAX_TOTAL_BYTES:
        raise invalid("/input", "holds more than 16 MiB of images and documents")
    return stored, data


@contextmanager
def stored_with_commit(session_id: str, data: dict[str, str]) -> Iterator[None]:
    """Wraps a commit. A megabyte a statement, since quoting one large value would stall every stream."""
    with db.transaction() if data else nullcontext():
        yield
        for digest, text in data.items():
            for part, start in enumerate(range(0, len(text), MIB)):
                row = {"session_id": session_id, "digest": digest, "part": part, "data": text[start : start + MIB]}
                db.execute(insert(media).values(row).on_conflict_do_nothing())


def load(session_id: str, digest: str) -> str:
    """As base64, which is how every provider takes it."""
    parts: list[str] = []
    while not parts or len(parts[-1]) == MIB:
        found = _PART.first(session_id=session_id, digest=digest, part=len(parts))
        parts.append(found.data if found else "")
    return "".join(parts)
