"""Who is calling, whether they may, and how much of this process they may use."""

from flask import current_app, g, request

from app.http.rate_limits import RateLimits
from app.http.shares import Shares
from models.access.api_keys import Authenticator, key_digest
from models.domain.media_headers import MIB
from models.domain.scope import Operation, Scope
from models.errors import Refusal

BODY_BYTES_AT_ONCE = 256 * MIB
LARGE_BODIES_AT_ONCE = 2  # parsing and committing one takes several times its size


def presented_digest() -> str:
    scheme, _, key = request.environ.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    return key_digest(key.strip()) if scheme.lower() == "bearer" else ""


class Gate:
    def __init__(self, authenticator: Authenticator, rate_limits: RateLimits) -> None:
        self._authenticator, self.rate_limits = authenticator, rate_limits
        self.body_bytes, self.large_bodies = Shares(BODY_BYTES_AT_ONCE), Shares(LARGE_BODIES_AT_ONCE)

    def authorize(self, operation: Operation | None) -> Scope:
        scope = self._authenticator.scope_of(digest) if (digest := presented_digest()) else None
        if not scope:
            raise Refusal("unauthenticated", "Send a valid API key as `Authorization: Bearer <key>`.")
        if operation and operation not in scope.operations:
            raise Refusal("forbidden", f"This key may not {operation.replace('_', ' ')}.")
        g.scope = scope
        return scope


def current_gate() -> Gate:
    return current_app.extensions["gate"]
