"""The request for a client token, and the envelopes of what browsers send."""

from copy import deepcopy
from datetime import timedelta
from typing import Any, NamedTuple

from marshmallow import EXCLUDE, ValidationError, fields, post_load, pre_load

from app.schemas import tool_schemas
from app.schemas.fields import CHAT_ID, Items, Matches, Strict, Whole, between, identifier, key, one_of, text
from app.schemas.sessions import SessionOptions
from app.schemas.spec import ExecutionSpec, not_empty
from models.codec import Json
from models.domain.media_headers import MIB
from models.domain.spec import Spec, parse_spec
from models.domain.tokens import Grant
from models.domain.tools import toolbox

MAX_MESSAGES = 20_000
TOOL_LISTS = ("visible_tools", "browser_tools", "approvable_tools")
ORIGIN = Matches(
    r"^[A-Za-z][A-Za-z0-9+.-]*://[A-Za-z0-9.:\[\]_-]+/?$", error="must be an origin, as https://example.com"
)


class TokenRequest(NamedTuple):
    tenant_key: str | None
    user_key: str
    grant: Grant
    spec: Spec
    life: timedelta


class CreateClientToken(Strict):
    agent_key = key(required=True)
    user_key = key(required=True)
    tenant_key = key()
    spec = fields.Nested(ExecutionSpec, required=True)
    session_options = fields.Nested(SessionOptions, validate=not_empty)
    ttl_seconds = Whole(validate=between(1, 86_400), load_default=900)
    origins = Items(text(255, ORIGIN), 1, 32)
    visible_tools, browser_tools, approvable_tools = (Items(text(64), 0, 256) for _ in TOOL_LISTS)

    @post_load(pass_original=True)
    def _as_record(self, body: Json, sent: Json, **_: Any) -> TokenRequest:
        spec = parse_spec(body["spec"])
        tool_schemas.check(spec.schemas_in(None))
        _require_known_tools(body, spec)
        grant = Grant(
            agent_key=body["agent_key"],
            turn_members={name: deepcopy(sent[name]) for name in ("spec", "session_options") if name in sent},
            origins=[_as_browsers_write(origin) for origin in body.get("origins", ())] or None,
            **{name: frozenset(body.get(name, ())) for name in TOOL_LISTS},
        )
        return TokenRequest(body.get("tenant_key"), body["user_key"], grant, spec, timedelta(0, body["ttl_seconds"]))


def _as_browsers_write(origin: str) -> str:
    origin = origin.lower().removesuffix("/")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


def _require_known_tools(body: Json, spec: Spec) -> None:
    tools, of_servers = toolbox(spec, []), tuple(f"{server.name}__" for server in spec.mcp_servers)
    for listing in TOOL_LISTS:
        for index, name in enumerate(body.get(listing, ())):
            if listing == "browser_tools" and not (name in tools and tools[name].mode == "host"):
                raise ValidationError({listing: {index: ["is not a host tool of the spec"]}})
            if not (name in tools or name.startswith(of_servers) or (spec.provider_tools and name == "web_search")):
                raise ValidationError({listing: {index: ["is not a tool of the spec"]}})


class FromBrowser(Strict):
    """A front end sends much that is not read."""

    max_bytes = 24 * MIB

    class Meta:
        unknown = EXCLUDE

    @pre_load
    def _only_what_is_known(self, body: Any, **_: Any) -> Any:
        is_object = isinstance(body, dict)
        return {name: body[name] for name in self.fields if body.get(name) is not None} if is_object else body


def _objects(most: int, **options: Any) -> Items:
    return Items(fields.Dict(), 0, most, **options)


class AiSdkRequest(FromBrowser):
    id = fields.String(validate=CHAT_ID, required=True)
    messages = _objects(MAX_MESSAGES, required=True)
    trigger = one_of("submit-message", "regenerate-message")
    messageId = key()


class AgUiRequest(FromBrowser):
    threadId = fields.String(validate=CHAT_ID, required=True)
    runId = key(required=True)
    messages = _objects(MAX_MESSAGES, load_default=list)
    resume = _objects(256, load_default=list)
    forwardedProps = fields.Raw()


class ResumeQuery(Strict):
    message_id = identifier("invk", metadata={"description": "An answer to send again, in place of the live one."})


class OlderQuery(Strict):
    cursor = text()


class SignedQuery(Strict):
    signature = text(required=True)
