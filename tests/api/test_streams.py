import json

from models.rules import lifecycle
from models.settings import settings
from models.storage.store import Store
from tests.support.api import LOOKUP, Script, calling, previewed, turn_body, until

HELD = {"say": "one two three", "gate": True}


def test_previews_lead_to_the_result_and_the_end(api):
    script = Script(HELD | {"thinking": "hmm"})
    turn = api.admit(script)
    stream = turn.frames()
    frames = until(stream, "output_text.delta")
    script.open_gate()
    frames += stream
    assert previewed(frames) == "one two three"
    assert [frame.data["thinking"] for frame in frames if frame.type == "thinking.delta"] == ["hmm"]
    result, end = frames[-2:]
    assert result.data["result"] == api.get(f"{turn.path}/result")
    assert (end.data["reason"], end.data["resume_cursor"]) == ("terminal", result.id)
    assert all(bool(frame.id) == frame.type.startswith("invocation.") for frame in frames)
    assert all(frame.data["invocation"]["ended_at"] is None for frame in frames if frame.type == "invocation.update")


def test_a_late_listener_gets_the_message_from_its_start(api):
    turn = api.admit(Script({"say": "word " * 2000, "gap_ms": 2}))
    early, seen = turn.frames(), []
    while len(previewed(seen)) < 100:
        seen.append(next(early))
    for path in (turn.path, f"{turn.session_path}/transcript"):
        assert previewed(until(api.frames(f"{path}/stream"), "output_text.delta")).startswith(previewed(seen))
    turn.post("cancel")


def test_admission_can_be_the_stream(api):
    headers, body = {"Accept": "text/event-stream"}, turn_body("ping", provider="echo", model="echo")
    frames = list(api.frames("/v1/invocations", "POST", body, headers=headers))
    assert frames[0].type == "invocation.accepted"
    assert previewed(frames) == frames[-2].data["result"]["output_text"] == "This is echo, not a model. You said: ping"
    replayed = [frame.type for frame in api.frames("/v1/invocations", "POST", body, headers=headers)]
    assert replayed == ["invocation.accepted", "invocation.result", "stream.end"]


def test_a_settled_turn_gives_its_result_whatever_the_cursor(api):
    turn = api.run()
    result, _ = turn.frames()
    assert [frame.type for frame in turn.frames(cursor=result.id)] == ["invocation.result", "stream.end"]


def test_a_resumed_stream_has_each_message_once(api):
    turn = api.admit(Script(calling("lookup"), calling("lookup"), {"say": "done"}), spec={"tools": [LOOKUP]})
    sequences, resume = [], {}
    for _ in range(2):
        turn.wait_for("waiting")
        update = next(turn.frames(headers=resume))
        sequences += [message["sequence"] for message in update.data["new_messages"]]
        resume = {"Last-Event-ID": update.id}
        turn.answer()
    assert sequences == [1, 2, 3, 4]
    assert (
        len(
            until(turn.frames(cursor=update.id, headers={"Last-Event-ID": "ignored"}), "invocation.result")[-1].data[
                "result"
            ]["messages"]
        )
        == 6
    )
    api.expect(400, "GET", f"{api.run().path}/stream", cursor=update.id)


def test_deltas_can_be_turned_off(api):
    script = Script(HELD)
    frames = api.admit(script).frames(deltas="false")
    script.open_gate()
    assert {frame.type for frame in frames} == {"invocation.update", "invocation.result", "stream.end"}


def test_a_retried_call_withdraws_its_previews(api):
    frames = list(api.admit(Script({"say": "one two", "ttft_ms": 300, "fail": ["cut"]})).frames())
    assert [frame.type for frame in frames].count("stream.resync") == 1
    assert previewed(frames) == "one two"


def test_a_large_turn_streams_whole(api):
    script = Script({"say": "x" * 100_000 + " y", "gate": True})
    stream = api.admit(script).frames()
    script.open_gate()
    assert len(list(stream)[-2].data["result"]["output_text"]) == 100_002


def test_a_lost_notice_is_found_by_the_poll(api, db):
    turn = api.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]})
    turn.wait_for("waiting")
    frames = turn.frames()
    store = Store(db, settings().lease)
    change = store.change(state := store.load_turn(None, turn.id))
    lifecycle.cancel(change.of(state.turn))
    store.commit(change)  # and tells nobody
    assert list(frames)[-2].data["result"]["invocation"]["status"] == "cancelled"


def test_the_transcript_stream_follows_a_session_until_it_is_idle(api):
    api.run(session_key="s")
    first, second = Script(HELD), Script(HELD)
    turn = api.admit(first, session_key="s")
    stream = api.frames(f"{turn.session_path}/transcript/stream")
    frames = until(stream, "output_text.delta")
    api.admit(second, session_key="s", if_active="supersede")
    frames += until(stream, "output_text.delta")
    second.open_gate()
    frames += stream
    updates = [frame for frame in frames if frame.type == "transcript.update"]
    assert [message["sequence"] for frame in updates for message in frame.data["messages"]] == [1, 2, 3, 4, 5]
    changes = [change for frame in updates for change in frame.data["invocation_changes"]]
    path = f"{turn.session_path}/transcript"
    assert changes == api.get(path, page_token=api.get(path)["next_page_token"])["invocation_changes"]
    assert previewed(frames) == "one two three"
    assert [frame.type for frame in api.frames(f"{path}/stream", cursor=updates[-1].id)] == ["stream.end"]


def test_a_frame_is_one_line_by_any_definition_of_a_line(api):
    text = "a\u2028b\u2029c\x85d"
    turn = api.run(Script({"say": text}))
    lines = api.send("GET", f"{turn.path}/stream").content.decode().splitlines()
    result, _ = [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: ")]
    assert result["result"]["output_text"] == text


def test_a_stream_that_follows_an_admission_and_its_erasure_at_once_shows_nothing(api):
    turn = api.admit(Script({"gate": True}))
    api.expect(204, "DELETE", turn.session_path)
    api.expect(404, "GET", f"{turn.path}/stream")
