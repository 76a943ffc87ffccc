"""Tells a repeated request from another one under the same idempotency key."""

from models.codec import Json, digest
from models.domain.pacing import breathe
from models.errors import Refusal


def fingerprint_of(material: Json) -> dict[str, str]:
    """A digest of each member that was given, by its JSON pointer."""
    digests = {}
    for path, value in material.items():
        breathe()
        if value:
            digests[path] = digest(value)[:32]
    return digests


def require_same(given: dict[str, str], kept: dict[str, str]) -> None:
    if differing := sorted(path for path in given | kept if given.get(path) != kept.get(path)):
        message = "This idempotency key was already used with a different request."
        raise Refusal("idempotency_conflict", message, conflicting_paths=differing)
