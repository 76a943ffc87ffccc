"""Places that turnkeep is asked to call."""

from typing import Any, NamedTuple, get_args

from marshmallow import ValidationError, fields, post_load
from msgspec import convert

from app.schemas.fields import (
    TOOL_NAME,
    Items,
    Matches,
    Strict,
    Strings,
    TextOr,
    Whole,
    between,
    not_reserved,
    one_of,
    text,
)
from models.codec import Json, encode
from models.domain import spec
from models.domain.turns import Notify, TurnEvent
from tasks.egress.addresses import MAX_URL_LENGTH, checked_url
from tasks.egress.errors import EgressRefused

HEADER_NAME = Matches(r"^[!#$%&'*+.^_`|~0-9A-Za-z-]+$", error="is not a valid header name")
HEADER_VALUE = Matches(r"^[!-~]([ -~]*[!-~])?$", error="must be printable ASCII, with no space at either end")
OWN_HEADERS = {
    *("host", "forwarded", "via", "cookie", "set-cookie", "expect", "last-event-id"),
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "accept", "accept-encoding"),
}
OWN_PREFIXES = ("content-", "proxy-", "x-forwarded-", "mcp-")
MAX_HEADER_BYTES = 8192


def _https(url: str) -> None:
    try:
        checked_url(url)
    except EgressRefused:
        raise ValidationError("must be an absolute https:// URL with no user name, password or fragment") from None


def url() -> fields.String:
    return text(MAX_URL_LENGTH, _https, required=True, metadata={"example": "https://example.com/hook"})


def _settable(headers: dict[str, Any]) -> None:
    seen = set()
    for name in headers:
        if (lower := name.lower()) in OWN_HEADERS or lower.startswith(OWN_PREFIXES):
            raise ValidationError({name: ["belongs to the transport and cannot be set"]})
        if lower in seen:
            raise ValidationError({name: ["is given twice"]})
        seen.add(lower)
    if len(encode(headers)) > MAX_HEADER_BYTES:
        raise ValidationError("is larger than 8 KiB")


class CallbackTarget(Strict):
    url = url()


class NotificationTarget(Strict):
    url = url()
    events = Items(one_of(*get_args(TurnEvent)), 1, 2, unique=True)

    @post_load
    def _as_record(self, target: Json, **_: Any) -> Notify:
        return Notify(target["url"], sorted(target.get("events", get_args(TurnEvent))))


class McpTimeouts(Strict):
    discovery_seconds = Whole(validate=between(1, 30))
    call_seconds = Whole(validate=between(1, 120))


class McpServer(Strict):
    name = text(24, TOOL_NAME, not_reserved("nvoken"), required=True)
    url = url()
    transport = one_of("streamable_http")
    allowed_tools = Items(text(128), 1, 32, unique=True)
    headers = Strings(HEADER_NAME, text(MAX_HEADER_BYTES, HEADER_VALUE), 16, validate=_settable)
    timeouts = fields.Nested(McpTimeouts)
    approval = TextOr(one_of("required"), Items(text(128), 1, 64, unique=True))


class ServerToList(NamedTuple):
    server: spec.McpServer
    headers: dict[str, str]


class ListMcpTools(Strict):
    server = fields.Nested(McpServer, required=True)

    @post_load
    def _as_record(self, body: Json, **_: Any) -> ServerToList:
        return ServerToList(convert(body["server"], spec.McpServer), body["server"].get("headers", {}))
