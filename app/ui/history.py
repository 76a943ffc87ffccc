"""A chat as its page shows it: without replaced turns, and the newest part first if it is long."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct

from app.ui import media_links, message_ids
from app.ui.cues import Cue
from app.ui.narrator import Narrator
from models.codec import encode
from models.domain.blocks import Block, Medium, Text
from models.domain.pacing import breathe
from models.domain.sessions import Message, Session
from models.domain.tokens import Grant
from models.domain.turns import NO_MODEL, Turn
from models.errors import not_found
from models.reads import history, lists
from models.storage.database import Database

MAX_MESSAGES, MAX_BYTES = 1000, 8 << 20


class File(Struct):
    medium: Medium
    url: str


class Question(Struct):
    id: str
    parts: list[str | File]


class Answer(Struct):
    id: str
    turn: Turn
    cues: list[Cue]


class Recalled(Struct):
    entries: list[Question | Answer] = []
    older_through: int | None = None  # the last sequence of what is left out


class History:
    def __init__(self, db: Database, grant: Grant, session: Session) -> None:
        self._db, self._grant, self._session, self._base_url = db, grant, session, media_links.base_url()

    def through(self, sequence: int) -> Recalled:
        messages, older_through = self._newest(sequence)
        turns = self._turns({message.invocation_id for message in messages})
        groups = groupby(messages, lambda message: message.invocation_id)
        return Recalled([entry for id, its in groups for entry in self._entries(turns[id], list(its))], older_through)

    def in_line(self) -> Iterator[Question | Answer]:
        line = self._session.line or []
        for turn in map(self._turns(set(line)).__getitem__, line):
            yield self._question(message_ids.of_input(turn) or f"{turn.id}-input", turn.progress.queued_input or [])
            yield Answer(turn.id, turn, [])

    def _newest(self, through: int) -> tuple[list[Message], int | None]:
        """It ends where an exchange begins."""
        found: list[Message] = []
        size = 0
        for message in history.walk(self._db, self._session, through + 1, 1, "current"):
            is_full = len(found) >= MAX_MESSAGES or size >= MAX_BYTES
            if is_full and found[-1].role == "user" and self._begins_exchange(found[-1], message):
                return found[::-1], message.sequence
            found.append(message)
            size += len(encode(message.content))
        return found[::-1], None

    def _begins_exchange(self, message: Message, before: Message) -> bool:
        id = message.invocation_id
        return before.invocation_id != id or self._turns({id})[id].provider == NO_MODEL

    def _turns(self, ids: set[str]) -> dict[str, Turn]:
        turns: dict[str, Turn] = {}
        while missing := list(ids - turns.keys()):
            if not (page := lists.turns_by_id(self._db, missing)):
                raise not_found("chat")
            turns |= page
        return turns

    def _entries(self, turn: Turn, messages: list[Message]) -> Iterator[Question | Answer]:
        breathe()
        narrator = Narrator(self._grant, turn)
        if turn.provider != NO_MODEL:
            yield self._question(message_ids.of_input(turn) or message_ids.of_stored(messages[0]), messages[0].content)
            yield Answer(turn.id, turn, [*narrator.tell(turn, messages), *narrator.ask(), narrator.ending()])
            return
        for is_users, group in groupby(messages, lambda message: message.role == "user"):  # an import
            run = list(group)
            if is_users:
                yield from (self._question(message_ids.of_stored(one), one.content) for one in run)
            else:
                yield Answer(message_ids.of_stored(run[0]), turn, list(narrator.tell(turn, run)))

    def _question(self, id: str, content: Sequence[Block]) -> Question:
        parts: list[str | File] = []
        for block in content:
            if isinstance(block, Text):
                parts.append(block.text)
            elif isinstance(block, Medium):
                parts.append(File(block, media_links.link(self._base_url, self._session.id, block.digest)))
        return Question(id, parts)
