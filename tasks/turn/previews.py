"""Publishes a model's reply as it arrives."""

from tasks.bus.audiences import Audiences
from tasks.bus.signals import BlockHead, Preview, TryId
from tasks.providers.draft import Part, Step, Watcher
from tasks.telemetry import metrics
from tasks.turn.checkpoints import Checkpoints


class Previewer:
    def __init__(self, audiences: Audiences, run: Checkpoints) -> None:
        self._audiences, self._run = audiences, run
        self._try_id, self._offset, self._has_words = TryId(steps=-1, retry=0), 0, False
        self._sequence = -1

    def next_try(self) -> Watcher:
        position = self._run.session.position
        self._try_id = TryId(position.steps, self._try_id.retry + 1 if position.sequence == self._sequence else 0)
        self._sequence, self._offset, self._has_words = position.sequence, 0, False
        if self._try_id.retry:  # listeners must drop the last try's previews even if this one has none
            self._send(None)
        return self._watch

    def _watch(self, step: Step, part: Part, text: str) -> None:
        if part.kind == "other":
            return
        self._send(BlockHead(part.index, part.kind, part.call_id, part.tool_name), text, step)
        if text and part.kind != "tool_call" and not self._has_words:
            self._audiences.flush()  # or the first word would wait until all that came with it had been read
            self._has_words, turn = True, self._run.turn
            if not turn.progress.iteration:
                left = (turn.deadline_at - self._run.now()).total_seconds()  # so that time in line does not count
                metrics.first_delta.observe(turn.limits.total_timeout_seconds - left, turn.route.provider)

    def _send(self, block: BlockHead | None, text: str = "", step: Step = "add") -> None:
        turn = self._run.turn
        preview = Preview(
            session_id=turn.session_id,
            invocation_id=turn.id,
            attempt=turn.attempt,
            iteration=turn.progress.iteration + 1,
            sequence=self._sequence,
            try_id=self._try_id,
            offset=self._offset,
            block=block,
            text=text,
            begins=step == "begin",
            ends=step == "end",
        )
        self._offset = preview.next_offset
        self._audiences.publish(preview)
