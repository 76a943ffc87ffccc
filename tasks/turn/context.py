"""A Session's history as the model should see it, kept between turns so that each message is read and encoded once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from cachetools import TTLCache
from msgspec import structs

from models.codec import encode
from models.domain.blocks import Block, Medium, Reminder, Text, ToolResult, ToolUse, Written
from models.domain.ledger import BYTES_A_TOKEN, TOKENS_A_MEDIUM
from models.domain.pacing import breathe
from models.domain.sessions import Message, Role, Session, Summary
from models.domain.turns import Turn
from models.reads import feed
from models.storage.store import Store
from tasks.providers.conversation import Answer, Attachment, Entry, Item
from tasks.turn import results

KEPT_BYTES, KEPT_SECONDS = 128 << 20, 600
LEFT_OUT = "This call was made and answered {}. Its result is not shown, because the model's provider refused it."
OPENING = Text("(The conversation begins.)")  # most providers want the user to speak first
MAX_HISTORY_BYTES = 64 << 20  # twice what any provider takes


class OpenCall(NamedTuple):
    position: int
    tool_name: str


class Context:
    def __init__(self) -> None:
        self.reset(epoch=-1)

    def reset(self, epoch: int) -> None:
        self.epoch = epoch
        self.through = 0  # the sequence of the last message taken
        self.summary_through = 0
        self.entries: list[Entry] = []
        self.tokens = 0  # an estimate
        self.size = 0  # in bytes
        self.media_bytes = 0  # of the stored media that the entries refer to
        self.media_at: set[int] = set()  # the indexes of entries that have attachments
        self._open_calls: dict[str, OpenCall] = {}

    def resume(self, store: Store, session: Session, turn: Turn, at_hand: list[Message]) -> None:
        """Takes all that it can without reading the transcript."""
        if self.epoch != session.epoch:
            self.reset(session.epoch)
            self.begin_with(store.summary(session))
        self.extend(at_hand, turn.id)

    def begin_with(self, summary: Summary | None) -> None:
        if summary:
            self.through = self.summary_through = summary.through_sequence
            self._add("user", summary.content, 0)

    def catch_up(self, store: Store, session: Session, turn: Turn) -> None:
        while self.through < session.sequence:
            self.extend(feed.messages_between(store.db, session, self.through, session.sequence), turn.id)
            breathe()

    def extend(self, messages: list[Message], turn_id: str) -> None:
        """Takes those that follow directly."""
        for message in messages:
            if message.sequence != self.through + 1:
                continue
            self.through += 1
            if message.replaced_at:
                continue
            if message.omitted:
                self._add("tool", self._notes_for(message), message.sequence)
            else:
                self._add_message(message, turn_id)

    def _notes_for(self, omitted: Message) -> list[ToolResult]:
        """A call whose result was refused has still run, and the model must not run it again."""
        return [
            ToolResult(
                block.tool_use_id,
                LEFT_OUT.format("with an error" if block.is_error else "successfully"),
                block.is_error,
            )
            for block in omitted.content
            if isinstance(block, ToolResult) and block.tool_use_id in self._open_calls
        ]

    def _add_message(self, message: Message, turn_id: str) -> None:
        blocks = message.content
        if message.invocation_id != turn_id:
            blocks = [block for block in blocks if not (isinstance(block, Written) and block.for_this_turn_only)]
        if message.role == "user":
            return self._add("user", blocks, message.sequence)
        self._add(message.role, [block for block in blocks if not isinstance(block, Reminder)], message.sequence)
        self._add("user", [block for block in blocks if isinstance(block, Reminder)], message.sequence)

    def _add(self, role: Role, blocks: Sequence[Block], sequence: int) -> None:
        if not blocks:
            return
        if role != "user" and not self.entries:
            self._add("user", [OPENING], sequence)
        entry = Entry(role, [self._item(block, position) for position, block in enumerate(blocks)], sequence)
        size, attachments = len(encode(blocks)), list(entry.attachments())
        text_size = size - sum(len(attachment.data) for attachment in attachments)
        entry.tokens = text_size // BYTES_A_TOKEN + TOKENS_A_MEDIUM * len(attachments)
        self.size, self.tokens = self.size + size, self.tokens + entry.tokens
        if role != "user" and self.entries and self.entries[-1].role == role:
            last = self.entries.pop()
            entry = Entry(role, _joined(last.items, entry.items), last.sequence, last.tokens + entry.tokens)
        if role == "tool":  # in the order of the calls, which is how some providers match them
            entry.items = [*sorted(entry.answers, key=lambda answer: answer.position)]
        if attachments:
            self.media_at.add(len(self.entries))
            self.media_bytes += sum(attachment.size for attachment in attachments if attachment.digest)
        self.entries.append(entry)

    def _item(self, block: Block, position: int) -> Item:
        match block:
            case ToolUse():
                self._open_calls[block.id] = OpenCall(position, block.name)
            case ToolResult():
                call = self._open_calls.pop(block.tool_use_id)
                content = results.for_model(block)
                return Answer(block.tool_use_id, call.tool_name, call.position, content, block.is_error)
            case Reminder():
                return Text(block.text, for_this_turn_only=block.for_this_turn_only)
            case Medium():
                return Attachment.stored(block)
        return block


def _joined(earlier: list[Item], later: list[Item]) -> list[Item]:
    """Two messages of text, as when a person adds to the model's answer, must not run into each other."""
    if isinstance(earlier[-1], Text) and isinstance(first := later[0], Text) and not first.natives:
        return [*earlier, structs.replace(first, text="\n\n" + first.text), *later[1:]]
    return earlier + later


def _weight(context: Context) -> int:
    return 2000 + 3 * context.size + 600 * len(context.entries)


class Contexts:
    """Those of the Sessions that this worker has lately run."""

    def __init__(self) -> None:
        self._recent: TTLCache[str, Context] = TTLCache(KEPT_BYTES, KEPT_SECONDS, getsizeof=_weight)

    def forget(self, session_id: str) -> None:
        self._recent.pop(session_id, None)

    @contextmanager
    def borrowed(self, session: Session, is_turn_live: Callable[[], bool]) -> Iterator[Context]:
        """Out of the cache while in use, so that a worker that has lost its turn cannot disturb its successor's."""
        context = self._recent.pop(session.id, None) or Context()
        yield context
        may_go_on = session.sequence > 1 or is_turn_live()  # many Sessions never have a second segment
        if may_go_on and _weight(context) <= KEPT_BYTES:
            self._recent[session.id] = context
