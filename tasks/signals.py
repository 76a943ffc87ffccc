"""What processes tell each other over Redis. All of it may be lost."""

from msgspec import Raw, Struct

from models import views
from models.feed import Position
from models.records import Transition


class Preview(Struct, array_like=True, tag=True):
    """Part of a message that the model is still writing."""

    session_id: str
    invocation_id: str
    steps: int  # of the Session when the model call began; any later commit outdates the preview
    retry: int
    attempt: int
    iteration: int
    content_index: int
    is_thinking: bool
    offset: int  # characters previewed before this, so that a gap shows
    text: str

    @property
    def call(self) -> tuple[int, int]:
        return self.steps, self.retry

    def continues(self, last: "Preview") -> bool:
        """Whether this is the very next text of the same block."""
        same_block = self.content_index == last.content_index and self.is_thinking == last.is_thinking
        return same_block and self.call == last.call and self.offset == last.offset + len(last.text)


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


ERASED = 2**62  # the steps of a Session that is gone
