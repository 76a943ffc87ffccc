"""What every adapter writes and reads: a request, and events as plain JSON."""

import json
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import msgspec

from models.codec import Json, decode, encode, most_values
from models.domain.pacing import breathe

MAX_VALUES = 250_000  # in one event or one call's arguments: more than a model has tokens for
DONE: Json = {"type": "[DONE]"}  # stands for the line that ends a Chat Completions stream

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)] | None  # of tokens


@dataclass
class Request:
    path: str
    body: Json
    headers: dict[str, str] = field(default_factory=dict)

    @cached_property
    def encoded(self) -> bytes:
        return encode(self.body)

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.encoded)


class Shape(msgspec.Struct):
    """Part of an event. Servers leave members out or send null as they please, so most have defaults."""


def parse(text: str) -> Any:
    breathe()
    if len(text) > MAX_VALUES and most_values(text.encode(errors="replace")) > MAX_VALUES:
        raise ValueError("it holds too many values")
    try:
        with suppress(ValueError):
            return decode(text)
        # Models write half of a surrogate pair, which no UTF-8 text can hold, and bare line ends inside strings.
        spelled_out = json.dumps(json.loads(text, strict=False), ensure_ascii=False)
        return decode(spelled_out.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
