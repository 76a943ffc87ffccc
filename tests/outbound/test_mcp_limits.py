"""MCP replies that are small enough in bytes, and costly all the same."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.tools.mcp.density import ValueCounter
from tests.support.peers import reply

JSON = {"Content-Type": "application/json"}


def counted(*chunks):
    counter = ValueCounter()
    for chunk in chunks:
        counter.add(chunk)
    return counter.values


@given(st.lists(st.text('\\",[{\n'), min_size=1), st.integers(1, 9))
def test_only_what_is_outside_strings_is_counted_wherever_chunks_end(texts, size):
    sent = b': a stray " in a comment\ndata: ' + json.dumps(texts).encode()
    assert counted(*(sent[start : start + size] for start in range(0, len(sent), size))) == len(texts)


def test_a_long_integer_counts_as_many_values():
    assert (counted(b"1234567890" * 400), counted(b'"%b"' % (b"1234567890" * 400))) == (2000, 0)


def listing(endpoint, schema, **more):
    """A server whose every page lists one tool."""

    def respond(handler):
        asked = server.received[-1].body
        greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
        results = {"initialize": greeting, "tools/list": {"tools": [{"name": "t", "inputSchema": schema}], **more}}
        if asked["method"] not in results:
            return reply(status=400 if "id" in asked else 202)(handler)
        reply({"jsonrpc": "2.0", "id": asked["id"], "result": results[asked["method"]]}, headers=JSON)(handler)

    server = endpoint(respond)
    return {"server": {"name": "s", "url": server.url}}


@pytest.mark.parametrize(
    ("values", "more", "cause"), [(200_000, {}, "100,000 JSON values"), (90_000, {"nextCursor": "c"}, "too large")]
)
def test_a_dense_or_endless_listing_fails(api, endpoint, values, more, cause):
    asked = listing(endpoint, {"type": "object", "examples": [0] * values}, **more)
    assert cause in api.expect(502, "POST", "/v1/mcp/list-tools", asked)["message"]
