"""Publishes a model's words as they arrive."""

from models.feed import position
from tasks import metrics
from tasks.bus import sender
from tasks.checkpoints import Checkpoints
from tasks.providers.prompt import OnText
from tasks.signals import Preview


def previewer(run: Checkpoints, retry: int) -> OnText:
    session, turn = run.state.session, run.turn
    call = session.id, turn.id, position(session).steps, retry, turn.attempt, turn.progress.iteration + 1
    offset, send = 0, sender().preview

    def on_text(content_index: int, text: str, is_thinking: bool) -> None:
        nonlocal offset
        if not text:
            return
        if not offset and not turn.progress.iteration:
            metrics.first_delta.observe((run.now() - turn.created_at).total_seconds(), turn.provider)
        send(Preview(*call, content_index, is_thinking, offset, text))
        offset += len(text)

    if retry:  # listeners must drop the last try's words even if this one has none
        send(Preview(*call, 0, False, 0, ""))
    return on_text
