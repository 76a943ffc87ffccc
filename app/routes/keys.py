"""An App's API keys, provider keys, signing key and deliveries, for its Admin keys."""

from datetime import UTC, datetime
from functools import partial

from flask import Response
from msgspec import Struct, structs

from app.http import cursors
from app.http.endpoint import Routes
from app.parts import Parts
from app.schemas.admin import CreateKey, Repeatable
from app.schemas.invocations import SuppliedKey
from app.schemas.queries import KeyFilters, OfTenant, Paging
from models.access import api_keys, provider_keys, signing_keys
from models.access.api_keys import ListedKey
from models.access.provider_keys import ListedProviderKey
from models.admission import receipts
from models.codec import Json
from models.domain.routes import Key
from models.domain.scope import Scope
from models.domain.sessions import DEFAULT_TENANT
from models.errors import invalid, not_found
from models.reads.lists import Page
from models.storage import outbox
from models.storage.outbox import TroubledDelivery
from models.storage.retries import until_committed

routes = Routes("Admin", "Keys and deliveries. Only an Admin key may use these.")


class CreatedKey(ListedKey):
    key: str | None  # null in a replay


class SigningSecret(Struct):
    id: str
    version: int
    secret: str | None  # null in a replay, if there has been another since


class RetriedDelivery(Struct):
    id: str


@routes.post("/keys")
@routes.requires("administer")
@routes.arguments(CreateKey)
@routes.response(201, CreatedKey)
@routes.refuses("not_found", "idempotency_conflict")
def create_key(parts: Parts, scope: Scope, asked: Json) -> CreatedKey:
    """Make an API key

    It is shown once, so a replay gives its `id` and a null `key`.
    """
    shown: dict[str, str] = {}

    def create() -> str:
        if "expires_at" in asked and asked["expires_at"] <= datetime.now(UTC):
            raise invalid("/expires_at", "is in the past")
        members = {name: value for name, value in asked.items() if name != "idempotency_key"}
        made = api_keys.create(parts.db, scope.app_id, **members)
        shown[made.id] = made.key
        return made.id

    key_id = receipts.once(parts.db, scope.app_id, "create_key", asked, create)
    for listed in api_keys.listing(parts.db, {"id": key_id}):
        return CreatedKey(**structs.asdict(listed), key=shown.get(key_id))
    raise not_found("key")


@routes.get("/keys")
@routes.requires("administer")
@routes.arguments(KeyFilters, location="query")
@routes.response(200, Page[ListedKey])
def list_keys(parts: Parts, scope: Scope, query: Json) -> Page[ListedKey]:
    """List API keys, newest first"""
    return cursors.paged(scope, "keys", query | {"app_id": scope.app_id}, partial(api_keys.listing, parts.db))


@routes.delete("/keys/<key_id>")
@routes.requires("administer", rate_limited=False)
@routes.response(204)
def revoke_key(parts: Parts, scope: Scope, key_id: str) -> Response:
    """Revoke an API key"""
    api_keys.revoke(parts.db, key_id, app_id=scope.app_id)
    return Response(status=204)


@routes.put("/provider-keys/<provider>")
@routes.requires("administer")
@routes.arguments(SuppliedKey)
@routes.arguments(OfTenant, location="query")
@routes.response(200, ListedProviderKey)
def set_provider_key(parts: Parts, scope: Scope, key: Key, query: Json, provider: str) -> ListedProviderKey:
    """Store the App's or a tenant's provider key

    A tenant's turns use its key from then on.
    """
    whose = scope.app_id, provider.lower(), query.get("tenant_key", DEFAULT_TENANT)
    key_id = until_committed(partial(provider_keys.store, parts.db, *whose, key, use_own_keys=True))
    for listed in provider_keys.listing(parts.db, {"app_id": scope.app_id, "key_id": key_id}):
        return listed
    raise not_found("provider key")


@routes.get("/provider-keys")
@routes.requires("administer")
@routes.arguments(KeyFilters, location="query")
@routes.response(200, Page[ListedProviderKey])
def list_provider_keys(parts: Parts, scope: Scope, query: Json) -> Page[ListedProviderKey]:
    """List stored provider keys, without their secrets"""
    fetch = partial(provider_keys.listing, parts.db)
    return cursors.paged(scope, "provider-keys", query | {"app_id": scope.app_id}, fetch)


@routes.delete("/provider-keys/<provider>")
@routes.requires("administer", rate_limited=False)
@routes.arguments(OfTenant, location="query")
@routes.response(204)
@routes.refuses("not_found")
def revoke_provider_key(parts: Parts, scope: Scope, query: Json, provider: str) -> Response:
    """Erase a stored provider key"""
    provider_keys.revoke(parts.db, scope.app_id, provider.lower(), query.get("tenant_key", DEFAULT_TENANT))
    return Response(status=204)


@routes.post("/signing-keys")
@routes.requires("administer")
@routes.arguments(Repeatable, required=False)
@routes.response(201, SigningSecret)
def create_signing_key(parts: Parts, scope: Scope, asked: Json) -> SigningSecret:
    """Make the secret that signs deliveries, in place of the last"""
    db, app_id = parts.db, scope.app_id
    version = int(receipts.once(db, app_id, "sign", asked, lambda: str(signing_keys.rotate(db, app_id).version)))
    current = signing_keys.current(db, app_id)
    assert current, "none is ever removed"
    return SigningSecret(current.id, version, current.plain_secret if current.version == version else None)


@routes.get("/deliveries")
@routes.requires("administer")
@routes.arguments(Paging, location="query")
@routes.response(200, Page[TroubledDelivery])
def list_deliveries(parts: Parts, scope: Scope, query: Json) -> Page[TroubledDelivery]:
    """List deliveries that failed or are being retried, newest first"""
    return cursors.paged(scope, "deliveries", query | {"app_id": scope.app_id}, partial(outbox.listing, parts.db))


@routes.post("/deliveries/<delivery_id>/retry")
@routes.requires("administer")
@routes.arguments(Repeatable, required=False)
@routes.response(202, RetriedDelivery)
@routes.refuses("not_found")
def retry_delivery(parts: Parts, scope: Scope, asked: Json, delivery_id: str) -> RetriedDelivery:
    """Resend a notification

    A callback cannot be resent: its turn has moved on.
    """

    def retry() -> str:
        if not outbox.retry(parts.db, (delivery_id,), app_id=scope.app_id):
            raise not_found("failed notification")
        return delivery_id

    return RetriedDelivery(receipts.once(parts.db, scope.app_id, f"retry {delivery_id}", asked, retry))
