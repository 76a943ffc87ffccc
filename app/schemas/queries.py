"""Query strings."""

from datetime import date
from typing import Any, get_args

from marshmallow import ValidationError, fields, validates_schema

from app.schemas.fields import CHAT_ID, Moment, Strict, between, identifier, key, one_of, text
from app.schemas.spec import provider
from models.codec import Json
from models.domain.turns import NudgeStatus, Status
from models.reads.spending import Dimension


def flag(default: bool) -> fields.Boolean:
    return fields.Boolean(
        truthy={"true", "True", "TRUE", "1"}, falsy={"false", "False", "FALSE", "0"}, load_default=default
    )


def sequence(description: str) -> fields.Integer:
    return fields.Integer(validate=between(0, 2**53), metadata={"description": description})


class Paging(Strict):
    cursor = text()
    limit = fields.Integer(validate=between(1, 200), load_default=100)


class AgentFilters(Paging):
    agent_key = key()


class WhichTenant(Strict):
    tenant_key = key()
    default_tenant = flag(False)

    @validates_schema
    def _one_spelling(self, query: Json, **_: Any) -> None:
        for first, second in (("tenant_key", "default_tenant"), ("agent_id", "agent_key")):
            if query.get(first) and query.get(second):
                raise ValidationError(f"cannot be combined with {first}", second)


class OwnerFilters(WhichTenant):
    user_key = key()


class ScheduleFilters(Paging, OwnerFilters):
    pass


class TenantFilters(AgentFilters, OwnerFilters):
    agent_id = identifier("agnt")


class SessionFilters(TenantFilters):
    session_key = key()
    chat_id = fields.String(validate=CHAT_ID)


class InvocationFilters(TenantFilters):
    created_after = Moment(metadata={"description": "Inclusive. A date stands for its start in UTC."})
    created_before = Moment(metadata={"description": "Exclusive."})
    session_id = identifier("sesn")
    parent_id = identifier("invk", metadata={"description": "Lists that turn's children."})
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
    after_sequence = sequence("In place of a cursor: begins after this message, with the changes since.")
    through_sequence = sequence("Ends with this message, and the changes before the next.")

    @validates_schema
    def _one_start(self, query: Json, **_: Any) -> None:
        if "cursor" in query and "after_sequence" in query:
            raise ValidationError("cannot be combined with cursor", "after_sequence")


class StreamQuery(Strict):
    cursor = text()
    deltas = flag(True)


class ModelFilters(Strict):
    provider = provider()
    include_deprecated = flag(False)


class UsageQuery(Strict):
    start_date, end_date = (fields.Date(error_messages={"invalid": "must be a date, as 2026-07-20"}) for _ in range(2))

    @validates_schema
    def _in_order(self, query: Json, **_: Any) -> None:
        if query.get("start_date", date.min) > query.get("end_date", date.max):
            raise ValidationError("is after end_date", "start_date")


class LedgerQuery(UsageQuery, OwnerFilters):
    cursor = text()
    format = one_of("json", "csv")


class RecordsQuery(LedgerQuery):
    limit = fields.Integer(validate=between(1, 1000), metadata={"description": "By default 100, or as CSV, all."})


class Dimensions(fields.List[str]):
    """Repeated, or with commas between."""

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        named = (name.strip() for given in value for name in given.split(","))
        return super()._deserialize(list(dict.fromkeys(filter(None, named))), *args, **kwargs)


class SummaryQuery(LedgerQuery):
    group_by = Dimensions(one_of(*get_args(Dimension)), load_default=list)
    limit = fields.Integer(validate=between(1, 10_000), load_default=10_000)


class OfTenant(Strict):
    tenant_key = key()


class KeyFilters(Paging, OfTenant):
    pass
