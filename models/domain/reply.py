"""What a model call gives, the same for every provider."""

from typing import Literal

from msgspec import Struct

from models.domain.blocks import ReplyBlock, ServerToolUse, Text, ToolUse
from models.domain.usage import Usage

Stop = Literal["done", "length", "paused"]


class Charge(Struct, frozen=True):
    """What a provider says that a call used, whatever became of its reply."""

    served_model: str
    usage: Usage
    searches: int = 0  # that have a fee


class Reply(Struct, frozen=True):
    content: list[ReplyBlock]
    stop: Stop
    charge: Charge
    searches: int = 0
    max_tokens: int | None = None  # the most that the call was allowed to write

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.content if isinstance(block, Text))

    @property
    def calls(self) -> list[ToolUse]:
        return [block for block in self.content if isinstance(block, ToolUse)]

    @property
    def is_empty(self) -> bool:
        return not any(isinstance(block, ToolUse | ServerToolUse) for block in self.content) and not self.text.strip()
