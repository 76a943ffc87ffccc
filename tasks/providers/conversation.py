"""A conversation as a model is to see it, in terms that belong to no provider."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec import Raw, Struct

from models.codec import Json, encode
from models.domain.blocks import Medium, ReplyBlock, Text
from models.domain.sessions import Role


class Attachment(Struct, frozen=True):
    """An image or a PDF. One that is stored has a digest, and gets its data only for a call."""

    media_type: str
    size: int
    title: str | None = None
    digest: str | None = None
    data: str = ""  # base64

    @classmethod
    def stored(cls, medium: Medium) -> "Attachment":
        return cls(medium.media_type, medium.bytes, medium.title, medium.digest)

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"

    @property
    def file_name(self) -> str:
        """Of a document. Some providers tell its type by the ending."""
        name = self.title or "document"
        return name if name.lower().endswith(".pdf") else f"{name}.pdf"

    @property
    def note(self) -> Text:
        """What stands in its place when it cannot be sent."""
        return Text(f"[{'An image' if self.is_image else 'A document'} ({self.media_type[:100]}) is not shown.]")


class Answer(Struct, frozen=True):
    """A tool's result."""

    call_id: str
    tool_name: str
    position: int  # of its call in the reply
    content: str | list[Text | Attachment]
    is_error: bool

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if isinstance(part, Text))

    @property
    def attachments(self) -> list[Attachment]:
        return [] if isinstance(self.content, str) else [part for part in self.content if isinstance(part, Attachment)]


Item = ReplyBlock | Attachment | Answer


@dataclass(slots=True)
class Entry:
    """One speaker's consecutive messages; for the user, one message."""

    role: Role
    items: list[Item]
    sequence: int  # of its first message; 0 for a summary
    tokens: int = 0  # an estimate
    encoded: tuple[str, list[Raw]] | None = None

    @property
    def answers(self) -> list[Answer]:
        return [item for item in self.items if isinstance(item, Answer)]

    def attachments(self) -> Iterator[Attachment]:
        for item in self.items:
            if isinstance(item, Attachment):
                yield item
            elif isinstance(item, Answer):
                yield from item.attachments

    def on_wire(self, dialect: str, render: Callable[["Entry"], list[Json]]) -> list[Raw]:
        """Encoded once, for as long as the Session stays with one provider."""
        if not self.encoded or self.encoded[0] != dialect:
            self.encoded = dialect, [Raw(encode(message)) for message in render(self)]
        return self.encoded[1]
