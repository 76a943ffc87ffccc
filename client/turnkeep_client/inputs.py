"""A turn's input: text, images and PDFs."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

from turnkeep_client.resources import Json

Input = str | Sequence[str | Json]

SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8",
    "image/webp": rb"RIFF....WEBP",
    "application/pdf": rb".{0,1019}%PDF-",
}


def attachment(source: Path | bytes, *, title: str | None = None) -> Json:
    """An input block for a PDF or an image, whose first bytes tell which. Only a PDF has a title."""
    data = source if isinstance(source, bytes) else source.read_bytes()
    media_type = _media_type(data)
    is_pdf = media_type == "application/pdf"
    block = {
        "type": "document" if is_pdf else "image",
        "source": {"media_type": media_type, "data": base64.b64encode(data).decode()},
    }
    if is_pdf and title:
        block["title"] = title
    return block


def _media_type(data: bytes) -> str:
    for media_type, signature in SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return media_type
    raise ValueError("An attachment must be a PDF, PNG, JPEG, GIF or WebP file.")


def blocks(input: Input) -> list[Json]:
    parts = [input] if isinstance(input, str) else input
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
