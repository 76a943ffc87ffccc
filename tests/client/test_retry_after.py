"""How long the client pauses when it is told to, with no server and no waiting."""

import time
from email.utils import formatdate

import httpx2
import pytest
import turnkeep_client as tk
from turnkeep_client import retries
from turnkeep_client.io import BlockingIO


@pytest.fixture
def pauses(monkeypatch):
    asked = []

    async def record(_, seconds):
        asked.append(seconds)

    monkeypatch.setattr(BlockingIO, "sleep", record)
    return asked


def client_that_gets(*replies):
    remaining = iter(replies)
    transport = httpx2.MockTransport(lambda _: next(remaining))
    return tk.Client("http://127.0.0.1", "key", http=httpx2.Client(transport=transport))


def test_retry_after_lengthens_the_pause(pauses):
    client = client_that_gets(httpx2.Response(429, headers={"Retry-After": "30"}), httpx2.Response(204))
    client.delete_session("any")
    assert pauses == [30]


def test_a_long_retry_after_is_left_to_the_caller(pauses):
    client = client_that_gets(httpx2.Response(429, headers={"Retry-After": "3600"}))
    with pytest.raises(tk.RateLimited) as caught:
        client.get_current_identity()
    assert (caught.value.retry_after, pauses) == (3600, [])


def test_retry_after_may_be_a_date():
    reply = httpx2.Response(503, headers={"Retry-After": formatdate(time.time() + 30, usegmt=True)})
    assert 20 < retries.retry_after(reply) <= 30
