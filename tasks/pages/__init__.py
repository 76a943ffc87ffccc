"""Turns what fetch downloaded into text. It lives outside `tasks.tools` so that a child process imports it quickly."""

from typing import NamedTuple


class Page(NamedTuple):
    url: str
    content_type: str
    body: bytes
    is_partial: bool = False


class Unreadable(Exception):
    """The page gives no text. The message tells the model why, and may quote the page."""
