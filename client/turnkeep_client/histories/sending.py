"""Sends a history, in as many requests as it takes."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Unpack

from turnkeep_client import params
from turnkeep_client.errors import InvalidRequest
from turnkeep_client.histories.parts import LOST_MEDIUM
from turnkeep_client.histories.reading import History, Loss, Step
from turnkeep_client.operations.invocations import DEFAULT_AGENT
from turnkeep_client.operations.sessions import SessionOperations
from turnkeep_client.transport import given, log, to_json

MAX_MESSAGES, MAX_WEIGHT = 1000, 4 << 20
BYTES_A_VALUE = 8  # the server limits a body's values as well as its bytes


@dataclass(frozen=True)
class Imported:
    session_id: str
    count: int
    """Of the messages that the Session was given."""
    last_invocation_id: str | None
    """Holds the last exchange alone, so that it can be regenerated or edited."""
    instructions: str | None
    """The text of the system messages. A Session keeps none: each turn brings its own."""
    losses: list[Loss]
    """All that could not be kept as it was."""


class Importing(SessionOperations):
    async def import_messages(
        self,
        messages: Iterable[Any],
        *,
        session_id: str | None = None,
        idempotency_key: str | None = None,
        **naming: Unpack[params.NewSession],
    ) -> Imported:
        """Adds a stored conversation to a Session, or to a new one. The same call again adds only what is missing."""
        history, count, last_turn = History(messages), 0, None
        key = idempotency_key or hashlib.sha256(to_json([step.messages for step in history.steps])).hexdigest()
        session_id = session_id or (await self.create_session(**{"agent_key": DEFAULT_AGENT, **given(naming)})).id
        last_asked = max((at for at, step in enumerate(history.steps) if step.message["role"] == "user"), default=0)
        for number, batch in enumerate([*batches(history.steps[:last_asked]), *batches(history.steps[last_asked:])]):
            last_turn = await self._send_batch(session_id, batch, f"{key}/{number}", history.losses)
            count += sum(len(step.messages) for step in batch)
        losses = sorted(history.losses, key=lambda loss: loss.index)
        if losses:
            log.warning("The import into %s has %d losses. The first is of %s", session_id, len(losses), losses[0])
        return Imported(session_id, count, last_turn, "\n\n".join(history.instructions) or None, losses)

    async def _send_batch(self, session_id: str, batch: list[Step], key: str, losses: list[Loss]) -> str:
        """The server is the judge of media. One that it refuses is named, and the rest are sent again."""
        sent = [(step.index, message) for step in batch for message in step.messages]
        while True:
            try:
                added = await self.add_session_messages(session_id, [one for _, one in sent], idempotency_key=key)
                return added[0].invocation_id
            except InvalidRequest as refusal:
                path = refusal.details.get("path", "")
                if not (place := re.fullmatch(r"/messages/(\d+)/content/(\d+)/source/data", path)):
                    raise
                index, message = sent[int(place[1])]
                message["content"][int(place[2])] = LOST_MEDIUM
                losses.append(Loss(index, "an attachment that" + refusal.message.removeprefix(path).rstrip(".")))


def batches(steps: list[Step]) -> Iterator[list[Step]]:
    batch: list[Step] = []
    count = weight = 0
    for step in steps:
        encoded = to_json(step.messages)
        own_weight = len(encoded) + BYTES_A_VALUE * sum(map(encoded.count, (b",", b"[", b"{")))
        if batch and (count + len(step.messages) > MAX_MESSAGES or weight + own_weight > MAX_WEIGHT):
            yield batch
            batch, count, weight = [], 0, 0
        batch.append(step)
        count, weight = count + len(step.messages), weight + own_weight
    if batch:
        yield batch
