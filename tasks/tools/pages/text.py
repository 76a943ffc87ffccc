"""What a page holds, judged by its content as well as its label, and how much of it the model gets."""

import json
import re

from w3lib.encoding import html_to_unicode

from tasks.tools.pages import Page, Unreadable
from tasks.tools.pages.markdown import to_markdown

MAX_TEXT_BYTES = 64 << 10
TOO_LONG = "\n\n[Truncated: the page is longer than 64 KiB.]"
PARTIAL = "\n\n[Truncated: only part of the page was downloaded.]"

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
DOCUMENT_START = re.compile(r"(?>\s|<\?xml.*?>|<!--.*?-->)*+<(!doctype\s+html|html|head|body)[\s>]", re.I | re.S)
MARKUP = re.compile(r"<[a-z!/]|&#?\w+;", re.I)


def read(page: Page) -> str:
    _, text = html_to_unicode(page.content_type, page.body)
    if _is_binary(text):
        raise Unreadable("The URL holds something other than text.")
    media_type = page.content_type.partition(";")[0].strip().lower()
    if _is_html(text, media_type):
        try:
            text = to_markdown(text, page.url, is_xhtml="xml" in media_type or text.startswith("<?xml"))
        except Unreadable as error:
            if page.is_partial:
                raise Unreadable("Only part of the page was downloaded, and its text is not in that part.") from error
            raise
    if not text.strip():
        raise Unreadable("The page is empty.")
    return _fit(text, PARTIAL if page.is_partial else "")


def _is_binary(text: str) -> bool:
    """Text may hold a stray control character. In compressed data, one byte in ten is one."""
    start = text[:4096]
    return start.startswith("%PDF-") or len(CONTROL_CHARACTER.findall(start)) > 2 + len(start) / 50


def _is_html(text: str, media_type: str) -> bool:
    if "html" in media_type:  # many servers' label for whatever a script prints
        return bool(MARKUP.search(text)) and not _is_json(text)
    if not media_type and MARKUP.match(text.lstrip()):
        return True
    return "markdown" not in media_type and bool(DOCUMENT_START.match(text))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _fit(text: str, mark: str) -> str:
    encoded = (text + mark).encode(errors="replace")
    if len(encoded) <= MAX_TEXT_BYTES:
        return encoded.decode()
    return encoded[: MAX_TEXT_BYTES - len(TOO_LONG)].decode(errors="ignore") + TOO_LONG
