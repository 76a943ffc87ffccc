"""Checks that base64 holds the image or PDF that it is said to. Only headers are read."""

import binascii
import hashlib
import io
from contextlib import suppress
from typing import NamedTuple

import imagesize

from models.domain.blocks import Document, Image
from models.domain.pacing import breathe

MIB = 1 << 20
MAX_IMAGE_BYTES, MAX_DOCUMENT_BYTES, MAX_SIDE_PIXELS = 5 * MIB, 16 * MIB, 8000
MAX_HEADER_READS = 20_000  # a real header takes a few dozen
# How each type of image begins, in base64.
IMAGE_TYPES = {"image/gif": "R0lGOD", "image/jpeg": "/9j/", "image/png": "iVBORw0KGg", "image/webp": "UklGR"}
PDF = "application/pdf"
DIGEST = "sha256:[0-9a-f]{64}"


class BadMedium(Exception):
    """Says what is wrong, as the rest of a sentence."""


class _Content(io.BytesIO):
    """Ends early for a header of endless tiny segments, which would take seconds to go through."""

    reads = 0

    def read(self, size: int | None = -1) -> bytes:
        self.reads += 1
        return super().read(size) if self.reads <= MAX_HEADER_READS else b""


class _Decoded(NamedTuple):
    content: _Content
    size: int
    digest: str


def describe(media_type: str, data: str, title: str | None = None) -> Image | Document:
    """Refuses one that is larger than providers take."""
    decoded, is_image = _decode(data), media_type in IMAGE_TYPES
    if decoded.size > (most := MAX_IMAGE_BYTES if is_image else MAX_DOCUMENT_BYTES):
        raise BadMedium(f"is larger than {most // MIB} MiB")
    if not is_image:
        if b"%PDF-" not in decoded.content.read(1024):
            raise BadMedium(f"is not {media_type}")
        return Document(media_type, decoded.size, decoded.digest, title)
    if not data.startswith(IMAGE_TYPES[media_type]) or not (side := _longest_side(decoded.content)):
        raise BadMedium(f"is not {media_type}")
    if side > MAX_SIDE_PIXELS:
        raise BadMedium(f"is more than {MAX_SIDE_PIXELS} pixels wide or high")
    return Image(media_type, decoded.size, decoded.digest, title)


def type_of(data: str) -> str:
    """Of a medium that has been checked, and so is a PDF if it is no image."""
    return next((media_type for media_type, start in IMAGE_TYPES.items() if data.startswith(start)), PDF)


def image_type(data: str) -> str:
    if (media_type := type_of(data)) == PDF:
        raise BadMedium("is not a GIF, JPEG, PNG or WebP image")
    return media_type


def longest_side(data: str) -> int:
    """0 if it cannot be read."""
    with suppress(BadMedium):
        return _longest_side(_decode(data).content)
    return 0


def _longest_side(image: _Content) -> int:
    return max(0, *imagesize.get(image, exif_rotation=False))


def _decode(text: str) -> _Decoded:
    content, digest = _Content(), hashlib.sha256()
    try:
        if text.find("=", 0, -2) != -1:
            raise ValueError
        for start in range(0, len(text), MIB):
            chunk = binascii.a2b_base64(text[start : start + MIB], strict_mode=True)
            content.write(chunk)
            digest.update(chunk)
            breathe()
    except ValueError:
        raise BadMedium("must be standard padded base64, with no whitespace or data: prefix") from None
    size = content.tell()
    content.seek(0)
    return _Decoded(content, size, f"sha256:{digest.hexdigest()}")
