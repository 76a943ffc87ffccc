"""Microsoft Azure: its credentials, and its client for Claude. OpenAI's own client serves its v1 API as it is."""

import re
from functools import cached_property
from typing import Any

import anthropic
from azure.identity import DefaultAzureCredential

from models.catalog import Provider
from tasks.providers.clouds.credentials import REQUEST_SECONDS, Chain, Credential, Grant

CLAUDE_SCOPE, OPENAI_SCOPE = "https://ai.azure.com/.default", "https://cognitiveservices.azure.com/.default"
TOKEN_PREFIX = "eyJ"  # of every JWT
# The chain keeps only the words of its links' errors.
UNANSWERED = re.compile(
    r"HTTP (Error|status): (5\d\d|429)|temporarily_unavailable|timed out|Failed to (establish|resolve)"
    r"|Connection (aborted|refused|reset)"
)


class OperatorsChain(Chain):
    @cached_property
    def _links(self) -> DefaultAzureCredential:
        return DefaultAzureCredential(connection_timeout=REQUEST_SECONDS, read_timeout=REQUEST_SECONDS)

    def fetch(self) -> Grant:
        token = self._links.get_token_info(CLAUDE_SCOPE if self.endpoint.protocol == "anthropic" else OPENAI_SCOPE)
        return Grant(Credential(token.token), token.expires_on)

    def is_outage(self, error: Exception) -> bool:
        return bool(UNANSWERED.search(str(error)))


def claude(endpoint: Provider, credential: Credential, **options: Any) -> anthropic.AnthropicFoundry:
    if credential.secret.startswith(TOKEN_PREFIX):
        return anthropic.AnthropicFoundry(azure_ad_token_provider=lambda: credential.secret, **options)
    return anthropic.AnthropicFoundry(api_key=credential.secret, **options)
