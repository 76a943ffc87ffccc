"""Forks, and the media that they share."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conversations.support import DIGEST, IMAGE, PIXELS, Chat, call, exchange, result, text
from tests.support.api import LOOKUP, MODELS, Script, calling, unique


@pytest.fixture
def chat(api):
    return Chat(api)


def said(chat):
    return [{name: one.get(name) for name in ("sequence", "role", "content", "phase")} for one in chat.messages()]


def media(chat):
    return chat.api.send("GET", f"{chat.path}/media/{DIGEST}")


def copies(stack, *chats):
    return stack.sql("SELECT count(*) FROM media WHERE session_id = ANY(%s)", [chat.id for chat in chats])[0][0]


def test_a_fork_has_the_history_and_options_and_has_spent_nothing(api):
    options = {"metadata": {"title": "t"}, "retention": {"ttl_seconds": 3600}, "compaction": {"trigger_tokens": 5000}}
    source = Chat.of(api.run("first", tenant_key="a", user_key="u", session_key="s", session_options=options))
    source.run("second")
    spent, fork = api.get("/v1/usage/daily"), source.fork(session_key="branch")
    for name in ("agent_id", "tenant_key", "user_key", "metadata", "retention", "compaction"):
        assert fork.session[name] == source.session[name]
    assert fork.session["forked_from"] == {"session_id": source.id, "through_sequence": 4}
    assert fork.session == api.get(fork.path) and fork.session["expires_at"] > api.get(source.path)["expires_at"]
    assert said(fork) == said(source) and not {one["id"] for one in fork.messages()} & {
        one["id"] for one in source.messages()
    }
    turns = api.pages("/v1/invocations", session_id=fork.id)
    assert [turn["id"] for turn in turns[::-1]] == [change["invocation_id"] for change in fork.changes()]
    assert [fork.session["usage"], *(turn["usage"] for turn in turns)] == [None] * 3 and api.get(
        "/v1/usage/daily"
    ) == spent
    api.run("edited", replaces=turns[0]["id"])
    assert fork.texts(current="true") == ["first", "ok", "edited", "ok"] and source.texts(current="true")[2] == "second"


@pytest.mark.parametrize(("through", "cut"), [(0, 0), (1, 1), (2, 1), (3, 1), (4, 4), (5, 5)])
def test_the_cut_leaves_no_tool_call_open(chat, through, cut):
    both = {"role": "assistant", "content": call("a", "1")["content"] + call("b", "2")["content"]}
    question, answer = exchange("question", "answer")
    chat.add([question, both, result("r", "2"), result("r", "1"), answer])
    fork = chat.fork(through_sequence=through)
    assert said(fork) == said(chat)[:cut] and fork.session["forked_from"]["through_sequence"] == cut
    assert fork.sent_next(provider=[*MODELS][through % len(MODELS)])


def test_a_live_turn_goes_on_in_the_source_alone(api, chat):
    turn = chat.admit(Script(calling("lookup"), {"say": "ok"}), spec={"tools": [LOOKUP]})
    turn.wait_for("waiting")
    queued, fork = chat.queue(), chat.fork()
    [copy] = api.pages("/v1/invocations", session_id=fork.id)
    assert (copy["stop_reason"], fork.session["active_invocation_id"], len(fork.messages())) == ("interrupted", None, 1)
    turn.answer()
    assert queued.finish().output_text == "ok" and len(fork.messages()) == 1 and fork.sent_next()


def test_a_fork_shows_what_was_current_at_its_cut(api, chat):
    api.run("edited", replaces=chat.run("original").id)
    before, after = chat.fork(through_sequence=2), chat.fork()
    assert (before.texts(current="true"), after.texts(current="true")) == (["original", "ok"], ["edited", "ok"])
    assert "original" in before.sent_next() and "original" not in after.sent_next()
    *_, edit, original = api.pages("/v1/invocations", session_id=after.id)
    assert original["replaced_by"] == edit["id"] and "replaced_by" not in json.dumps(before.changes())


def test_a_summary_is_kept_only_if_it_holds_nothing_beyond_the_cut(api):
    chat = Chat.of(api.run("first", session_options={"compaction": {"trigger_tokens": 4096}}))
    chat.run("long " * 4000)
    chat.run("third")
    early, late = chat.fork(through_sequence=2), chat.fork()
    chat.erase()
    assert "summary of the conversation" not in early.sent_next()
    assert "long long" not in late.sent_next() and len(api.get(f"{late.run().path}/model-calls")["items"]) == 1


def test_a_retry_makes_no_second_fork(api, chat):
    chat.run()
    with ThreadPoolExecutor() as pool:
        forks = set(pool.map(lambda _: chat.fork(idempotency_key="k", session_key="s").id, range(4)))
    chat.run()
    assert forks == {chat.fork(idempotency_key="k", session_key="s").id} and len(api.pages("/v1/sessions")) == 2
    conflict = chat.try_fork(409, idempotency_key="k", session_key="s", through_sequence=0)
    assert conflict["details"]["conflicting_paths"] == ["/through_sequence"]
    assert chat.try_fork(409, session_key="s")["details"]["reason"] == "session_key_taken"
    assert chat.try_fork(400, through_sequence=5)["details"]["path"] == "/through_sequence"


def test_media_come_back_as_files_that_no_browser_runs(api, chat):
    assert media(chat).status_code == 404
    chat.run([IMAGE, text("What is this?")])
    reply = media(chat)
    assert (reply.content, reply.headers["Content-Type"]) == (PIXELS, "image/png")
    assert (
        reply.headers["X-Content-Type-Options"] == "nosniff" and "sandbox" in reply.headers["Content-Security-Policy"]
    )
    assert media(Chat(api)).status_code == 404 and api.expect(400, "GET", f"{chat.path}/media/sha256:00")


def test_forks_share_media_and_each_outlives_the_others(chat, stack):
    chat.run(secret := unique())
    chat.run([IMAGE, text("What is this?")])
    before, child = chat.fork(through_sequence=2), chat.fork()
    family = [chat, child, child.fork(), chat.fork(), chat.fork()]
    family[3].run([IMAGE, text("The same again.")])
    assert copies(stack, *family) == 2 and media(before).status_code == 404
    while family:
        assert all(media(member).content == PIXELS for member in family)
        assert IMAGE["source"]["data"] in family[-1].sent_next()
        family.pop(0).erase()
    assert secret in before.sent_next() and not copies(stack, before)
    before.erase()
    assert secret not in stack.dump()


def test_retention_of_the_source_leaves_the_fork_whole(api, stack):
    chat = Chat(api, session_options={"retention": {"ttl_seconds": 3600}})
    chat.run([IMAGE, text("What is this?")])
    fork = chat.fork()
    stack.sql("UPDATE sessions SET expires_at = now() WHERE id = %s", chat.id)
    stack.cli("sweep", own_process=True)
    assert api.expect(404, "GET", chat.path) and media(fork).content == PIXELS and fork.sent_next()


def test_a_fork_that_races_erasures_is_whole_or_is_not_made(api):
    for _ in range(8):
        (chat := Chat(api)).add([{"role": "user", "content": [IMAGE]}])
        child, survivor = chat.fork(), chat.fork()
        requests = [("POST", f"{one.path}/fork", {"idempotency_key": "k"}) for one in (chat, child, survivor)]
        requests += [("DELETE", one.path) for one in (chat, child)]
        with ThreadPoolExecutor() as pool:
            replies = list(pool.map(lambda request: api.send(*request), requests))
        assert {reply.status_code for reply in replies} <= {201, 204, 404}
        for made in [survivor, *(Chat(api, reply.json()) for reply in replies if reply.status_code == 201)]:
            assert len(made.messages()) == 1 and media(made).content == PIXELS
