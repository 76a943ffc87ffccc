"""nvoken_fetch: a web page as text that a model can read."""

import time
from typing import Any
from urllib.parse import urldefrag, urljoin

import gevent
import html_to_markdown
from w3lib.encoding import html_to_unicode

from tasks import egress
from tasks.addresses import EgressRefused
from tasks.egress import EgressFailed

SECONDS, MAX_REDIRECTS = 10, 5
MAX_DOWNLOAD_BYTES, MAX_TEXT_BYTES = 2 << 20, 64 << 10
CUT_MARK = "\n\n[Truncated: the page is longer than 64 KiB.]"
ACCEPT = {"Accept": "text/markdown, text/html, text/*;q=0.9, application/json;q=0.8"}


def fetch(url: Any) -> str:
    if not isinstance(url, str):
        raise EgressRefused("The input must have a `url` string.")
    reply = _download(url.strip())
    if reply.status >= 300:
        raise EgressFailed(f"The server answered {reply.status}.")
    content_type = reply.headers.get("content-type", "text/plain")
    media_type = content_type.partition(";")[0].strip().lower()
    if not (media_type.startswith("text/") or media_type.endswith(("json", "xml"))):
        raise EgressFailed("The URL holds something other than text.")
    _, text = html_to_unicode(content_type, reply.body)
    if "html" in media_type:
        text = gevent.get_hub().threadpool.apply(_markdown, (text,))  # off the loop that carries the streams
    if text is None:
        raise EgressFailed("The page could not be read as HTML.")
    encoded = text.encode(errors="replace")
    if len(encoded) <= MAX_TEXT_BYTES and not reply.is_cut:
        return encoded.decode()
    return encoded[: MAX_TEXT_BYTES - len(CUT_MARK)].decode(errors="ignore") + CUT_MARK


def _download(url: str) -> egress.Reply:
    end = time.monotonic() + SECONDS
    try:
        for _ in range(MAX_REDIRECTS + 1):
            seconds = max(0, end - time.monotonic())
            reply = egress.request(
                "GET", urldefrag(url).url, headers=ACCEPT, seconds=seconds, max_bytes=MAX_DOWNLOAD_BYTES
            )
            if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                return reply
            url = urljoin(url, reply.headers["location"])
    except ValueError:
        raise EgressRefused("The URL is not well formed.") from None
    raise EgressFailed(f"The URL redirects more than {MAX_REDIRECTS} times.")


def _markdown(html: str) -> str | None:
    options = html_to_markdown.ConversionOptions(extract_metadata=False, skip_images=True)
    try:
        return html_to_markdown.convert(html, options).content or ""
    except Exception:  # it refuses, for one, binary data sent as HTML
        return None
