"""Who is calling, and whether they may."""

from flask import request

from models import keys
from models.errors import Refusal
from models.scope import Scope


def presented_digest() -> str:
    scheme, _, key = request.environ.get("HTTP_AUTHORIZATION", "").strip().partition(" ")
    return keys.key_digest(key.strip()) if scheme.lower() == "bearer" else ""


def authorize(operation: str | None) -> Scope:
    scope = keys.authenticate(digest) if (digest := presented_digest()) else None
    if not scope:
        raise Refusal("unauthenticated", "Send a valid API key as `Authorization: Bearer <key>`.")
    if operation and operation not in scope.operations:
        raise Refusal("forbidden", f"This key may not {operation.replace('_', ' ')}.")
    return scope
