"""URLs for a chat's images and documents, which need no token since `<img>` sends none."""

import re
import time

from flask import request

from app.http import cursors
from models.domain.media_headers import DIGEST
from models.errors import Refusal

WINDOW_SECONDS = 900  # a link lasts one to two of these, and is the same within one


def base_url() -> str:
    """As the caller reached us. Nobody else is told it, so it needs no trust."""
    is_secure = request.is_secure or request.headers.get("X-Forwarded-Proto") == "https"
    return f"{'https' if is_secure else 'http'}://{request.host}{request.script_root}"


def link(base: str, session_id: str, digest: str) -> str:
    signature = cursors.issue(["media", session_id, digest], (int(time.time()) // WINDOW_SECONDS + 2) * WINDOW_SECONDS)
    return f"{base}/v1/ui/media/{session_id}/{digest}?signature={signature}"


def check(session_id: str, digest: str, signature: str) -> None:
    if cursors.read(["media", session_id, digest], signature, int, "signature") < time.time():
        raise Refusal("forbidden", "This link has expired. Read the chat's messages again.")


def digest_in(url: str) -> str | None:
    return found[1] if (found := re.search(f"/v1/ui/media/[^/]{{1,64}}/({DIGEST})", url[:2000])) else None
