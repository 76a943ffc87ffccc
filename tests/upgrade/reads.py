"""Reads all that an App has stored, and compares two such readings."""

import json
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import requests

# What a later release dropped on purpose from the `operations` of /v1/identity. The changelog says why.
UNLISTED_OPERATIONS = {"update_session", "delete_session", "read_usage"}


class Read(NamedTuple):
    key: str
    path: str


def fetch(url, read):
    """Without `Api`, which would hold a release to today's contract. A stream gives its first durable frame."""
    with requests.get(url + read.path, headers={"Authorization": f"Bearer {read.key}"}, stream=True, timeout=30) as got:
        if not got.ok:
            return {"refused": got.status_code, "code": got.json()["code"]}
        if got.headers["Content-Type"] != "text/event-stream":
            return got.json()
        for block in got.iter_lines(chunk_size=None, delimiter=b"\n\n"):
            fields = dict(line.split(": ", 1) for line in block.decode().split("\n") if line)
            if "id" in fields:
                return {"id": fields["id"], "data": json.loads(fields["data"])}
        raise AssertionError(f"{read.path} ended with no durable frame")


def record(user, keys):
    """Every Read and its reply. Small pages make for many cursors."""
    today, replies = datetime.now(UTC).date(), {}

    def read(key, path, place=""):
        reply = replies[Read(key, path + place)] = fetch(user.url, Read(key, path + place))
        if reply.get("has_more"):
            name = "page_token" if "next_page_token" in reply else "cursor"
            read(key, path, f"&{name}={reply[f'next_{name}']}")

    for caller in (user, keys.tenant_bound, keys.viewer, keys.revoked):
        for path in ("identity", "agents?limit=1", "sessions?limit=9", "invocations?limit=9"):
            read(caller.key, f"/v1/{path}")
        read(caller.key, "/v1/invocations?limit=2&status=waiting")
        read(caller.key, f"/v1/usage/daily?start_date={today - timedelta(1)}&end_date={today}")
    for _, _, turn in user.admissions:
        for path in ("", "/result", "/stream?deltas=false", "/pending-inputs?limit=1"):
            read(user.key, turn.path + path)
        for path in ("", "/messages?limit=3", "/transcript?limit=3", "/transcript/stream?deltas=false"):
            read(user.key, turn.session_path + path)
    for path in user.bookmarks:
        read(user.key, path)
    return replies


def repeat(url, reads):
    return {read: fetch(url, read) for read in reads}


def assert_same(recorded, repeated):
    """As text, so that member order counts, and 1 is neither 1.0 nor true."""
    assert recorded
    for read, reply in recorded.items():
        before, after = _comparable(read, reply), _comparable(read, repeated[read])
        assert _as_text(_without_additions(after, before)) == _as_text(before), read.path


def _comparable(read, reply):
    if read.path != "/v1/identity" or "refused" in reply:
        return reply
    key = reply["authentication"]
    operations = [name for name in key["operations"] if name not in UNLISTED_OPERATIONS]
    return reply | {"authentication": key | {"operations": operations}}


def _without_additions(after, before):
    match after, before:
        case dict(), dict():
            return {name: _without_additions(value, before[name]) for name, value in after.items() if name in before}
        case list(), list() if len(after) == len(before):
            return list(map(_without_additions, after, before))
    return after


def _as_text(reply):
    return json.dumps(reply, indent=1).splitlines()
