"""Requests about schedules."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from marshmallow import RAISE, ValidationError, fields, post_load, validates_schema

from app.schemas.fields import Flag, Strict, text
from app.schemas.invocations import CreateInvocation
from models.admission.request import TurnRequest
from models.admission.scheduling import ScheduleRequest
from models.codec import Json
from models.domain.timing import BadCron, Timing, zone_names
from models.errors import within


class ScheduledInvocation(CreateInvocation):
    class Meta:
        exclude = ("idempotency_key", "replaces")
        unknown = RAISE

    def load(self, data: Any, **options: Any) -> TurnRequest:
        with within("/request"):
            return super().load(data, **options)


class PutSchedule(Strict):
    cron = text(255, allow_none=True, metadata={"example": "0 2 * * *"})
    at = fields.DateTime(allow_none=True, error_messages={"invalid": "must be a time, as 2027-07-20T14:00:00Z"})
    timezone = text(64, metadata={"description": "An IANA name. By default, UTC.", "example": "Europe/Paris"})
    paused = Flag(load_default=False)
    request = fields.Nested(ScheduledInvocation, required=True)

    @validates_schema
    def _one_kind(self, body: Json, **_: Any) -> None:
        if bool(body.get("cron")) == bool(body.get("at")):
            raise ValidationError("or /at is required, and not both", "cron")

    @post_load(pass_original=True)
    def _as_record(self, body: Json, sent: Json, **_: Any) -> ScheduleRequest:
        for selection in sent["request"].get("provider_credentials", ()):  # its MCP headers have been taken already
            selection.pop("credential", None)
        return ScheduleRequest(_timing(body), body["paused"], body["request"], sent["request"])


class UpdateSchedule(Strict):
    paused = Flag(required=True)


def _timing(body: Json) -> Timing:
    if not (zone := zone_names().get(body.get("timezone", "UTC").strip().lower())):
        raise ValidationError("must be an IANA time zone, as Europe/Paris", "timezone")
    if at := body.get("at"):
        if not (at.tzinfo or "timezone" in body):
            raise ValidationError("needs an offset, or a timezone beside it", "at")
        if not 1970 <= at.year <= 9000:
            raise ValidationError("must be in a year from 1970 to 9000", "at")
        return Timing(zone, at=at.replace(tzinfo=at.tzinfo or ZoneInfo(zone)).astimezone(UTC))
    timing = Timing(zone, cron=" ".join(body["cron"].split()) or " ")
    try:
        if not timing.after(datetime.now(UTC)):
            raise BadCron("names no time in the next 50 years")
    except BadCron as problem:
        raise ValidationError(str(problem), "cron") from None
    return timing
