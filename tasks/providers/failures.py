"""Sorts a provider's failures into classes. Its own words are read here and go no further."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from models.records import Failure

TOO_LONG = re.compile(
    r"prompt is too long|context[_ ](length|window|size|limit)|maximum (context|prompt) length|input token count"
    r"|request_too_large",
    re.IGNORECASE,
)
BAD_MEDIA = re.compile(r"\b(image|pdf|document)s?(\b|_)|invalid_(image|file)", re.IGNORECASE)
BAD_REASONING = re.compile(r"signature|encrypted.content", re.IGNORECASE)
TOKENS_OVER_WINDOW = re.compile(r"(\d{1,9}) tokens > (\d{1,9})")
# For errors inside a stream, which have no HTTP status of their own.
STATUS_OF_CODE = {
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "timeout_error": 504,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "invalid_image": 400,
    "insufficient_quota": 402,
}
MESSAGES = {
    "throttled": "The provider is limiting the rate of requests.",
    "timeout_or_transport": "The provider could not be reached, or stopped answering.",
    "upstream_rejected": "The provider refused the request.",
    "upstream_unavailable": "The provider is unavailable.",
    "invalid_response": "The provider's reply was empty or could not be read.",
    "configuration": "The provider is not set up on this worker.",
}


class ProviderError(Exception):
    def __init__(self, kind: str, status: int | None = None, words: str = "", retry_after: float = 0) -> None:
        super().__init__(kind)
        self.kind, self.status, self.retry_after = kind, status, retry_after
        self._words = words[:4000] if status in (400, 413, 422) else ""

    @property
    def refuses_input(self) -> bool:
        return self.kind == "upstream_rejected"

    @property
    def is_passing(self) -> bool:
        return self.kind not in ("upstream_rejected", "configuration")

    @property
    def blames_reasoning(self) -> bool:
        """Replayed reasoning can be bound to the account, the model or the history that produced it."""
        return bool(BAD_REASONING.search(self._words))

    def failure(self, context_window: int | None, max_tokens: int | None, has_media: bool) -> Failure:
        if has_media and (medium := BAD_MEDIA.search(self._words)) and not TOO_LONG.search(self._words):
            details = {"modality": "image" if "image" in medium[0].lower() else "document"}
            return Failure("input_media_rejected", "The provider refused an image or document.", details)
        if self.status == 413 or TOO_LONG.search(self._words):
            counts = {"context_window_tokens": context_window, "requested_output_tokens": max_tokens}
            if stated := TOKENS_OVER_WINDOW.search(self._words):
                counts |= {"input_tokens": int(stated[1]), "context_window_tokens": int(stated[2])}
            known = {name: count for name, count in counts.items() if count}
            return Failure("context_window_exceeded", "The conversation is too long for the model.", known)
        message = MESSAGES[self.kind] + (f" It answered {self.status}." if self.status else "")
        return Failure("provider_error", message, {"provider_failure_class": self.kind})


def from_status(status: int, words: str, headers: Mapping[str, str]) -> ProviderError:
    if status == 429:
        kind = "throttled"
    elif status in (408, 504):
        kind = "timeout_or_transport"
    else:
        kind = "upstream_rejected" if status < 500 else "upstream_unavailable"
    return ProviderError(kind, status, words, _seconds(headers.get("retry-after", "0")))


def from_event(error: Mapping[str, object]) -> ProviderError:
    code = error.get("code") or error.get("type")
    status = code if isinstance(code, int) else STATUS_OF_CODE.get(str(code), 500)
    return from_status(status, f"{code} {error.get('message')}", {})


def _seconds(retry_after: str) -> float:
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    return 0
