"""Chats, and what makes one turn of a request that comes twice."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.browsers.support import Browser, chunks_of, said
from tests.conversations.support import Chat, call, exchange, result
from tests.support.api import LOOKUP, MODELS, Script, calling, turn_body

REGENERATE = {"trigger": "regenerate-message"}


def turn_of(chunks):
    return chunks[0]["messageId"]


def test_the_same_message_makes_one_turn(api):
    browser, message = Browser(api), said("hello")
    with ThreadPoolExecutor(6) as pool:
        streams = list(pool.map(lambda _: browser.chat(message), range(6)))
    streams.append(Browser(api, spec=turn_body()["spec"]).chat(message))
    [turn] = api.pages("/v1/invocations")
    assert {(turn_of(chunks), chunks[-1]["finishReason"]) for chunks in streams} == {(turn["id"], "stop")}


def test_an_edit_is_made_once_and_a_late_retry_does_not_undo_it(api):
    browser = Browser(api)
    first = turn_of(browser.chat(said("first", "m")))
    browser.chat(said("second"))
    edits = {turn_of(browser.chat(said("edited", "m"), messageId="m")) for _ in range(2)}
    assert edits == {turn_of(browser.chat(said("first", "m")))} != {first}
    assert browser.texts() == ["edited", "ok"]


def test_a_regenerate_is_a_retry_only_while_it_is_live(api):
    browser, message = Browser(api), said(script := Script({"say": "one two", "gate": True}))
    first, again, retry = (
        next(chunks_of(browser.post(message, **members)))["messageId"] for members in ({}, REGENERATE, REGENERATE)
    )
    assert first != again == retry
    script.open_gate()
    browser.chat(message)
    assert turn_of(browser.chat(message, **REGENERATE)) != again
    assert browser.texts()[1:] == ["one two"]


def test_only_a_chat_id_opens_a_session_to_a_token(api):
    api.run(user_key="ann", session_key="c")
    chat, browser = Chat(api, user_key="ann", chat_id="old"), Browser(api, visible_tools=["lookup"])
    chat.add(
        [*exchange("  Where is\nit?", "Let me see."), call("lookup"), result("here"), *exchange("And?", "No more.")]
    )
    chat.run("from the backend")
    assert "chat_id" not in chat.fork().session and Chat(api, user_key="ann", chat_id="old").id == chat.id
    assert [session["id"] for session in api.pages("/v1/sessions", chat_id="old")] == [chat.id]
    browser.chat(said("new"), chat="new")
    listed = browser.pages("/v1/ui/chats", limit=1)
    assert [(one["id"], one["title"]) for one in listed] == [("new", "new"), ("old", "Where is it?")]
    messages = browser.messages("old")
    assert [message["role"] for message in messages] == ["user", "assistant"] * 3
    assert messages[1]["parts"][-1]["output"] == "here"
    assert browser.post(said("edited", messages[2]["id"]), chat="old").status_code == 400
    browser.chat(said("edited", messages[4]["id"]), chat="old", messageId=messages[4]["id"])
    assert chat.texts(current="true")[-3:] == ["No more.", "edited", "ok"]
    browser.expect(204, "DELETE", "/v1/ui/chats/old")
    api.expect(404, "GET", chat.path)
    api.expect(400, "POST", "/v1/sessions", {"agent_key": "agent", "chat_id": "c"})


def test_a_new_chat_takes_the_tokens_options(api):
    Browser(api, tenant_key="acme", session_options={"compaction": {"trigger_tokens": 5000}}).chat(said("hello"))
    [session] = api.pages("/v1/sessions", chat_id="c", tenant_key="acme", user_key="ann")
    assert session["compaction"]["trigger_tokens"] == 5000


def test_a_long_chat_opens_at_its_end(api):
    chat, browser = Chat(api, user_key="ann", chat_id="c"), Browser(api)
    for start in (0, 400):
        chat.add([message for number in range(start, start + 400) for message in exchange(str(number), "ok")])
    newest = browser.get("/v1/ui/ai-sdk/c/messages")
    older = browser.get("/v1/ui/ai-sdk/c/messages", cursor=newest["next_cursor"])
    asked = [message["parts"][0]["text"] for message in (older["messages"] + newest["messages"])[::2]]
    assert len(newest["messages"]) == 1000 and asked == list(map(str, range(800))) and "next_cursor" not in older


@pytest.mark.parametrize("provider", MODELS)
def test_every_providers_previews_agree_with_what_is_stored(api, provider):
    spec = turn_body(provider=provider, spec={"tools": [LOOKUP]})["spec"]
    browser = Browser(api, spec=spec, browser_tools=["lookup"])
    chunks = browser.chat(said(Script(calling("lookup", "lookup", say="one two", thinking="Hm, so.", gap_ms=20))))
    kinds, parts = [chunk["type"] for chunk in chunks], browser.messages()[1]["parts"]
    assert "data-turnkeep-stale" not in kinds and kinds.count("tool-input-available") == 2
    for kind in ("text", "reasoning"):
        streamed = "".join(chunk["delta"] for chunk in chunks if chunk["type"] == f"{kind}-delta")
        assert [part["text"] for part in parts if part["type"] == kind] == [streamed] * kinds.count(f"{kind}-start")


def test_a_call_that_was_cut_off_is_closed_and_no_word_is_repeated(api):
    step = calling("locate", say="one two", cut_json=True, stop="max_tokens", ttft_ms=100)
    chunks = Browser(api, browser_tools=["locate"]).chat(said(Script(step)))
    assert "".join(chunk.get("delta", "") for chunk in chunks) == "one two"
    assert "tool-input-available" not in [chunk["type"] for chunk in chunks] and chunks[-1]["finishReason"] == "length"


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user"},
        {"role": "user", "id": 7, "parts": []},
        {"role": "user", "id": "m", "parts": "text"},
        {"role": "user", "id": "a\0", "parts": [{"type": "text", "text": "x"}]},
        {"role": "user", "id": "m", "parts": [None, {"type": "text", "text": 7}]},
        said("x" * 300_000),
        said("x", "m", {"type": "file", "url": "data:text/html;base64,AAAA"}),
        said("x", "m", {"type": "file", "url": "data:image/png;base64,!"}),
        {"role": ["user"]},
        7,
    ],
    ids=range(10),
)
def test_a_bad_message_is_refused_and_makes_nothing(api, message):
    assert Browser(api).post(message).status_code == 400 and not api.pages("/v1/sessions")


def test_a_browsers_tool_is_given_to_no_claim(api):
    spec = turn_body(spec={"tools": [LOOKUP, LOOKUP | {"name": "locate"}]})["spec"]
    Browser(api, spec=spec, browser_tools=["locate"]).chat(said(Script(calling("locate"))))
    [turn] = api.pages("/v1/invocations", status="waiting")
    assert api.claim("locate") == api.claim("locate", invocation_id=turn["id"]) == []
