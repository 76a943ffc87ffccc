"""A Session's history as the model should see it, kept between turns so that each message is read and encoded once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from cachetools import TTLCache
from msgspec import Raw

from models import feed, history, media, tool_calls
from models.catalog import Model
from models.codec import Json, encode
from models.records import Message, Role, Session, Turn

BYTES_A_TOKEN, TOKENS_A_MEDIUM = 4, 1600
MAX_MEDIA_BYTES = 20 << 20  # as base64, within the 32 MB that Anthropic takes in one request
LOST_RESULT = "The result of this call is no longer available."


@dataclass(slots=True)
class Entry:
    """One speaker's consecutive messages; for the user, one message."""

    role: Role
    blocks: list[Json]
    sequence: int
    encoded: tuple[str, list[Raw]] | None = None

    def on_wire(self, dialect: str, render: Callable[["Entry"], list[Json]]) -> list[Raw]:
        if not self.encoded or self.encoded[0] != dialect:
            self.encoded = dialect, [Raw(encode(item)) for item in render(self)]
        return self.encoded[1]


@dataclass
class Context:
    epoch: int = -1
    through: int = 0
    entries: list[Entry] = field(default_factory=list)
    size: int = 0
    media_at: list[int] = field(default_factory=list)
    unanswered: dict[str, tuple[int, str]] = field(default_factory=dict)  # each open call's place and tool

    @property
    def tokens(self) -> int:
        return self.size // BYTES_A_TOKEN + TOKENS_A_MEDIUM * len(self.media_at)

    def catch_up(self, session: Session, turn: Turn, at_hand: list[Message]) -> None:
        if self.epoch != session.epoch:
            vars(self).update(vars(Context(session.epoch)))
            if summary := history.summary(session):
                self.through = summary.through_sequence
                self._add("user", summary.content, 0)
        self.extend(at_hand, turn.id)
        if self.through < session.sequence:
            self.extend(feed.messages_between(session, self.through, session.sequence), turn.id)

    def extend(self, messages: list[Message], turn_id: str) -> None:
        """Takes those that follow directly."""
        for message in messages:
            if message.sequence == self.through + 1:
                self.through += 1
                if not message.omitted:
                    self._add_message(message, turn_id)

    def _add_message(self, message: Message, turn_id: str) -> None:
        blocks = [block for block in message.content if "_passing" not in block or message.invocation_id == turn_id]
        self._add(message.role, [block for block in blocks if block["type"] != "_reminder"], message.sequence)
        reminders = [{"type": "text", "text": block["text"]} for block in blocks if block["type"] == "_reminder"]
        self._add("user", reminders, message.sequence)

    def _add(self, role: Role, blocks: list[Json], sequence: int) -> None:
        if not blocks:
            return
        if role == "tool":
            blocks = [block | {"_call": self.unanswered.pop(block["tool_use_id"])} for block in blocks]
        elif self.unanswered:  # their results were left out, after a provider refused them
            self._add(
                "tool", [tool_calls.result(call, LOST_RESULT, is_error=True) for call in self.unanswered], sequence
            )
        self.unanswered |= {b["id"]: (index, b["name"]) for index, b in enumerate(blocks) if b["type"] == "tool_use"}
        self.size += len(encode(blocks))
        if role != "user" and self.entries and self.entries[-1].role == role:
            last = self.entries.pop()
            blocks, sequence = last.blocks + blocks, last.sequence
        if role == "tool":  # in the order of the calls, which is how some providers match them
            blocks.sort(key=lambda block: block["_call"])
        if role == "user" and any("digest" in block for block in blocks):
            self.media_at.append(len(self.entries))
        self.entries.append(Entry(role, blocks, sequence))

    def for_model(self, session_id: str, model: Model) -> list[Entry]:
        """With media: the newest that fit one request, of the types that this model takes. A note stands for others."""
        if not self.media_at:
            return self.entries
        entries, room, wanted = list(self.entries), MAX_MEDIA_BYTES, set()
        for block in (block for index in reversed(self.media_at) for block in entries[index].blocks):
            if block.get("media_type") in model.media_types and (room := room - block["bytes"]) >= 0:
                wanted.add(block["digest"])
        data = {digest: media.load(session_id, digest) for digest in wanted}
        for index in self.media_at:
            blocks = [_with_data(block, data) for block in entries[index].blocks]
            entries[index] = Entry("user", blocks, entries[index].sequence)
        return entries


def _with_data(block: Json, data: dict[str, str]) -> Json:
    if "digest" not in block:
        return block
    if block["digest"] in data:
        return block | {"data": data[block["digest"]]}
    return {"type": "text", "text": f"[An earlier {block['type']} ({block['media_type']}) is not shown.]"}


def _weight(context: Context) -> int:
    return 2000 + 3 * context.size + 600 * len(context.entries)


_recent: TTLCache[str, Context] = TTLCache(128 << 20, ttl=600, getsizeof=_weight)


@contextmanager
def borrowed(session: Session) -> Iterator[Context]:
    """Out of the cache while in use, so that a worker that has lost its turn cannot disturb its successor's."""
    context = _recent.pop(session.id, None) or Context()
    yield context
    if session.sequence > 1 and _weight(context) <= _recent.maxsize:  # many Sessions never have a second segment
        _recent[session.id] = context
