"""What goes out beside a request, and over which connection."""

import socket
import threading
from contextlib import suppress

import pytest
from msgspec import structs

from models import catalog
from models.domain.routes import Key
from models.settings import provider_settings
from tasks.providers.account import Account
from tasks.providers.clients import Clients
from tasks.providers.failures import Cause, ProviderError
from tasks.runtime import running
from tests.support.api import MODELS, Script
from tests.support.models import call, prompt_for


def headers_sent(provider, **account):
    call(prompt_for(provider, script := Script(), **account))
    return script.requests[0]["headers"]


@pytest.mark.parametrize("provider", MODELS)
def test_the_operators_headers_go_only_with_the_operators_key(monkeypatch, provider):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "OPERATOR")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: OPERATOR")
    assert "OPERATOR" not in str(headers_sent(provider))
    theirs = {name for name, value in headers_sent(provider, is_operators=True).items() if "OPERATOR" in value}
    expected = {"anthropic": {"x-gateway"}, "openai": {"x-gateway", "openai-organization", "openai-project"}}
    assert theirs == expected.get(provider, set())


@pytest.mark.parametrize("provider", MODELS)
def test_a_connection_is_used_again(provider):
    script = Script()
    with running(clients := Clients()):
        for _ in range(2):
            call(prompt_for(provider, script), clients)
    assert len({request["port"] for request in script.requests}) == 1


def test_idle_clients_are_closed():
    with (lender := Clients()).lend(Account("google", Key("key"))) as client:
        client.get("/_log/none").raise_for_status()
    lender.close_unused(seconds=60)
    assert not client.is_closed
    lender.close_unused(seconds=0)
    assert client.is_closed


@pytest.mark.parametrize("provider", MODELS)
@pytest.mark.parametrize("scheme", ["", "http://"])
def test_https_proxy_is_honoured_with_or_without_a_scheme(monkeypatch, provider, scheme):
    asked = []

    def refuse_tunnel():
        with suppress(OSError), proxy.accept()[0] as connection:
            asked.append(connection.recv(1000))
            connection.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        threading.Thread(target=refuse_tunnel, daemon=True).start()
        for name in ("NO_PROXY", "no_proxy", "https_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", f"{scheme}127.0.0.1:{proxy.getsockname()[1]}")
        elsewhere = structs.replace(catalog.installed()[provider], base_url="https://localhost:1")
        monkeypatch.setitem(catalog.installed(), provider, elsewhere)
        with pytest.raises(ProviderError) as raised:
            call(prompt_for(provider, Script()))
    assert raised.value.cause is Cause.UNREACHABLE and asked[0].startswith(b"CONNECT localhost:1 ")


@pytest.mark.parametrize("provider", MODELS)
def test_a_redirect_is_not_followed_and_a_long_error_is_cut(provider):
    moved = {"status": 307, "body": {}, "headers": {"Location": "/elsewhere"}}
    script = Script({"fail": [moved, {"status": 500, "body": "x" * 200_000}]})
    for cause in (Cause.ADDRESS, Cause.OUTAGE):
        with pytest.raises(ProviderError) as raised:
            call(prompt_for(provider, script))
        assert raised.value.cause is cause


@pytest.mark.parametrize("provider", MODELS)
@pytest.mark.parametrize("failure", ["reset", "stall"])
def test_a_stream_that_breaks_or_goes_silent_was_cut_off(monkeypatch, provider, failure):
    monkeypatch.setattr(provider_settings(), "provider_idle_seconds", 0.2)
    with pytest.raises(ProviderError) as raised:
        call(prompt_for(provider, Script({"say": "a b", "gap_ms": 1, "fail": [failure]})))
    assert raised.value.cause is Cause.CUT_OFF
