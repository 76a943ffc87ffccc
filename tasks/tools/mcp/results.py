"""An MCP tool's result, as the transcript keeps it: `{"content": [text and image blocks], "structured_content": …}`."""

import base64
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import to_builtins

from models.codec import Json, decode, deeper_than, dumps, encode, most_values
from models.domain.media_headers import BadMedium, describe, image_type
from models.domain.pacing import breathe
from models.rules.tool_calls import MAX_RESULT_BYTES, MAX_RESULT_DEPTH
from tasks.tools.mcp.density import MAX_VALUES

MAX_IMAGES = 20
CUT_MARK = "\n\n[Truncated: the result is longer than 256 KiB.]"
WHITESPACE = string.whitespace.encode()
BYTES_A_PART = 30  # what a text block takes besides its text


class Kept(NamedTuple):
    content: Json
    images: dict[str, str]  # as base64, by digest


def keep(result: Json, preface: str | None = None) -> Kept:
    """From the result as the server sent it. Whatever cannot be kept is noted in its place."""
    images: dict[str, str] = {}
    given = result.get("content")
    parts = [_part(part, images) for part in (given if isinstance(given, list) else [])]
    parts = [_text(preface), *parts] if preface else parts
    content: Json = {"content": parts}
    if (structured := result.get("structuredContent")) is not None:
        content["structured_content"] = structured
    if len(encode(content)) <= MAX_RESULT_BYTES and not deeper_than(content, MAX_RESULT_DEPTH):
        return Kept(content, images)
    if structured is not None and not is_mirrored(structured, [part.get("text", "") for part in parts]):
        parts.append(_text(dumps(structured)))
    return Kept({"content": _cut(parts)}, images)


def is_mirrored(structured: Any, texts: list[str]) -> bool:
    """Whether the texts already say all that the structured result does, as servers are asked to arrange."""
    said, room = set(), MAX_RESULT_BYTES
    for text in texts:
        said |= _words(text[:room])
        with suppress(ValueError, RecursionError):
            if most_values(text.encode()) <= MAX_VALUES:
                said |= _words(decode(text))
        if (room := room - len(text)) <= 0:  # the rest is cut, so says nothing
            break
    return bool(said) and _words(structured) <= said


def _words(value: Any) -> set[str]:
    """Of a value's leaves, as far as a result can hold them."""
    words, room = set(), MAX_RESULT_BYTES
    for leaf in _leaves(value):
        breathe()
        words |= set(re.findall(r"\w+", leaf[:room]))
        if (room := room - len(leaf) - 1) <= 0:
            break
    return words


def _leaves(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        match waiting.pop():
            case dict(members):
                waiting += reversed(members.values())
            case list(items):
                waiting += reversed(items)
            case str(text):
                yield text
            case other:
                yield dumps(other)


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _part(part: Any, images: dict[str, str]) -> Json:
    breathe()
    match part:
        case {"type": "text", "text": str(text)} | {"type": "resource", "resource": {"text": str(text)}}:
            return _text(text)
        case {"type": "image", "data": str(data)}:
            return _image(data, images)
        case {"type": "resource", "resource": {"blob": str(data), "mimeType": str(kind)}} if kind.startswith("image/"):
            return _image(data, images)
        case {"type": "resource", "resource": {"blob": str(data), "mimeType": str(kind)}} if kind.startswith("text/"):
            with suppress(ValueError):
                return _text(base64.b64decode(data).decode("utf-8-sig", "replace"))
        case {"type": "resource_link", "uri": str(uri)}:
            return _text(" ".join(str(fact) for fact in (uri, part.get("name"), part.get("description")) if fact))
    kind = str(part.get("type"))[:40] if isinstance(part, dict) else "unknown"
    return _text(f"[{kind} content is not shown.]")


def _image(data: str, images: dict[str, str]) -> Json:
    """Its type is read from its bytes, since servers mislabel images and providers refuse those."""
    # Some send a data: URL, and some wrap the lines.
    data = data.rpartition(",")[2].encode("ascii", "replace").translate(None, WHITESPACE).decode()
    try:
        if len(images) == MAX_IMAGES:
            raise BadMedium(f"comes after {MAX_IMAGES} others")
        image = describe(image_type(data), data)
    except BadMedium as problem:
        return _text(f"[An image is not shown: it {problem}.]")
    images[image.digest] = data
    described: Json = to_builtins(image)
    return described


def _cut(parts: list[Json]) -> list[Json]:
    """The images, and as much of the text as fits."""
    images = [part for part in parts if "text" not in part]
    room = MAX_RESULT_BYTES - len(encode([*images, _text(CUT_MARK)])) - BYTES_A_PART
    kept: list[Json] = []
    for index, part in enumerate(parts):
        if "text" in part and (room := room - len(encode(part)) - 1) < 0:
            fitting = _start_of(part["text"], room + len(encode(part)))
            return [*kept, _text(fitting + CUT_MARK), *(later for later in parts[index:] if "text" not in later)]
        kept.append(part)
    return kept


def _start_of(text: str, size: int) -> str:
    """As much as takes at most `size` bytes in JSON."""
    text = text[: max(0, size)]
    while text and (length := len(encode(text))) > size:
        text = text[: len(text) * size // length]
    return text
