"""What processes tell each other over Redis. All of it may be lost."""

from typing import Literal, NamedTuple

from msgspec import Raw, Struct, structs

from models.domain import views
from models.domain.host_calls import Offer
from models.domain.sessions import Position, Transition

PreviewKind = Literal["text", "thinking", "tool_call"]
Wish = Literal["join", "replay", "leave"]


class TryId(NamedTuple):
    """One try of one model call. A later one compares greater."""

    steps: int  # of the Session when the try began
    retry: int


class BlockHead(Struct, array_like=True, frozen=True):
    """A block of a message that the model is still writing."""

    index: int
    kind: PreviewKind
    call_id: str = ""  # of a tool call, as the stored message will have it
    tool_name: str = ""


class Preview(Struct, array_like=True, tag=True, kw_only=True):
    """The next piece of a block. One with no block only says that a new try has begun."""

    session_id: str
    invocation_id: str
    attempt: int
    iteration: int
    sequence: int  # of the last message stored; the next outdates it, as does the end of the attempt
    try_id: TryId
    offset: int  # the length of the try's earlier previews, so that a gap shows
    block: BlockHead | None = None
    text: str = ""
    begins: bool = False
    ends: bool = False

    @property
    def next_offset(self) -> int:
        return self.offset + len(self.text) + self.begins + self.ends

    def beyond(self, offset: int) -> "Preview":
        """The part of it from an offset within it."""
        text = self.text[offset - self.offset - self.begins :]
        return structs.replace(self, offset=offset, text=text, begins=False)

    def continues(self, last: "Preview") -> bool:
        """Whether this is the very next piece of the same block."""
        return self.offset == last.next_offset and self.block == last.block and self.try_id == last.try_id


class Update(Struct, array_like=True):
    """The public form of one commit."""

    after: Position
    to: Position
    turns: list[views.Invocation]
    messages: list[views.Message]
    transitions: list[Transition]


class Notice(Struct, array_like=True, tag=True):
    """A Session has moved on. Without the Update, which is left out when large or uncertain, read Postgres."""

    session_id: str
    steps: int
    update: Raw = Raw(b"null")
    is_aside: bool = False  # only turns that are in line have moved, so the head's previews still hold


class Offered(Struct, array_like=True, tag=True):
    """A host call can be claimed."""

    offer: Offer

    @property
    def session_id(self) -> str:
        return self.offer.session_id


class Watch(Struct, array_like=True, tag=True):
    """From an API process to the workers. One that joins is sent the message so far; `replay` asks for it again."""

    process: str
    session_id: str
    wish: Wish


class Handover(Struct, array_like=True, tag=True):
    """From the process that has queued a turn to the workers, so that the one which runs it need not read it."""

    invocation_id: str
    start: Raw


class Arrived(Struct, array_like=True, tag=True):
    """A worker has begun to listen, and so knows of no earlier Watch."""


Signal = Preview | Notice | Offered | Arrived
ERASED = 2**62  # the steps of a Session that is gone
