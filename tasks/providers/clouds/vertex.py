"""Google's Vertex AI: its credentials and its clients."""

import math
from datetime import UTC
from functools import cached_property, partial
from typing import Any

import anthropic
import google.auth
from google.auth import exceptions
from google.auth.transport.requests import Request

from models.catalog import Provider
from tasks.providers.clouds.credentials import REQUEST_SECONDS, Chain, Credential, Grant

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
API_KEY_PREFIXES = ("AIza", "AQ.")
HOSTS = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}


class OperatorsChain(Chain):
    @cached_property
    def _found(self) -> Any:
        return google.auth.default(scopes=[SCOPE])[0]

    def fetch(self) -> Grant:
        found = self._found
        found.refresh(partial(Request(), timeout=REQUEST_SECONDS))
        expires_at = found.expiry.replace(tzinfo=UTC).timestamp() if found.expiry else math.inf
        return Grant(Credential(found.token), expires_at)

    def is_outage(self, error: Exception) -> bool:
        is_unanswered = any(isinstance(one, exceptions.TransportError) for one in (error, error.__cause__))
        return is_unanswered or (isinstance(error, exceptions.GoogleAuthError) and error.retryable)


def base_url(endpoint: Provider) -> str:
    host = HOSTS.get(endpoint.region or "", f"{endpoint.region}-aiplatform")
    return f"https://{host}.googleapis.com/v1"


def claude(endpoint: Provider, credential: Credential, **options: Any) -> anthropic.AnthropicVertex:
    assert endpoint.region
    return anthropic.AnthropicVertex(region=endpoint.region, access_token=credential.secret, **options)


def gemini_headers(credential: Credential) -> dict[str, str]:
    if credential.secret.startswith(API_KEY_PREFIXES):
        return {"x-goog-api-key": credential.secret}
    return {"authorization": f"Bearer {credential.secret}"}
