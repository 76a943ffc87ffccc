"""Who is calling, whether they may, and how much of this process they may use."""

from flask import current_app, g, request

from app.http.rate_limits import RateLimits
from app.http.shares import Shares
from models.access import client_tokens
from models.access.api_keys import Authenticator, key_digest
from models.domain.media_headers import MIB
from models.domain.scope import Operation, Scope
from models.domain.tokens import Token
from models.errors import Refusal
from models.storage.database import Database

BODY_BYTES_AT_ONCE = 256 * MIB
LARGE_BODIES_AT_ONCE = 2  # parsing and committing one takes several times its size


def presented() -> str:
    scheme, _, key = request.environ.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    return str(key.strip()) if scheme.lower() == "bearer" else ""


def presented_digest() -> str:
    return key_digest(key) if (key := presented()) else ""


class Gate:
    def __init__(self, db: Database, authenticator: Authenticator, rate_limits: RateLimits) -> None:
        self._db, self._authenticator, self.rate_limits = db, authenticator, rate_limits
        self.body_bytes, self.large_bodies = Shares(BODY_BYTES_AT_ONCE), Shares(LARGE_BODIES_AT_ONCE)

    def authorize(self, operation: Operation | None) -> Scope:
        scope = self._authenticator.scope_of(digest) if (digest := presented_digest()) else None
        if not scope:
            raise Refusal("unauthenticated", "Send a valid API key as `Authorization: Bearer <key>`.")
        if operation and operation not in scope.operations:
            raise Refusal("forbidden", f"This key may not {operation.replace('_', ' ')}.")
        g.scope = scope
        return scope

    def authorize_browser(self) -> Token:
        """A token is read each time, so that it ends with its key, its time or its user's erasure."""
        is_a_token = presented().startswith(client_tokens.PREFIX)
        if not (is_a_token and (token := client_tokens.find(self._db, presented_digest()))):
            raise Refusal("unauthenticated", "Send a valid client token as `Authorization: Bearer <token>`.")
        origins, origin = token.grant.origins, request.origin
        if origins and origin and origin.lower() not in origins:
            g.is_foreign = True
            raise Refusal("forbidden", "This token is not for this origin.", reason="origin_not_allowed")
        g.scope = token.scope
        return token


def current_gate() -> Gate:
    return current_app.extensions["gate"]
