"""An export, imported elsewhere, gives the same transcripts."""

import json
import re

import httpx2
import pytest
import turnkeep_client as tk

from tests.client.support import lost
from tests.conversations.support import DIGEST, IMAGE, PIXELS, Chat, exchange, text
from tests.loop.test_review_and_search import CITATION, FOUND, OUTCOME, SEARCHING, search
from tests.outbound.test_mcp import using
from tests.support.api import LOOKUP, Script, calling
from tests.support.mcp_server import SCREENSHOT, mcp_server

TOOLS = {"spec": {"tools": [LOOKUP]}}


@pytest.fixture
def elsewhere(connect, new_api):
    client = connect("sync", key=(api := new_api()).key)
    client.api = api
    return client


def without_ids(value):
    """Each ID becomes its place among them, so that what belongs together still does."""
    places = {}
    pattern = "(?:sesn|agnt|invk|smsg|tcal)_[0-9a-f-]{32,36}"
    return json.loads(re.sub(pattern, lambda id: str(places.setdefault(id[0], len(places))), json.dumps(value)))


def copy_of(chat, restored, api):
    return Chat(api, api.get(f"/v1/sessions/{restored.session_ids[chat.id]}"))


def answered(chat, **members):
    turn = chat.admit(Script(calling("lookup", "lookup"), {"say": "a\u2028b\0"}), **TOOLS, **members)
    for call in turn.pending_calls():
        turn.answer(call, content={"deep": [None, 1.5]})
    return turn.finish()


def test_every_kind_of_turn_comes_back(api, client, elsewhere, authority):
    chat = Chat(api, tenant_key="acme", user_key="ann", session_key="s", session_options={"metadata": {"a": "b"}})
    chat.run([IMAGE, text("What is this?")])
    chat.run(replaces=chat.run(replaces=answered(chat).id).id)
    chat.run(Script({"say": "draft"}, {"say": "final", "thinking": "hm"}), spec=OUTCOME)
    chat.run(Script({"blocks": [SEARCHING, FOUND], "say": "High.", "citations": [CITATION]}), spec=search())
    chat.run(Script({"thinking": "only"}))
    chat.run(Script({"tools": [{"name": "no such tool", "input": "{broken"}]}, {"say": " "}), **TOOLS)
    chat.run(Script({"fail": [400]}))
    with mcp_server(authority.issue_cert("localhost"), json_response=True) as url:
        tools = {"mcp_servers": [{"name": "s", "url": url}]}
        chat.run(Script(using("shoot", "flood", bytes=600_000), {"say": "seen"}), spec=tools)
    (cancelled := chat.admit(Script(calling("lookup", say="NEVER" + "MIND")), **TOOLS)).wait_for("waiting")
    cancelled.post("cancel")
    chat.speaking()[0].post("interrupt", {"immediate": True})
    chat.add(exchange("by", "hand"))
    fork, empty = chat.fork(through_sequence=4), Chat(api, api.expect(201, "POST", "/v1/sessions", {}))

    restored = elsewhere.import_export(client.export_sessions())
    assert restored.losses == [] and list(restored.session_ids) == [chat.id, fork.id, empty.id]
    for query in ({}, {"current": "true"}):
        assert without_ids(copy_of(chat, restored, elsewhere.api).messages(**query)) == without_ids(
            chat.messages(**query)
        )
    assert copy_of(fork, restored, elsewhere.api).texts(current="true") == fork.texts(current="true")
    copy = copy_of(chat, restored, elsewhere.api)
    assert all(
        copy.session[name] == chat.session[name] for name in ("tenant_key", "user_key", "session_key", "metadata")
    )
    assert elsewhere.get_session_media(copy.id, DIGEST) == PIXELS
    sent, sent_there = chat.sent_next(), copy.sent_next()
    assert all(sent.count(part) == sent_there.count(part) for part in ("NEVERMIND", SCREENSHOT, "High.", "deep"))
    assert elsewhere.get_usage_summary()[0].calls == 1


def test_an_export_holds_only_whose_it_is(api, new_api, connect):
    chats = [Chat(api, tenant_key=tenant, user_key=user) for tenant in "ab" for user in "uv"]

    def exported(caller, **whose):
        lines = map(json.loads, connect("sync", key=caller.key).export_sessions(**whose))
        return [line["session"]["id"] for line in lines if line["type"] == "session"]

    assert exported(api, tenant_key="b", user_key="u") == [chats[2].id]
    assert exported(api, tenant_key="a") == exported(new_api(api.app, tenant_key="a")) == [one.id for one in chats[:2]]
    assert exported(new_api(api.app, session_id=chats[1].id)) == [chats[1].id]
    with pytest.raises(ValueError, match="user_key"):
        exported(api, tenant_key="a", user_key=None)


def test_a_file_that_was_cut_short_is_named_and_a_whole_one_adds_the_rest(api, sync_client, elsewhere, tmp_path):
    chat = Chat(api, session_options={"retention": {"ttl_seconds": 3600}})
    chat.run(replaces=chat.run().id)
    chat.admit(Script(calling("lookup")), **TOOLS).wait_for("waiting")
    lines = list(sync_client.export_sessions())
    for broken in (lines[:7], [*lines[:7], lines[7][:20]], lines[1:], [], [*lines[:3], b'{"type": "Message"}']):
        with pytest.raises(ValueError, match=r"cut short|Line"):
            elsewhere.import_export(broken)
    (path := tmp_path / "export.jsonl").write_bytes(b"\xef\xbb\xbf" + b"".join(lines).replace(b"\n", b"\r\n") + b"\r\n")
    with path.open(encoding="utf-8") as file:
        assert (restored := elsewhere.import_export(path)) == elsewhere.import_export(file)
    [copy] = elsewhere.list_sessions()
    assert copy.retention == chat.session["retention"]
    assert copy_of(chat, restored, elsewhere.api).texts(current="true") == [*chat.texts(current="true"), ""]
    assert sync_client.import_export(path).session_ids == {chat.id: chat.id} and len(chat.messages()) == 6


def test_an_import_never_mixes_two_histories(api, sync_client, elsewhere):
    api.run(session_key="s")
    theirs = Chat.of(elsewhere.api.run(session_key="s"))
    with pytest.raises(ValueError, match="another history"):
        elsewhere.import_export(sync_client.export_sessions())
    assert len(theirs.messages()) == 2


def test_an_export_that_breaks_off_raises(api, client):
    def cut(response):
        response.stream = httpx2.ByteStream(b'{"type":"export","version":1}\n')

    client.wire.faults.append(cut)
    with pytest.raises(tk.Unreachable):
        list(client.export_sessions())


def test_a_key_whose_reply_was_lost_is_revoked(connect, admin):
    (client := connect("sync", key=admin.key)).wire.faults.append(lost)
    made = client.create_key(tenant_key="acme")
    assert made.key and [key.id for key in client.list_keys(tenant_key="acme") if not key.revoked_at] == [made.id]
