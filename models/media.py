"""Images and PDFs in a turn's input. A message holds their description; their bytes have a table of their own."""

import binascii
import hashlib
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from PIL import GifImagePlugin, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
from sqlalchemy.dialects.postgresql import insert

from models import db
from models.codec import Json
from models.errors import invalid
from models.tables import media

MIB = 1 << 20
MAX_BLOCKS, MAX_TOTAL_BYTES, MAX_SIDE_PIXELS = 8, 16 * MIB, 8000
MAX_BYTES = {"image": 5 * MIB, "document": 16 * MIB}
# Each reads only the header, and only of its own format.
HEADER_READERS: dict[str, Any] = {
    "image/gif": GifImagePlugin.GifImageFile,
    "image/jpeg": JpegImagePlugin.JpegImageFile,
    "image/png": PngImagePlugin.PngImageFile,
    "image/webp": WebPImagePlugin.WebPImageFile,
}


class Part(Struct):
    data: str


_PART = db.Prepared(
    sa.select(media.c.data).filter_by(
        session_id=db.text("session_id"), digest=db.text("digest"), part=db.number("part")
    ),
    Part,
)


def separate(blocks: list[Json]) -> tuple[list[Json], dict[str, str]]:
    """Returns the blocks as they are stored, and the base64 of each medium by its digest."""
    if sum(block["type"] != "text" for block in blocks) > MAX_BLOCKS:
        raise invalid("/input", f"holds more than {MAX_BLOCKS} images and documents")
    stored, data = [], {}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            stored.append({"type": "text", "text": block["text"]})
        else:
            stored.append(_describe(block, f"/input/{index}/source"))
            data[stored[-1]["digest"]] = block["source"]["data"]
    if sum(block.get("bytes", 0) for block in stored) > MAX_TOTAL_BYTES:
        raise invalid("/input", "holds more than 16 MiB of images and documents")
    return stored, data


def _describe(block: Json, path: str) -> Json:
    kind, media_type = block["type"], block["source"]["media_type"]
    content, digest = _decode(block["source"]["data"], f"{path}/data")
    size = content.tell()
    if size > MAX_BYTES[kind]:
        raise invalid(f"{path}/data", f"is larger than {MAX_BYTES[kind] // MIB} MiB")
    content.seek(0)
    try:
        if kind == "image":
            sides = HEADER_READERS[media_type](content).size
        else:
            sides = (0, 0)
            content.read(1024).index(b"%PDF-")
    except Exception:  # Pillow reports a damaged header in many ways
        raise invalid(f"{path}/data", f"is not {media_type}") from None
    if max(sides) > MAX_SIDE_PIXELS:
        raise invalid(f"{path}/data", f"is more than {MAX_SIDE_PIXELS} pixels wide or high")
    title = {"title": block["title"]} if "title" in block else {}
    return {"type": kind, "media_type": media_type, "bytes": size, "digest": f"sha256:{digest}", **title}


def _decode(text: str, path: str) -> tuple[io.BytesIO, str]:
    content, digest = io.BytesIO(), hashlib.sha256()
    try:
        if text.find("=", 0, -2) != -1:
            raise ValueError
        for start in range(0, len(text), MIB):
            chunk = binascii.a2b_base64(text[start : start + MIB], strict_mode=True)
            content.write(chunk)
            digest.update(chunk)
            time.sleep(0.001 if start else 0)  # lets the process's streams run between megabytes
    except ValueError:
        raise invalid(path, "must be standard padded base64, with no whitespace or data: prefix") from None
    return content, digest.hexdigest()


@contextmanager
def stored_with_commit(session_id: str, data: dict[str, str]) -> Iterator[None]:
    """Wraps an admission's commit. A megabyte a statement, since quoting one large value would stall every stream."""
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
