import json

import pytest
from flask import Flask, request
from turnkeep_client import Callback, InvalidSignature, Notification, Tool, verify

from tests.client.support import MODEL, lookup, tool_results
from tests.support.api import Script, calling
from tests.support.contract import SHARED, needs_shared
from tests.support.stack import eventually


def test_the_servers_own_deliveries_verify(sync_client, signing_secret, serve_https):
    receiver, received = Flask("receiver"), []

    @receiver.post("/")
    def receive():
        received.append((request.get_data(), dict(request.headers)))
        return {"content": "shipped"}

    url = serve_https(receiver)
    options = {"tools": [Tool(lookup).declaration(callback_url=url)], "tenant_key": "acme"}
    notify = {"url": url, "events": ["invocation.settled"]}
    answer = sync_client.run(Script(calling("lookup"), {"say": "ok"}).text, model=MODEL, notify=notify, **options)
    eventually(lambda: len(received) == 2)

    callback, notification = (verify(*delivery, ["an older secret", signing_secret]) for delivery in received)
    assert isinstance(callback, Callback) and isinstance(notification, Notification)
    assert (callback.tool_name, callback.input, callback.tenant_key) == ("lookup", {"id": "o-0"}, "acme")
    assert callback.tool_call_id == tool_results(answer)[0]["tool_use_id"]
    assert (notification.invocation_id, notification.invocation.status) == (answer.invocation.id, "completed")
    for body, headers in received:
        for forged in ((body, headers, "another secret"), (body + b" ", headers, signing_secret), (body, {}, "any")):
            with pytest.raises(InvalidSignature):
                verify(*forged)


def test_an_empty_secret_is_a_mistake_and_not_a_key():
    with pytest.raises(ValueError, match="empty"):
        verify(b"{}", {}, "")


@pytest.fixture
def check_vector():
    vector = json.loads((SHARED / "vectors/callback-signing-v1.json").read_text())

    def check(headers=None, suffix="", late=0):
        body = (vector["body"] + suffix).encode()
        return verify(body, vector["headers"] | (headers or {}), vector["key"], now=vector["now"] + late)

    return check


@needs_shared
def test_the_contracts_vector_verifies(check_vector):
    assert check_vector().input == check_vector(late=300).input == {"ticket": "A-42"}


@needs_shared
@pytest.mark.parametrize(
    "tampering",
    [
        {"suffix": " "},
        {"late": 301},
        {"late": -301},
        {"headers": {"X-Nvoken-Timestamp": "1784635201"}},
        {"headers": {"X-Nvoken-Timestamp": "soon"}},
        {"headers": {"X-Nvoken-Delivery-ID": "cbdy_019b0a12-8d51-7f34-aed2-0e07c1bdb399"}},
        {"headers": {"X-Nvoken-Signature": "sha256=" + "0" * 64}},
        {"headers": {"X-Nvoken-Signature": "sha256=é"}},
        {"headers": {"X-Nvoken-Signature-Version": "v2"}},
    ],
)
def test_the_vector_fails_once_tampered_with(check_vector, tampering):
    with pytest.raises(InvalidSignature):
        check_vector(**tampering)
