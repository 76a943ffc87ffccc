"""Sends a request through a provider's SDK and reads the reply as plain server-sent events.

The SDKs' typed request and event models cost more than the rest of a turn, so the body goes already encoded.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import Any

import anthropic
import gevent
import httpx2
import openai

from models.codec import Json, decode, encode
from models.settings import settings
from tasks.providers.failures import ProviderError, from_status
from tasks.providers.transport import http_client

CHUNKS_BETWEEN_YIELDS = 200


def base_url(provider: str) -> str:
    if not (url := getattr(settings(), f"{provider}_base_url")):
        raise ProviderError("configuration")
    return str(url).rstrip("/")


@cache
def _sdk(provider: str) -> Any:
    """Each request brings its own key. Retries are ours, since the SDKs cannot resume a stream."""
    options: Json = {"api_key": "unset", "base_url": base_url(provider), "max_retries": 0, "http_client": http_client()}
    return anthropic.Anthropic(**options, open_telemetry=False) if provider == "anthropic" else openai.OpenAI(**options)


def through_sdk(provider: str, path: str, headers: dict[str, str], body: Json) -> Callable[[], httpx2.Response]:
    options = {"headers": headers}
    return lambda: _sdk(provider).post(
        path, content=encode(body), cast_to=httpx2.Response, stream=True, options=options
    )


@contextmanager
def events(send: Callable[[], httpx2.Response]) -> Iterator[Iterator[Json]]:
    """Yields the reply's events. Any failure inside, a reply of the wrong shape included, is a ProviderError."""
    try:
        with closing(send()) as response:
            if response.status_code >= 300:
                raise from_status(response.status_code, response.read().decode(errors="replace"), response.headers)
            if "event-stream" not in response.headers.get("content-type", ""):
                raise ProviderError("invalid_response")
            chunks = iter(response.stream)  # type: ignore[arg-type]
            yield _data(chunks)
            with gevent.Timeout(0.05, False), suppress(Exception):  # reading the end frees the connection for reuse
                next(chunks, None)
    except (anthropic.APIStatusError, openai.APIStatusError) as error:
        raise from_status(error.status_code, str(error.body), error.response.headers) from None
    except (anthropic.APIConnectionError, openai.APIConnectionError, httpx2.HTTPError):
        raise ProviderError("timeout_or_transport") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ProviderError("invalid_response") from None


def _data(chunks: Iterator[bytes]) -> Iterator[Json]:
    """Every provider puts one JSON value on one `data:` line."""
    partial: list[bytes] = []
    for count, chunk in enumerate(chunks, 1):
        if not count % CHUNKS_BETWEEN_YIELDS:  # reads that never wait would starve heartbeats and other turns
            gevent.sleep(0)
        *lines, rest = chunk.split(b"\n")
        if lines and partial:
            lines[0], partial = b"".join([*partial, lines[0]]), []
        for line in lines:
            if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                yield parse(line[5:])
        if rest:
            partial.append(rest)


def parse(text: str | bytes) -> Any:
    try:
        return decode(text)
    except ValueError:
        # A model can emit half of a surrogate pair, which no UTF-8 text can hold.
        spelled_out = json.dumps(json.loads(text), ensure_ascii=False)
        return decode(spelled_out.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def cut_off() -> ProviderError:
    """For a stream that ends before its last event."""
    return ProviderError("timeout_or_transport")
