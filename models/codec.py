"""JSON that keeps key order, NUL characters and big integers."""

import hashlib
from typing import Any

import msgspec

Json = dict[str, Any]

encode = msgspec.json.Encoder(decimal_format="number").encode
decode = msgspec.json.decode


def dumps(value: Any) -> str:
    return encode(value).decode()


def canonical(value: Any) -> bytes:
    """Equal for equal JSON values, whatever their member order or the spelling of their numbers."""
    return msgspec.json.encode(whole_numbers(value), order="sorted")


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: whole_numbers(member) for name, member in value.items()}
    if isinstance(value, list):
        return [whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def deeper_than(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return True


def pointer(*steps: str | int) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)
