"""All that is read of a browser's request. The rest of the history that it sends is never trusted."""

from typing import Any, Literal

from msgspec import Struct

from models.domain.blocks import ToolResult
from models.domain.turns import Decision
from models.errors import invalid

MAX_ID_CHARACTERS = 200
RECENT_MESSAGES = 300  # enough to reach the head's calls, behind a full queue or a reply's results


class Attachment(Struct):
    url: str  # a data URL, or one of our links to this chat's media
    title: str | None = None


class NewMessage(Struct):
    id: str
    parts: list[str | Attachment]
    intent: Literal["send", "edit", "regenerate"] = "send"

    def __post_init__(self) -> None:
        if not (isinstance(self.id, str) and 0 < len(self.id) <= MAX_ID_CHARACTERS and self.id.isprintable()):
            raise invalid("/messages", f"must end with a message whose `id` has 1 to {MAX_ID_CHARACTERS} characters")


class Ask(Struct):
    chat_id: str
    message: NewMessage | None = None
    results: dict[str, ToolResult] = {}  # by call, whether or not it is still open
    decisions: dict[str, Decision] = {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text_or_none(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None
