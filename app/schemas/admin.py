"""The requests of an Admin key."""

from decimal import Decimal
from typing import Any

from marshmallow import ValidationError, fields, post_load, pre_load, validates_schema

from app.schemas.fields import Flag, Moment, Number, Strict, between, identifier, key, one_of
from models.access.api_keys import PROFILES
from models.codec import Json
from models.domain.tenants import SpendCap


class Repeatable(Strict):
    when_empty: Json | None = {}

    idempotency_key = key()


class CreateKey(Repeatable):
    when_empty = None

    profile = one_of(*PROFILES, required=True)
    tenant_key = key()
    session_id = identifier("sesn")
    name = key()
    expires_at = Moment()

    @pre_load
    def _in_lower_case(self, body: Any, **_: Any) -> Any:
        """`/v1/identity` spells it with a capital."""
        is_named = isinstance(body, dict) and isinstance(body.get("profile"), str)
        return body | {"profile": body["profile"].lower()} if is_named else body


class RequestedCap(Strict):
    usd = Number(required=True, validate=between(0, 1e9))
    period = one_of("day", "month", required=True)

    @post_load
    def _as_record(self, cap: Json, **_: Any) -> SpendCap:
        return SpendCap(Decimal(str(cap["usd"])), cap["period"])


class UpdateTenant(Strict):
    spend_cap = fields.Nested(RequestedCap, allow_none=True)
    use_own_keys = Flag()
    suspended = Flag()


class CreateErasure(Strict):
    idempotency_key = key(required=True)
    tenant_key = key()
    default_tenant = Flag()
    user_key = key()

    @validates_schema
    def _names_one_tenant(self, body: Json, **_: Any) -> None:
        if ("tenant_key" in body) == body.get("default_tenant", False):
            raise ValidationError("must have either tenant_key or `default_tenant: true`")
