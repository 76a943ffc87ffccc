"""One request, from its arguments to its reply or its error, with the retries in between."""

import logging
import os
import re
from collections.abc import Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, TypeAdapter, ValidationError

from turnkeep_client import errors, retries
from turnkeep_client.errors import ApiError, NotFound, RequestError, Unreachable
from turnkeep_client.io import AsyncIO, BlockingIO

R = TypeVar("R", bound=BaseModel)
Members = Mapping[str, Any]

log = logging.getLogger("turnkeep_client")
to_json = TypeAdapter[Any](Any).dump_json

JSON, JSON_LINES, EVENTS, ANY_TYPE = "application/json", "application/x-ndjson", "text/event-stream", "*/*"
DEFAULT_RETRIES = 8


class Envelope(BaseModel):
    code: str
    message: str
    details: dict[str, Any] = {}


def path(*segments: str) -> str:
    """An ID from outside must not steer a request to another route, and servers read even `%2F` as a slash."""
    if any(segment in ("", ".", "..") or "/" in segment for segment in segments):
        raise ValueError("An ID must not be empty, `.` or `..`, or hold a slash.")
    return "/".join(quote(segment, safe="") for segment in segments)


def given(members: Members) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}


class Transport:
    def __init__(self, io: AsyncIO | BlockingIO, url: str | None, api_key: str | None, max_retries: int) -> None:
        self.io = io
        self._max_retries = max_retries
        self._url = (os.environ.get("TURNKEEP_URL", "") if url is None else url).rstrip("/")
        self._key = (os.environ.get("TURNKEEP_API_KEY", "") if api_key is None else api_key).strip()
        if not re.fullmatch(r"https?://[^@?#\s]+", self._url):
            raise ValueError("Pass `url` or set TURNKEEP_URL: http(s)://, with no user name, query or fragment.")
        # Checked here because the HTTP library's complaint about a bad header would quote the key.
        if not re.fullmatch("[!-~]+", self._key):
            raise ValueError("Pass `api_key` or set TURNKEEP_API_KEY: printable ASCII, with no spaces.")

    async def get(self, reply: type[R], route: str, **query: Any) -> R:
        response = await self.send("GET", route, query=query)
        return reply.model_validate_json(response.content)

    async def post(self, reply: type[R], route: str, body: Members | None = None, *, repeatable: bool = True) -> R:
        response = await self.send("POST", route, body and given(body), repeatable=repeatable)
        return reply.model_validate_json(response.content)

    async def send(
        self,
        method: str,
        route: str,
        body: Members | None = None,
        *,
        query: Members | None = None,
        accept: str = JSON,
        repeatable: bool = True,
    ) -> httpx2.Response:
        """A request that is not `repeatable` is retried only where it cannot have taken effect."""
        headers = {"Authorization": f"Bearer {self._key}", "Accept": accept, "Content-Type": JSON}
        content = None if body is None else to_json(body)
        url, params = f"{self._url}/v1/{route}", given(query or {})
        request = self.io.http.build_request(method, url, params=params, headers=headers, content=content)
        try:
            return await self._send_with_retries(request, repeatable)
        except RequestError as error:
            error.idempotency_key = (body or {}).get("idempotency_key")
            raise

    async def _send_with_retries(self, request: httpx2.Request, repeatable: bool) -> httpx2.Response:
        failures, may_have_landed = 0, False
        while True:
            try:
                return await self._attempt(request)
            except RequestError as error:
                if request.method == "DELETE" and may_have_landed and isinstance(error, NotFound):
                    return httpx2.Response(204)  # an earlier try erased it, and its reply was lost
                may_have_landed |= retries.may_have_landed(error)
                pause = retries.pause_after(error, failures)
                could_act_twice = may_have_landed and not repeatable
                if pause is None or failures >= self._max_retries or could_act_twice:
                    raise
                log.warning("Retrying %s %s in %.1f s: %s", request.method, request.url.path, pause, error)
            await self.io.sleep(pause)
            failures += 1

    async def _attempt(self, request: httpx2.Request) -> httpx2.Response:
        """A stream comes back open; any other reply, read."""
        accept = request.headers["Accept"]
        try:
            response = await self.io.open(request)
            has_type = accept == ANY_TYPE or accept in response.headers.get("Content-Type", "")
            is_as_asked = response.is_success and has_type
            is_stream = is_as_asked and accept in (EVENTS, JSON_LINES)
            if not is_stream:
                await self.io.read(response)
        except httpx2.RequestError as error:
            raise Unreachable(f"No reply from {self._url}: {error!r}") from error
        if is_as_asked or response.status_code == 204:
            return response
        raise _refusal(response)


def _refusal(response: httpx2.Response) -> ApiError:
    try:
        envelope = Envelope.model_validate_json(response.content)
    except ValidationError:
        envelope = Envelope(code="unexpected_response", message="The reply did not come from turnkeep's API.")
    kind = errors.kind_of(response.status_code, envelope.code)
    return kind(  # by position, or the exception could not be pickled
        response.status_code,
        envelope.code,
        envelope.message,
        envelope.details,
        response.headers.get("X-Request-Id"),
        retries.retry_after(response),
    )
