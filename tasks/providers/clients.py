"""The providers' SDK clients, one for each key and endpoint.

A client is lent to one call at a time, so it needs one connection and no pool.
"""

import os
import ssl
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeAlias
from urllib.request import getproxies

import gevent
import httpx2
from gevent.pool import Group

from models import catalog, imports
from models.access.credentials import platform_key
from models.catalog import Provider
from models.domain.pacing import breathe
from models.settings import provider_settings
from tasks.providers.account import Account
from tasks.providers.clouds.credentials import Credential
from tasks.providers.clouds.keyring import Keyring, cloud
from tasks.providers.failures import Cause, ProviderError
from tasks.providers.transport import Direct

CONNECT_SECONDS, IDLE_SECONDS = 10, 30
MAX_STREAM_BYTES, MAX_ERROR_BYTES = 128 << 20, 64 << 10
WORKSPACE_HEADER = "anthropic-workspace-id"
OPENAI_HEADERS = ("OpenAI-Organization", "OpenAI-Project")
ACCOUNT_HEADERS = (*OPENAI_HEADERS, WORKSPACE_HEADER, "Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key")

Client: TypeAlias = Any  # of an SDK, or for Gemini of httpx


def sdk(endpoint: Provider) -> Any:
    return imports.when_needed("anthropic" if endpoint.protocol == "anthropic" else "openai")


class Idle(NamedTuple):
    client: Client
    since: float


class Clients:
    def __init__(self) -> None:
        self._idle: defaultdict[tuple[Account, Credential | None], deque[Idle]] = defaultdict(deque)
        self._tls, self._running = httpx2.create_ssl_context(), Group()
        self._keyring = Keyring(self._running)

    def start(self) -> None:
        """Imports what the operator's own providers need, since an import in the middle of a turn stalls them all."""
        for name, provider in catalog.installed().items():
            if provider.platform:
                cloud(provider.platform)
            if platform_key(name) and provider.protocol not in ("gemini", "echo"):
                sdk(provider)
        self._running.spawn(self._keep_closing_unused)

    def stop(self) -> None:
        self._running.kill()
        self.close_unused(seconds=0)

    @contextmanager
    def lend(self, account: Account) -> Iterator[Client]:
        """A cloud's client holds one credential, and falls out of use when that is renewed."""
        credential = self._keyring.credential(account) if account.endpoint.platform else None
        idle = self._idle.get((account, credential))
        client = idle.pop().client if idle else _build(account, credential, self._tls)
        try:
            yield client
        except ProviderError as error:
            if credential:
                error.complaint = credential.hidden_in(error.complaint)
            raise
        finally:
            self._idle[account, credential].append(Idle(client, time.monotonic()))

    def close_unused(self, seconds: float) -> None:
        """Frees their sockets, and forgets their keys."""
        for holder, idle in list(self._idle.items()):
            while idle and idle[0].since <= time.monotonic() - seconds:
                idle.popleft().client.close()
            if not idle:
                del self._idle[holder]

    def _keep_closing_unused(self) -> None:
        while True:
            gevent.sleep(IDLE_SECONDS / 3)
            self.close_unused(IDLE_SECONDS)


def _build(account: Account, credential: Credential | None, tls: ssl.SSLContext) -> Client:
    endpoint, secret = account.endpoint, (credential or account.key).secret
    platform = cloud(endpoint.platform) if endpoint.platform else None
    base_url = endpoint.base_url or (platform and platform.base_url(endpoint))
    assert isinstance(base_url, str)
    http, headers = _http_client(httpx2.URL(base_url), tls), _headers(account)
    if endpoint.protocol == "gemini":
        http.base_url = base_url.rstrip("/").removesuffix("/v1beta")
        key = platform.gemini_headers(credential) if platform else {"x-goog-api-key": secret} if secret else {}
        http.headers.update(headers | key)
        return http
    api_key = secret or "none"  # or the SDK would look for one in the environment
    options: dict[str, Any] = {
        "base_url": base_url,
        "http_client": http,
        "timeout": http.timeout,
        "max_retries": 0,  # retries are ours, since the SDKs cannot repeat a stream that has begun
    }
    if endpoint.protocol == "anthropic":
        is_ambient_account = account.provider == "anthropic" and account.is_operators and not platform
        ambient = [] if is_ambient_account else _custom_headers("ANTHROPIC_CUSTOM_HEADERS")
        options["default_headers"] = dict.fromkeys(ambient, sdk(endpoint).omit) | headers
        if platform:
            return platform.claude(endpoint, credential, **options, open_telemetry=False)
        return sdk(endpoint).Anthropic(api_key=api_key, **options, open_telemetry=False)
    is_ambient_account = account.provider == "openai" and account.is_operators and not platform
    ambient = [] if is_ambient_account else [*OPENAI_HEADERS, *_custom_headers("OPENAI_CUSTOM_HEADERS")]
    options["default_headers"] = dict.fromkeys(ambient, sdk(endpoint).omit) | headers
    return sdk(endpoint).OpenAI(api_key=api_key, **options)


def _headers(account: Account) -> dict[str, str]:
    """The provider's own, less any that would make another's key act as or within the operator's account."""
    withheld = () if account.is_operators else [name.lower() for name in ACCOUNT_HEADERS]
    headers = {name: value for name, value in account.endpoint.headers.items() if name.lower() not in withheld}
    return headers | ({WORKSPACE_HEADER: account.key.workspace_id} if account.key.workspace_id else {})


def _custom_headers(variable: str) -> list[str]:
    """The names of those that an SDK takes from the environment. They belong with the operator's key alone."""
    return [line.partition(":")[0].strip() for line in os.environ.get(variable, "").splitlines() if ":" in line]


def _http_client(base_url: httpx2.URL, tls: ssl.SSLContext) -> httpx2.Client:
    is_on_this_machine = base_url.scheme == "http" and base_url.host in ("localhost", "127.0.0.1", "::1")
    may_need_proxy = not is_on_this_machine and getproxies().keys() & {"all", base_url.scheme}
    return httpx2.Client(
        verify=tls,
        transport=None if may_need_proxy else Direct(tls, IDLE_SECONDS),  # with none, httpx reads the environment
        timeout=httpx2.Timeout(provider_settings().provider_idle_seconds, connect=CONNECT_SECONDS),
        limits=httpx2.Limits(keepalive_expiry=IDLE_SECONDS),
        follow_redirects=False,  # the key would follow too
        headers={"Accept-Encoding": "identity"},
        event_hooks={"response": [_bound]},
    )


def _bound(response: httpx2.Response) -> None:
    assert isinstance(response.stream, httpx2.SyncByteStream)
    response.stream = _Bounded(response.stream, response.is_success)


class _Bounded(httpx2.SyncByteStream):
    """A body of limited size. An error's is cut short, since its start says enough."""

    def __init__(self, body: httpx2.SyncByteStream, is_success: bool) -> None:
        self._body, self._is_success = body, is_success

    def __iter__(self) -> Iterator[bytes]:
        room = MAX_STREAM_BYTES if self._is_success else MAX_ERROR_BYTES
        chunk = b""
        for chunk in self._until_broken():
            yield chunk
            if (room := room - len(chunk)) < 0:
                if self._is_success:
                    raise ProviderError(Cause.TOO_LARGE)
                return
            breathe()
        if self._is_success and chunk.endswith(b"\n"):  # some servers leave out the blank line after the last event
            yield b"\n"

    def _until_broken(self) -> Iterator[bytes]:
        """An adapter knows whether its reply was already whole."""
        with suppress(httpx2.TransportError, OSError):
            yield from self._body

    def close(self) -> None:
        self._body.close()
