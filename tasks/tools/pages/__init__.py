"""Turns what fetch downloaded into text. A child process imports it, so it imports little."""

from typing import NamedTuple


class Page(NamedTuple):
    url: str
    content_type: str
    body: bytes
    is_partial: bool = False


class Unreadable(Exception):
    """The page gives no text. The message tells the model why, and may quote the page."""
