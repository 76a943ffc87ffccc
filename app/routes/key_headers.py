"""Provider keys that an admission sends as headers."""

from flask import request
from marshmallow import ValidationError, fields

from app.http import openapi
from app.schemas.invocations import API_KEY, WORKSPACE_ID
from models.access.credentials import Selection
from models.admission.request import TurnRequest
from models.domain.routes import Key
from models.errors import Refusal

KEY_HEADERS = {
    "anthropic": "X-Anthropic-Api-Key",
    "openai": "X-Openai-Api-Key",
    "google": "X-Gemini-Api-Key",
    "xai": "X-Xai-Api-Key",
}
WORKSPACE_HEADER = "X-Anthropic-Workspace-Id"
DOCUMENTED = [
    *(openapi.header(name, f"A key for {provider}, for this turn only.") for provider, name in KEY_HEADERS.items()),
    openapi.header(WORKSPACE_HEADER, "The workspace in which that key for anthropic is to act."),
]


def selections(asked: TurnRequest) -> list[Selection]:
    found = []
    for provider, header in KEY_HEADERS.items():
        if (secret := _read(header, API_KEY)) is None:
            continue
        if provider not in asked.spec.providers_of_tree:
            raise _refusal(header, "is not for the provider of one of the spec's models")
        if provider in {selection.provider for selection in asked.credentials}:
            raise _refusal(header, "cannot be combined with provider_credentials")
        workspace_id = _read(WORKSPACE_HEADER, WORKSPACE_ID) if provider == "anthropic" else None
        found.append(Selection(provider, "caller_ephemeral", Key(secret.strip(), workspace_id)))
    return found


def _read(header: str, field: fields.String) -> str | None:
    value = request.environ.get(f"HTTP_{header.upper().replace('-', '_')}")
    try:
        return None if value is None else field.deserialize(value)
    except ValidationError as error:
        raise _refusal(header, error.messages[0]) from None


def _refusal(header: str, problem: str) -> Refusal:
    return Refusal("invalid_request", f"{header} {problem}.", header=header)
