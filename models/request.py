"""A valid request for a turn, taken apart: what is snapshotted, what is secret, and what a replay must repeat."""

from msgspec import Struct, to_builtins

from models import media
from models.blocks import InputBlock
from models.codec import Json, digest
from models.credentials import Secrets
from models.deliveries import EVENTS
from models.spec import CallbackTool, Spec, parse_spec


class TurnRequest(Struct, kw_only=True):
    agent_key: str
    idempotency_key: str
    tenant_key: str | None
    user_key: str | None
    session_id: str | None
    session_key: str | None
    session_options: Json
    if_active: str
    content: list[InputBlock]
    media: dict[str, str]
    spec: Spec
    spec_as_sent: Json
    metadata: dict[str, str] | None
    notify: Json | None
    credential: Json | None
    secrets: Secrets
    traceparent: str | None = None

    @property
    def fingerprint(self) -> dict[str, str]:
        """A digest of each member that is material to idempotency, by its JSON pointer."""
        material = {
            "/session_id": self.session_id,
            "/session_key": self.session_key,
            "/input": to_builtins(self.content),
            "/spec": self.spec_as_sent,
            "/metadata": self.metadata,
            "/notify": self.notify,
            "/if_active": self.if_active != "reject" and self.if_active,
        }
        return {path: digest(value)[:32] for path, value in material.items() if value}

    @property
    def signed_path(self) -> str | None:
        """The first member that calls for a signed delivery."""
        for index, tool in enumerate(self.spec.tools):
            if isinstance(tool, CallbackTool):
                return f"/spec/tools/{index}/callback"
        return "/notify" if self.notify else None


def turn_request(body: Json) -> TurnRequest:
    spec, notify, credential = body["spec"], body.get("notify"), body.get("provider_credentials", [None])[0]
    content, data = media.separate(body["input"])
    secrets = Secrets(
        credential["credential"]["api_key"].strip() if credential and "credential" in credential else None
    )
    for server in spec.get("mcp_servers", ()):
        if headers := server.pop("headers", None):
            secrets.mcp_headers[server["name"]] = headers
    return TurnRequest(
        agent_key=body["agent_key"],
        idempotency_key=body["idempotency_key"],
        tenant_key=body.get("tenant_key"),
        user_key=body.get("user_key"),
        session_id=body.get("session_id"),
        session_key=body.get("session_key"),
        session_options=body.get("session_options", {}),
        if_active=body.get("if_active", "reject"),
        content=content,
        media=data,
        spec=parse_spec(spec),
        spec_as_sent=spec,
        metadata=body.get("metadata"),
        notify=notify and {"url": notify["url"], "events": sorted(notify.get("events", EVENTS))},
        credential=credential,
        secrets=secrets,
    )
