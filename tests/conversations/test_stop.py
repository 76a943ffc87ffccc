"""The immediate interrupt, and reading what was previewed."""

import json

import pytest

from tests.conversations.support import Chat, text
from tests.support.api import LOOKUP, MODELS, Script, calling, previewed, until
from tests.support.peers import hang
from tests.support.stack import eventually

NOW = {"immediate": True}


@pytest.fixture
def chat(api):
    return Chat(api)


def thinking(frames):
    return "".join(frame.data.get("thinking", "") for frame in frames)


@pytest.mark.parametrize("provider", MODELS)
def test_it_hangs_up_and_keeps_all_that_was_previewed(chat, provider):
    turn = chat.admit(script := Script({"thinking": "Hmm so.", "deltas": 5000, "gap_ms": 1}), provider=provider)
    frames = turn.frames()
    seen = until(frames, "output_text.delta")
    stopped = turn.post("interrupt", NOW)
    assert (stopped["status"], stopped["stop_reason"]) == ("completed", "interrupted")
    seen += frames
    [_, kept] = turn.finish().messages
    assert (kept["phase"], kept["content"]) == ("commentary", [text(previewed(seen))])
    assert chat.messages(include="reasoning")[1]["content"][0] == {"type": "thinking", "thinking": thinking(seen)}
    eventually(lambda: "hung_up_at" in script.requests[0])
    assert turn.api.get(f"{turn.path}/model-calls")["items"][0]["outcome"] == "cut_off"
    sent = chat.sent_next(provider=provider)
    assert previewed(seen).strip() in sent and sent.count("Hmm so.") == 1  # in the script alone
    assert turn.post("interrupt", NOW) == stopped


def test_before_the_first_word_it_stores_nothing_and_the_queue_goes_on(chat):
    turn, following = chat.admit(script := Script({"say": "x", "ttft_ms": 60_000})), chat.queue(Script())
    script.wait_for_requests()
    assert turn.post("interrupt", NOW)["stop_reason"] == "interrupted" and turn.finish().roles == ["user"]
    assert following.finish().output_text == "ok"


def test_it_overtakes_a_gentle_interrupt(chat):
    turn, _ = chat.speaking()
    assert turn.post("interrupt")["status"] == turn.post("interrupt", {"immediate": False})["status"] == "running"
    assert turn.post("interrupt", NOW)["status"] == "completed" and turn.finish().output_text == "one"


def test_an_earlier_replys_text_is_not_stored_again(chat, endpoint):
    fetch = {"name": "nvoken_fetch", "mode": "builtin"}
    step = {"say": "Fetching.", "tools": [{"name": "nvoken_fetch", "input": {"url": (page := endpoint(hang)).url}}]}
    turn = chat.admit(Script(step), spec={"tools": [fetch]})
    page.wait_for()
    assert turn.post("interrupt", NOW)["stop_reason"] == "interrupted"
    assert turn.finish().roles == ["user", "assistant", "tool"]
    assert turn.tool_results[0]["content"]["code"] == "tool_call_abandoned" and chat.sent_next()


def test_a_waiting_turn_ends_as_it_would_have(chat):
    turn = chat.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]})
    turn.wait_for("waiting")
    assert turn.post("interrupt", NOW)["stop_reason"] == "interrupted"


@pytest.mark.parametrize("body", [{}, {"immediate": "yes"}, {"immediate": True, "and": 1}, []])
def test_any_other_body_is_refused(chat, body):
    assert chat.run().post("interrupt", body, 400)["code"] == "invalid_request"


@pytest.mark.parametrize("provider", MODELS)
def test_reasoning_is_read_only_on_request_and_is_what_was_previewed(chat, provider):
    turn = chat.admit(script := Script({"thinking": "Let me see.", "say": "a b", "gate": True}), provider=provider)
    seen = until(turn.frames(), "output_text.delta")
    script.open_gate()
    turn.finish()
    assert thinking(seen) == "Let me see." and "Let me see" not in json.dumps(chat.messages()[1])
    assert chat.messages(include="reasoning")[1]["content"] == [
        {"type": "thinking", "thinking": "Let me see."},
        text("a b"),
    ]


def test_a_cursor_serves_only_its_own_order(api, chat):
    chat.run()
    cursor = api.get(f"{chat.path}/messages", limit=1)["next_cursor"]
    assert api.expect(400, "GET", f"{chat.path}/messages", cursor=cursor, order="desc")
    assert Chat(api).messages(order="desc") == []
