"""nvoken_fetch: a web page as text that a model can read."""

import re
from typing import Any
from urllib.parse import urldefrag, urljoin

import gevent
from gevent.lock import BoundedSemaphore

from tasks.egress.client import Egress, Fetched
from tasks.egress.errors import EgressFailed, EgressRefused
from tasks.tools.pages import Page, Unreadable, child

SECONDS, MAX_REDIRECTS, MAX_DOWNLOAD_BYTES = 10, 5, 2 << 20
PAGES_AT_ONCE = 4
ACCEPT = {"Accept": "text/markdown, text/html, text/*;q=0.9, application/json;q=0.8, */*;q=0.1"}
# Only gzip is asked for. Egress also unpacks deflate, and passes these on as they came.
OTHER_COMPRESSION = re.compile(r"\b(br|zstd|compress|x-gzip)\b", re.I)


class Fetcher:
    def __init__(self, egress: Egress) -> None:
        self._egress, self._readers = egress, BoundedSemaphore(PAGES_AT_ONCE)

    def fetch(self, url: Any) -> str:
        if not isinstance(url, str):
            raise EgressRefused("The input must have a `url` string.")
        try:
            with gevent.Timeout(SECONDS, EgressFailed(f"The page was not fetched and read within {SECONDS} s.")):
                page = self._download(url.strip())
                with self._readers:
                    return child.read(page)
        except Unreadable as error:
            raise EgressFailed(str(error)) from None

    def _download(self, url: str) -> Page:
        try:
            for _ in range(MAX_REDIRECTS + 1):
                url = urldefrag(url).url
                reply = self._egress.request("GET", url, headers=ACCEPT, seconds=SECONDS, max_bytes=MAX_DOWNLOAD_BYTES)
                if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                    return _page(url, reply)
                url = urljoin(url, reply.headers["location"])
        except ValueError:
            raise EgressRefused("The URL is not well formed.") from None
        raise EgressFailed(f"The URL redirects more than {MAX_REDIRECTS} times.")


def _page(url: str, reply: Fetched) -> Page:
    if reply.status >= 300:
        raise EgressFailed(f"The server answered {reply.status}.")
    if not reply.body:
        raise EgressFailed(f"The server answered {reply.status} with no content.")
    if compression := OTHER_COMPRESSION.search(reply.headers.get("content-encoding", "")):
        raise EgressFailed(f"The server compressed the page with {compression[0]}, which was not asked for.")
    return Page(url, reply.headers.get("content-type", ""), reply.body, is_partial=reply.is_cut or reply.status == 206)
