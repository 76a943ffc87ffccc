"""JSON that keeps key order, NUL characters and big integers."""

import hashlib
import math
from collections.abc import Callable
from typing import Any

import msgspec

Json = dict[str, Any]

encode = msgspec.json.Encoder(decimal_format="number").encode


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise msgspec.ValidationError("Number out of range")
    return number


def decoder(kind: Any) -> Callable[[Any], Any]:
    """Python reads the untyped floats: msgspec takes hundreds of times longer over one such as 1e300."""
    return msgspec.json.Decoder(kind, float_hook=_finite).decode


decode = decoder(Any)


def dumps(value: Any) -> str:
    return encode(value).decode()


def canonical(value: Any) -> bytes:
    """Equal for equal JSON values, whatever their member order or the spelling of their numbers."""
    return msgspec.json.encode(whole_numbers(value), order="sorted")


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def _number(text: str) -> int | float:
    return int(number) if (number := float(text)).is_integer() else number


_decode_whole = msgspec.json.Decoder(float_hook=_number).decode


def whole_numbers(value: Any) -> Any:
    """Through JSON and back, which is several times quicker than a walk."""
    return _decode_whole(msgspec.json.encode(value))


def deeper_than(value: Any, limit: int) -> bool:
    level = [[value]]
    for _ in range(limit + 1):
        level = [
            child.values() if kind is dict else child
            for children in level
            for child in children
            if (kind := type(child)) is dict or kind is list
        ]
        if not level:
            return False
    return True


def most_values(text: bytes) -> int:
    """How many values some JSON may hold within it. Parsing costs by this more than by length."""
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def pointer(*steps: str | int) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)
