"""What can go wrong with a request. A turn that ends without an answer raises one of those in `answers`."""

from dataclasses import dataclass, field
from typing import Any


class TurnkeepError(Exception):
    """The root of every error that this package defines."""


class RequestError(TurnkeepError):
    idempotency_key: str | None = None
    """Set for a turn or a nudge. The same call with this key continues the work instead of repeating it."""


class Unreachable(RequestError):
    """No reply came, even after retries. The request may or may not have taken effect."""


@dataclass(eq=False)
class ApiError(RequestError):
    """The server's refusal. `code` is `unexpected_response` when the reply was not turnkeep's, as from a proxy."""

    status: int
    code: str
    message: str
    details: dict[str, Any] = field(default_factory=dict)
    request_id: str | None = None
    retry_after: float | None = None

    def __str__(self) -> str:
        request = f", {self.request_id}" if self.request_id else ""
        return f"{self.message} ({self.status} {self.code}{request})"


class InvalidRequest(ApiError):
    """400: `details` says where the fault is."""


class Unauthenticated(ApiError):
    """401: the API key is unknown or revoked."""


class Forbidden(ApiError):
    """403: the API key may not do this."""


class NotFound(ApiError):
    """404: it does not exist, was erased, or is outside the key's scope."""


class Conflict(ApiError):
    """409: the state of the resource does not allow this."""


class IdempotencyConflict(Conflict):
    """The key was used for another request. `details["conflicting_paths"]` lists the differences."""


class SessionBusy(Conflict):
    """The Session has a live turn, `details["invocation_id"]`."""


class RateLimited(ApiError):
    """429, even after retries."""


class ServerError(ApiError):
    """5xx."""


_BY_CODE: dict[str, type[ApiError]] = {
    "invalid_request": InvalidRequest,
    "unauthenticated": Unauthenticated,
    "forbidden": Forbidden,
    "not_found": NotFound,
    "idempotency_conflict": IdempotencyConflict,
    "session_invocation_active": SessionBusy,
}
_BY_STATUS: dict[int, type[ApiError]] = {409: Conflict, 429: RateLimited}


def kind_of(status: int, code: str) -> type[ApiError]:
    if code in _BY_CODE:
        return _BY_CODE[code]
    if status >= 500:
        return ServerError
    return _BY_STATUS.get(status, ApiError)
