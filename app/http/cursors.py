"""Opaque cursors: a place, signed together with whatever it may be used for."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from models.access import crypto
from models.codec import Json, canonical, encode
from models.domain.scope import Scope
from models.errors import Refusal
from models.reads.lists import Page
from models.storage.queries import Place

T = TypeVar("T")

SIGNATURE_BYTES = 16


def _text(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def issue(binding: Any, place: Any) -> str:
    payload = encode(place)
    return _text(crypto.sign(canonical(binding) + payload) + payload)


def read(binding: Any, cursor: str, kind: type[T], name: str = "cursor") -> T:
    with suppress(ValueError):
        raw = base64.urlsafe_b64decode(cursor + "==")
        signature, payload = raw[:SIGNATURE_BYTES], raw[SIGNATURE_BYTES:]
        if _text(raw) == cursor and crypto.is_signed(canonical(binding) + payload, signature):
            return msgspec.json.decode(payload, type=kind)
    raise Refusal("invalid_request", f"The {name} was not issued for this caller and request.", parameter=name)


def paged(scope: Scope, listing: str, query: Json, fetch: Callable[[Json, Place | None, int], list[Any]]) -> Page[Any]:
    """One page of a list. Whatever `query` holds besides the cursor and the limit is a filter."""
    cursor, limit = query.pop("cursor", None), query.pop("limit")
    binding = [scope.id, listing, query]
    found = fetch(query, read(binding, cursor, Place) if cursor else None, limit + 1)
    items = [item for item in found[:limit] if item]
    if len(items) == len(found):
        return Page(items, False, None)
    return Page(items, True, issue(binding, (items[-1].created_at, items[-1].id)))
