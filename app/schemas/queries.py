"""Query strings."""

from typing import Any, get_args

from marshmallow import ValidationError, fields, validates_schema

from app.schemas.fields import Strict, between, identifier, key, one_of, text
from app.schemas.spec import provider
from models.codec import Json
from models.domain.turns import NudgeStatus, Status


def flag(default: bool) -> fields.Boolean:
    return fields.Boolean(
        truthy={"true", "True", "TRUE", "1"}, falsy={"false", "False", "FALSE", "0"}, load_default=default
    )


class Paging(Strict):
    cursor = text()
    limit = fields.Integer(validate=between(1, 200), load_default=100)


class AgentFilters(Paging):
    agent_key = key()


class TenantFilters(AgentFilters):
    tenant_key = key()
    default_tenant = flag(False)
    user_key = key()
    agent_id = identifier("agnt")

    @validates_schema
    def _one_spelling(self, query: Json, **_: Any) -> None:
        for first, second in (("tenant_key", "default_tenant"), ("agent_id", "agent_key")):
            if query.get(first) and query.get(second):
                raise ValidationError(f"cannot be combined with {first}", second)


class SessionFilters(TenantFilters):
    session_key = key()


class InvocationFilters(TenantFilters):
    session_id = identifier("sesn")
    status = fields.List(one_of(*get_args(Status)))


class PendingInputFilters(Paging):
    limit = fields.Integer(validate=between(1, 100), load_default=20)
    status = one_of(*get_args(NudgeStatus))


class MessageQuery(Paging):
    order = one_of("asc", "desc", load_default="asc")
    current = flag(False)
    include = one_of("reasoning")


class TranscriptQuery(Paging):
    page_token = text()


class StreamQuery(Strict):
    cursor = text()
    deltas = flag(True)


class ModelFilters(Strict):
    provider = provider()
    include_deprecated = flag(False)


class UsageQuery(Strict):
    start_date, end_date = (fields.Date(error_messages={"invalid": "must be a date, as 2026-07-20"}) for _ in range(2))
