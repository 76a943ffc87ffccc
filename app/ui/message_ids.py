"""A browser names its own messages. Each name is kept in the idempotency key of every turn that has answered it."""

import re

from models.codec import digest
from models.domain.sessions import Message
from models.domain.turns import Turn

_KEY = re.compile(r"ui:[0-9a-f]{32}:(\d{6}):(.*)", re.DOTALL)


def key_prefix(user_key: str, chat_id: str, message_id: str) -> str:
    return f"ui:{digest([user_key, chat_id, message_id])[:32]}:"


def key(prefix: str, version: int, message_id: str) -> str:
    """Each edit or regeneration is a new version."""
    return f"{prefix}{version:06}:{message_id}"


def version(turn: Turn) -> int:
    return int(found[1]) if (found := _KEY.fullmatch(turn.idempotency_key)) else 0


def of_input(turn: Turn) -> str | None:
    return found[2] if (found := _KEY.fullmatch(turn.idempotency_key)) else None


def of_stored(message: Message) -> str:
    """For a message that came from the backend."""
    return f"message-{message.sequence}"


def sequence_in(message_id: str) -> int | None:
    return int(found[1]) if (found := re.fullmatch(r"message-([1-9][0-9]{0,8})", message_id)) else None
