"""Amazon Bedrock: its credentials, its client and its binary stream."""

import base64
import os
import struct
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import anthropic
import boto3
import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.credentials import RefreshableCredentials
from botocore.eventstream import EventStreamBuffer, EventStreamMessage, ParserError

from models.catalog import Provider
from models.codec import decode, dumps
from tasks.providers.clouds.credentials import RENEW_AHEAD_SECONDS, REQUEST_SECONDS, Chain, Credential, Grant
from tasks.providers.failures import Cause, ProviderError

GRANT_SECONDS = RENEW_AHEAD_SECONDS + 60  # botocore keeps the expiry to itself, so it is asked each minute


class OperatorsChain(Chain):
    @cached_property
    def _session(self) -> boto3.Session:
        core = botocore.session.get_session()
        patience = {"connect_timeout": REQUEST_SECONDS, "read_timeout": REQUEST_SECONDS}
        core.set_default_client_config(Config(**patience, retries={"total_max_attempts": 1}))
        return boto3.Session(botocore_session=core, region_name=self.endpoint.region)

    def fetch(self) -> Grant:
        if token := os.environ.get("AWS_BEARER_TOKEN_BEDROCK", "").strip():
            return Grant(Credential(token), time.time() + GRANT_SECONDS)
        if not (found := self._session.get_credentials()):
            raise exceptions.NoCredentialsError
        keys = found.get_frozen_credentials()
        ends_sooner = isinstance(found, RefreshableCredentials) and found.refresh_needed(GRANT_SECONDS)
        credential = Credential(keys.secret_key, keys.access_key, keys.token)
        return Grant(credential, time.time() + (0 if ends_sooner else GRANT_SECONDS))

    def is_outage(self, error: Exception) -> bool:
        if isinstance(error, exceptions.ClientError):
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            return status >= 500 or error.response.get("Error", {}).get("Code") in (
                "Throttling",
                "IDPCommunicationError",
            )
        unanswered = exceptions.ConnectionError | exceptions.HTTPClientError | exceptions.MetadataRetrievalError
        return isinstance(error, unanswered) or isinstance(error.__context__, unanswered)


def base_url(endpoint: Provider) -> str:
    return f"https://bedrock-runtime.{endpoint.region}.amazonaws.com"


def claude(endpoint: Provider, credential: Credential, **options: Any) -> anthropic.AnthropicBedrock:
    # Built with no key, it would take one from the environment.
    client = anthropic.AnthropicBedrock(api_key=credential.secret, aws_region=endpoint.region, **options)
    if credential.access_key:
        client.api_key, client.aws_session_token = None, credential.session_token
        client.aws_access_key, client.aws_secret_key = credential.access_key, credential.secret
    return client


def event_data(body: Iterator[bytes]) -> Iterator[str]:
    """What the `data` of each server-sent event would have been."""
    frames = EventStreamBuffer()
    try:
        for chunk in body:
            frames.add_data(chunk)
            yield from filter(None, map(_data_of, frames))
    except (ParserError, struct.error, ValueError, LookupError, TypeError):
        raise ProviderError(Cause.UNREADABLE) from None


def _data_of(frame: EventStreamMessage) -> str | None:
    match frame.headers:
        case {":message-type": "exception", ":exception-type": kind}:
            return dumps({"error": decode(frame.payload) | {"type": kind}})
        case {":message-type": "error", ":error-code": kind}:
            return dumps({"error": {"type": kind, "message": frame.headers.get(":error-message")}})
        case {":event-type": "chunk"}:
            return base64.b64decode(decode(frame.payload)["bytes"]).decode(errors="replace")
    return None
