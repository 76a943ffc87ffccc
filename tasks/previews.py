"""Publishes a model's words as they arrive."""

from models.feed import position
from models.records import Session, Turn
from tasks.bus import sender
from tasks.providers.prompt import OnText
from tasks.signals import Preview


def previewer(session: Session, turn: Turn, retry: int) -> OnText:
    call = session.id, turn.id, position(session).steps, retry, turn.attempt, turn.progress.iteration + 1
    offset, send = 0, sender().preview

    def on_text(content_index: int, text: str, is_thinking: bool) -> None:
        nonlocal offset
        if text:
            send(Preview(*call, content_index, is_thinking, offset, text))
            offset += len(text)

    if retry:  # listeners must drop the last try's words even if this one has none
        send(Preview(*call, 0, False, 0, ""))
    return on_text
