"""Bodies that nobody reads, that never finish, or that wait."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.api.test_media import PDF, block
from tests.support.api import Script, turn_body
from tests.support.stack import eventually

MIB = 1 << 20
LARGE_INPUT = [block(PDF + bytes(MIB), "application/pdf")]


def connect(api):
    return closing(HTTPConnection(urlsplit(api.url).netloc, timeout=10))


def headers(key):
    return {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}


def post(connection, key, data):
    connection.request("POST", "/v1/sessions", data, headers(key))
    reply = connection.getresponse()
    reply.read()
    return reply.status, reply.headers["Connection"]


def test_an_endless_body_with_no_key_is_cut_off(api):
    with connect(api) as connection, pytest.raises(ConnectionError):
        connection.request("POST", "/v1/sessions", [bytes(MIB)] * 220, {"Content-Length": str(220 * MIB)})


@pytest.mark.parametrize("data", [bytes(20 * MIB), [bytes(MIB)] * 20], ids=["sized", "chunked"])
def test_a_client_that_sends_everything_first_still_reads_its_refusal(api, data):
    for key, status in (("wrong", 401), (api.key, 400)):
        with connect(api) as connection:
            assert post(connection, key, data) == (status, "close")


def test_a_connection_outlives_small_unread_bodies_and_large_read_ones(api):
    with connect(api) as connection:
        for _ in range(5):
            assert post(connection, "wrong", bytes(60_000)) == (401, "keep-alive")
        for data in (b"{}" + b" " * 500_000, [b"{}", b" " * 500_000]):
            assert post(connection, api.key, data) == (201, "keep-alive")


def test_unknown_members_are_refused_however_many(api):
    body = {f"{number:x}": 0 for number in range(100_000)} | turn_body()
    assert (
        "is not a known field"
        in api.expect(400, "POST", "/v1/invocations", data=json.dumps(body, separators=",:"))["message"]
    )


def test_stalled_uploads_wait_unread_and_hold_up_no_other_app_or_tenant(new_api):
    staller = new_api(tenant_key="stalls")
    with ExitStack() as stalled:
        connections = [stalled.enter_context(connect(staller)) for _ in range(12)]
        for connection in connections:
            connection.request("POST", "/v1/invocations", b"{", headers(staller.key) | {"Content-Length": 24 * MIB})
        for other in (new_api(), new_api(staller.app, tenant_key="other")):
            other.admit(LARGE_INPUT)
        with pytest.raises(TimeoutError):
            for connection in connections:
                connection.sock.settimeout(0.5)
                connection.sock.sendall(bytes(23 * MIB))
    staller.admit(LARGE_INPUT)


def test_large_bodies_that_wait_for_an_interrupt_hold_up_no_other(new_api, stack):
    scripts = [Script({"say": "slow", "gate": True}) for _ in range(2)]
    turns = [new_api().admit(script) for script in scripts]
    asked_to_stop = "SELECT 1 FROM invocations WHERE id = %s AND progress::jsonb @> '{\"interrupted\": true}'"
    with ThreadPoolExecutor() as pool:
        waiting = []
        for turn, script in zip(turns, scripts, strict=True):
            script.wait_for_requests()
            waiting.append(pool.submit(turn.api.admit, LARGE_INPUT, session_id=turn.session_id, if_active="interrupt"))
            eventually(lambda turn=turn: stack.sql(asked_to_stop, turn.id))
        new_api().admit(LARGE_INPUT)
        for script in scripts:
            script.open_gate()
        assert [one.result().session_id for one in waiting] == [turn.session_id for turn in turns]
