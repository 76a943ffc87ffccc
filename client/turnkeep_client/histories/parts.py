"""The content of one stored message, as turnkeep's blocks."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from turnkeep_client.inputs import attachment
from turnkeep_client.resources import Json
from turnkeep_client.transport import to_json

Report = Callable[[str], None]  # of something that is not kept

MAX_RESULT_BYTES, MAX_MEDIUM_BYTES = 256 << 10, 16 << 20
TEXTS = ("text", "input_text", "output_text", "refusal")
MEDIA = ("image", "image_url", "input_image", "document", "file", "input_file")
LOST_MEDIUM = {"type": "text", "text": "[An attachment was not kept.]"}


def listed(content: Any) -> list[Json]:
    parts = content if isinstance(content, list) else [] if content is None else [content]
    return [part if isinstance(part, dict) and "type" in part else _as_text(part) for part in parts]


def _as_text(value: Any) -> Json:
    return {"type": "text", "text": value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}


def blocks(parts: list[Json], report: Report, *, takes_media: bool) -> Iterator[Json]:
    for part in parts:
        kind, source = part["type"], part.get("source")
        if kind in TEXTS:
            if part.get("citations") or part.get("annotations"):
                report("its citations")
            if words := part.get("text") or part.get("refusal"):
                yield _as_text(words)
        elif isinstance(source, dict) and source.get("type") == "text":
            yield _as_text(source.get("data") or LOST_MEDIUM["text"])
        elif kind in MEDIA and takes_media:
            yield _medium(part, report)
        else:
            report(f"a part of type {kind}")


def _medium(part: Json, report: Report) -> Json:
    held = part.get("source") or part.get("image_url") or part.get("file") or part
    held = held if isinstance(held, dict) else {"url": held}
    data = re.sub("^data:[^,]*,", "", str(held.get("data") or held.get("file_data") or held.get("url") or ""))
    try:
        content = base64.b64decode("".join(data.split()) if ":" not in data else "")
        block = attachment(content, title=str(part.get("title") or held.get("filename") or "")[:255])
    except ValueError:
        report(f"a part of type {part['type']}, which does not hold a PDF, PNG, JPEG, GIF or WebP file itself")
        return LOST_MEDIUM
    if len(content) > MAX_MEDIUM_BYTES:
        report(f"a part of type {part['type']}, which is larger than 16 MiB")
        return LOST_MEDIUM
    return block


def arguments(given: Any, report: Report) -> Json:
    try:
        value = json.loads(given) if given and isinstance(given, str) else given or {}
    except ValueError:
        value = given
    if isinstance(value, dict):
        return value
    report("the form of a tool call's arguments, which are not a JSON object and are kept under `input`")
    return {"input": value}


def result(content: Any, report: Report) -> Any:
    is_parts = isinstance(content, list) and all(
        isinstance(one, dict) and one.get("type") in TEXTS + MEDIA for one in content
    )
    kept = list(blocks(content, report, takes_media=True)) if content and is_parts else content
    if len(to_json(kept)) <= MAX_RESULT_BYTES:
        return kept
    report("all of a tool result, which is larger than 256 KiB and is kept as text, cut to fit")
    words = [block.get("text", LOST_MEDIUM["text"]) for block in kept] if is_parts else [_as_text(kept)["text"]]
    text = "\n".join(words)[:MAX_RESULT_BYTES]
    while len(to_json(text)) > MAX_RESULT_BYTES:
        text = text[: len(text) * 9 // 10]
    return text
