"""Turns that wait behind the live one."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conversations.support import IMAGE, Chat, text
from tests.support.api import LOOKUP, Script, calling, previewed, turn_body, until
from tests.support.stack import eventually


@pytest.fixture
def chat(api):
    return Chat(api)


def waiting(chat, **members):
    turn = chat.admit(Script(calling("lookup"), {"say": "ok"}), spec={"tools": [LOOKUP]}, **members)
    turn.wait_for("waiting")
    return turn


def order_of_turns(chat):
    return list(dict.fromkeys(message["invocation_id"] for message in chat.messages()))


def test_queued_turns_run_in_order_and_their_input_joins_when_they_do(api, chat):
    head, script = chat.speaking()
    second, third = chat.queue([text("second"), IMAGE]), chat.queue("third")
    assert (second.ack["status"], second.get()["status"]) == ("queued", "queued")
    assert [block["type"] for block in second.get()["queued_input"]] == ["text", "image"]
    assert api.get(chat.path)["active_invocation_id"] == head.id and len(chat.messages()) == 1
    assert [one["id"] for one in api.pages("/v1/invocations", status="queued")] == [third.id, second.id]
    assert api.get(f"{third.path}/result")["messages"] == []
    script.open_gate()
    assert third.finish().ending == ("completed", "end_turn") and "queued_input" not in second.get()
    assert chat.texts()[1:] == ["one two three", "second", "ok", "third", "ok"]
    assert [change["status"] for change in chat.changes() if change["invocation_id"] == third.id] == [
        "queued",
        "running",
        "completed",
    ]


def test_with_no_live_turn_it_is_an_ordinary_admission(chat):
    assert chat.queue("hello").finish().roles == ["user", "assistant"]


@pytest.mark.parametrize("ending", ["cancel", "interrupt", "deadline", "refusal"])
def test_the_next_turn_begins_however_the_head_ends(api, chat, ending):
    script = Script(calling("lookup"), {"say": "x", "fail": [400]})
    limits = {"waiting_timeout_seconds": 1} if ending == "deadline" else {}
    head = chat.admit(script, spec={"tools": [LOOKUP], "limits": limits})
    following = chat.queue(asked := Script())
    if ending != "deadline":
        head.wait_for("waiting")
    if ending == "refusal":
        head.answer()
    elif ending != "deadline":
        head.post(ending)
        assert "queued_input" not in following.get()  # in the same commit
    assert following.finish().ending == ("completed", "end_turn") and asked.tag in str(asked.bodies[0])


def test_a_queued_turn_has_no_clock_and_nothing_is_due(api, chat, stack):
    head, following = waiting(chat), chat.queue(spec={"limits": {"total_timeout_seconds": 2}})
    assert stack.sql("SELECT due_at FROM invocations WHERE id = %s", following.id) == [(None,)]
    eventually(lambda: stack.sql("SELECT now() > deadline_at FROM invocations WHERE id = %s", following.id)[0][0])
    head.answer()
    assert following.finish().ending == ("completed", "end_turn")
    assert following.invocation["deadline_at"] > following.invocation["ended_at"]


@pytest.mark.parametrize("how", ["cancel", "interrupt"])
def test_a_queued_turn_that_is_stopped_leaves_the_rest_as_it_was(chat, how):
    head, script = chat.speaking()
    dropped, kept = chat.queue("never mind"), chat.queue("kept")
    frames = dropped.frames()
    assert dropped.post(how)["queued_input"] == [text("never mind")]
    assert until(frames, "invocation.result")[-1].data["result"]["messages"] == []
    script.open_gate()
    kept.finish()
    sent = chat.sent_next()
    assert "never mind" not in sent and "one two three" in sent and head.finish().output_text == "one two three"


def test_open_streams_lose_no_word_to_the_queue(api, chat):
    head, script = chat.speaking()
    whole = api.frames(f"{chat.path}/transcript/stream")
    seen = until(whole, "output_text.delta")
    dropped, following = chat.queue(), chat.queue(Script({"say": "four five"}))
    dropped.post("cancel")
    late, own = head.frames(), following.frames()
    script.open_gate()
    assert {frame.type for frame in until(head.stream, "invocation.result")[:-1]} == {"output_text.delta"}
    assert previewed(list(late)) == "one two three"
    assert previewed(seen + list(whole)) == "one two threefour five"
    own = list(own)
    assert previewed(own) == "four five" and own[-2].data["result"]["invocation"]["id"] == following.id


def test_a_nudge_to_a_queued_turn_follows_its_input(chat):
    head, following = waiting(chat), chat.queue("question")
    following.nudge("and this")
    head.answer()
    assert following.finish().roles == ["user", "user", "assistant"]
    assert chat.texts()[-3:] == ["question", "and this", "ok"]


def test_thirty_two_may_wait_and_racing_ones_each_run_once(api, chat):
    head = waiting(chat)
    bodies = [turn_body(str(number), session_id=chat.id, if_active="queue") for number in range(32)]
    with ThreadPoolExecutor(4) as pool:
        turns = list(pool.map(api.admit_body, bodies + bodies[:8]))
    refusal = api.refused(409, session_id=chat.id, if_active="queue")
    assert (refusal["code"], refusal["details"]["reason"]) == ("session_invocation_active", "queue_full")
    head.answer()
    assert {turn.finish().ending for turn in turns} == {("completed", "end_turn")}
    admitted = [change["invocation_id"] for change in chat.changes() if change["status"] == "queued"]
    assert order_of_turns(chat) == list(dict.fromkeys(admitted)) and len(order_of_turns(chat)) == 33


@pytest.mark.parametrize("if_active", ["supersede", "interrupt"])
def test_a_turn_that_stops_the_head_takes_its_place(chat, if_active):
    head, last = waiting(chat), chat.queue()
    urgent = chat.admit(if_active=if_active)
    last.finish()
    assert order_of_turns(chat) == [head.id, urgent.id, last.id]


def test_interrupting_a_head_in_mid_call_stops_none_of_the_queue(api, chat):
    head, script = chat.speaking()
    last = chat.queue()
    with ThreadPoolExecutor() as pool:
        urgent = pool.submit(chat.admit, if_active="interrupt")
        eventually(lambda: len(api.pages("/v1/invocations", status="queued")) == 2)
        script.open_gate()
    assert head.get()["stop_reason"] == "interrupted" and last.finish().ending == ("completed", "end_turn")
    assert order_of_turns(chat) == [head.id, urgent.result().id, last.id]


def test_a_queued_turn_keeps_its_own_key_until_it_runs(chat, stack):
    head, script = waiting(chat), Script()
    following = chat.queue(script, headers={"X-Anthropic-Api-Key": "own-key"})
    assert "own-key" not in stack.dump()
    head.answer()
    assert following.finish() and script.requests[0]["key"] == "own-key"


def test_erasing_the_session_ends_a_queued_turns_stream(api, chat):
    waiting(chat)
    frames = (following := chat.queue()).frames()
    chat.erase()
    assert list(frames)[-1].data["reason"] == "rotate" and api.expect(404, "GET", following.path)
