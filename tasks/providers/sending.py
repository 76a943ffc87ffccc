"""Sends a request through a provider's SDK, and reads the reply's events as plain JSON.

The SDKs' typed request and event models cost more than the rest of a turn, so the body goes already encoded.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import gevent
import httpx2
import msgspec

from models.catalog import Provider
from models.codec import Json
from tasks.providers import complaints
from tasks.providers.clients import Client, sdk
from tasks.providers.clouds.keyring import cloud
from tasks.providers.failures import Cause, Complaint, ProviderError
from tasks.providers.wire import DONE, Request, parse

MAX_EVENT_BYTES = 16 << 20
LAST_BYTES_SECONDS = 0.05


@contextmanager
def exchange(client: Client, endpoint: Provider, request: Request) -> Iterator[Iterator[Json]]:
    """Yields the reply's events. A fault of the network or the provider is a ProviderError; a bug of ours is not."""
    with closing(_send(client, endpoint, request)) as response:
        try:
            events = _events(response, (endpoint.platform, endpoint.protocol) == ("bedrock", "anthropic"))
            yield events
        except ProviderError as error:
            error.complaint = msgspec.structs.replace(error.complaint, request_id=_about(response).request_id)
            raise
        except httpx2.SSEError:
            raise ProviderError(Cause.TOO_LARGE, _about(response)) from None
        except (httpx2.DecodingError, msgspec.ValidationError):
            raise ProviderError(Cause.UNREADABLE, _about(response)) from None
        # Reading to the end frees the connection for the next call.
        with gevent.Timeout(LAST_BYTES_SECONDS, False), suppress(httpx2.HTTPError, ProviderError):
            for _ in events:
                pass


def _about(response: httpx2.Response) -> Complaint:
    return Complaint(request_id=complaints.request_id(response.headers))


def _send(client: Client, endpoint: Provider, request: Request) -> httpx2.Response:
    try:
        return (
            _send_plainly(client, request)
            if endpoint.protocol == "gemini"
            else _send_by(sdk(endpoint), client, request)
        )
    except httpx2.HTTPError as error:
        raise _network_fault(error) from None


def _send_plainly(client: httpx2.Client, request: Request) -> httpx2.Response:
    built = client.build_request("POST", request.path, content=request.encoded, headers=request.headers)
    if not (response := client.send(built, stream=True)).is_success:
        response.read()
        raise _refusal(response)
    return response


def _send_by(library: Any, client: Client, request: Request) -> httpx2.Response:
    options = {"headers": request.headers}
    try:
        return client.post(request.path, content=request.encoded, cast_to=httpx2.Response, stream=True, options=options)
    except library.APIStatusError as error:
        raise _refusal(error.response) from None
    except library.APIConnectionError as error:
        raise _network_fault(error.__cause__ or error) from None


def _refusal(response: httpx2.Response) -> ProviderError:
    words = ""
    with suppress(httpx2.ResponseNotRead):
        words = response.text
    return complaints.from_response(response.status_code, words, response.headers)


def _network_fault(error: BaseException) -> ProviderError:
    if isinstance(error, httpx2.ReadTimeout):
        cause = Cause.CUT_OFF
    else:
        cause = Cause.CERTIFICATE if "CERTIFICATE_VERIFY_FAILED" in str(error) else Cause.UNREACHABLE
    return ProviderError(cause, Complaint(type=type(error).__name__))


def _events(response: httpx2.Response, is_binary: bool) -> Iterator[Json]:
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == "text/html":
        raise ProviderError(Cause.UNREADABLE)
    if media_type == "application/json":  # some servers answer in one piece, and some give an error under 200
        yield _event(response.read().decode("utf-8-sig", "replace"))
        return
    if is_binary:
        yield from map(_event, cloud("bedrock").event_data(response.iter_bytes()))
        return
    response.headers["content-type"] = "text/event-stream"  # which some servers call plain text
    for event in httpx2.EventSource(response, MAX_EVENT_BYTES):
        if data := event.data.strip():
            yield DONE if data == "[DONE]" else _event(data)


def _event(data: str) -> Json:
    try:
        event = parse(data)
    except ValueError:
        event = None
    if not isinstance(event, dict):
        raise ProviderError(Cause.UNREADABLE)
    if event.get("error") or event.get("type") == "error" or event.get("object") == "error":
        raise complaints.from_event(event)
    return event
