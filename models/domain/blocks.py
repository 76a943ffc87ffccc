"""The blocks of a stored message. A type or member that is stored with a leading underscore reaches no read."""

from typing import Any, Literal, Self

from msgspec import Struct, field, structs

from models.codec import Json

ToolMode = Literal["host", "callback", "builtin", "mcp", "submit", "agent"]
WITH_OWN_MEMBER = ("anthropic", "openai", "xai", "google", "local")


class Tagged(Struct, tag_field="type", omit_defaults=True, frozen=True):
    """A member that has its default is not stored."""


class Written(Tagged, kw_only=True, frozen=True):
    """A block that a model may have written, with whatever its provider wants back beside it."""

    anthropic: Json | None = field(default=None, name="_anthropic")
    openai: Json | None = field(default=None, name="_openai")
    xai: Json | None = field(default=None, name="_xai")
    google: Json | None = field(default=None, name="_google")
    local: Json | None = field(default=None, name="_local")
    of_named_providers: dict[str, Json] = field(default={}, name="_providers")
    for_this_turn_only: bool = field(default=False, name="_passing")

    def native(self, provider: str) -> Json | None:
        """What this provider attached, for replay to it and to no other."""
        return getattr(self, provider) if provider in WITH_OWN_MEMBER else self.of_named_providers.get(provider)

    def with_native(self, provider: str, attached: Json | None) -> Self:
        if not attached:
            return self
        if provider in WITH_OWN_MEMBER:
            return structs.replace(self, **{provider: attached})
        return structs.replace(self, of_named_providers={provider: attached})

    @property
    def natives(self) -> list[Json]:
        return [attached for name in (*WITH_OWN_MEMBER, *self.of_named_providers) if (attached := self.native(name))]


class Text(Written, tag="text", frozen=True):
    text: str
    citations: list[Json] = []


class ToolUse(Written, tag="tool_use", frozen=True):
    id: str
    name: str
    input: Json
    unreadable_input: str | None = field(default=None, name="_unreadable")  # what was written, if it is no JSON object


class ServerToolUse(Written, tag="server_tool_use", frozen=True):
    """A tool that the provider ran itself."""

    id: str
    name: str
    input: Json


class Native(Written, tag="_native", frozen=True):
    """Reasoning or search results, which only the provider that made them can read."""

    thought: str | None = field(default=None, name="_thought")  # as previewed, where the provider's own form lacks it


class Reminder(Written, tag="_reminder", frozen=True):
    """Words of ours that the model reads as the user's."""

    text: str


class Medium(Tagged, frozen=True):
    """Describes bytes that the media table holds."""

    media_type: str
    bytes: int
    digest: str
    title: str | None = None


class Image(Medium, tag="image", frozen=True):
    pass


class Document(Medium, tag="document", frozen=True):
    pass


class ToolResult(Tagged, tag="tool_result", frozen=True):
    tool_use_id: str
    content: Any
    is_error: bool = False
    mode: ToolMode | None = field(default=None, name="_mode")  # who was to answer the call
    was_submitted: bool = field(default=False, name="_submitted")  # by the host, and not made up at an ending


InputBlock = Text | Image | Document
ReplyBlock = Text | ToolUse | ServerToolUse | Native
Block = Text | Image | Document | ToolUse | ServerToolUse | Native | Reminder | ToolResult
