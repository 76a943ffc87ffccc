"""Publishes a model's words as they arrive."""

from models.feed import position
from tasks import metrics
from tasks.bus import sender
from tasks.checkpoints import Checkpoints
from tasks.providers.draft import Part, Step, Watcher
from tasks.signals import Preview


class Previewer:
    def __init__(self, run: Checkpoints) -> None:
        self._run, self._steps, self._retry, self._offset = run, -1, 0, 0

    def next_try(self) -> Watcher:
        steps = position(self._run.state.session).steps
        self._steps, self._retry, self._offset = steps, self._retry + 1 if steps == self._steps else 0, 0
        if self._retry:  # listeners must drop the last try's words even if this one has none
            self._send(0, False, "")
        return self._watch

    def _watch(self, step: Step, part: Part, text: str) -> None:
        if step != "add" or part.kind not in ("text", "thinking"):
            return
        turn = self._run.turn
        if not self._offset and not turn.progress.iteration:
            metrics.first_delta.observe((self._run.now() - turn.created_at).total_seconds(), turn.provider)
        self._send(part.index, part.kind == "thinking", text)

    def _send(self, content_index: int, is_thinking: bool, text: str) -> None:
        turn = self._run.turn
        preview = Preview(
            session_id=turn.session_id,
            invocation_id=turn.id,
            steps=self._steps,
            retry=self._retry,
            attempt=turn.attempt,
            iteration=turn.progress.iteration + 1,
            content_index=content_index,
            is_thinking=is_thinking,
            offset=self._offset,
            text=text,
        )
        self._offset += len(text)
        sender().preview(preview)
