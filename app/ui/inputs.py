"""A browser's message as a turn's input."""

import re

from app.ui import media_links
from app.ui.asks import Attachment, NewMessage
from models.admission.inputs import MAX_BLOCKS
from models.codec import Json
from models.domain.media_headers import MIB, PDF, type_of
from models.domain.sessions import Session
from models.errors import invalid
from models.storage import media
from models.storage.database import Database

MAX_TEXT_CHARACTERS = MIB // 4
NEVER_FETCHED = "has a file that is not a base64 data URL. URLs are never fetched"


def blocks_of(db: Database, session: Session | None, message: NewMessage) -> list[Json]:
    if sum(len(part) for part in message.parts if isinstance(part, str)) > MAX_TEXT_CHARACTERS:
        raise invalid("/messages", f"ends with a message of more than {MAX_TEXT_CHARACTERS:,} characters")
    if sum(isinstance(part, Attachment) for part in message.parts) > MAX_BLOCKS:
        raise invalid("/messages", f"ends with a message of more than {MAX_BLOCKS} files")
    return [
        {"type": "text", "text": part} if isinstance(part, str) else _file(db, session, part)
        for part in message.parts
        if part
    ]


def _file(db: Database, session: Session | None, file: Attachment) -> Json:
    if given := re.match(r"data:([^;,]{0,100})[^,]{0,300};base64,", file.url, re.IGNORECASE):
        media_type, data = given[1].lower(), file.url[given.end() :]
    elif session and (digest := media_links.digest_in(file.url)):  # an edit keeps its files
        media_type = type_of(data := media.load(db, session.id, digest))
    else:
        raise invalid("/messages", NEVER_FETCHED)
    source = {"source": {"media_type": media_type, "data": data}}
    if media_type != PDF:
        return {"type": "image", **source}
    return {"type": "document", **source, **({"title": file.title[:255]} if file.title else {})}
