"""Reads of more than a page of bytes."""

import pytest

from tests.support.api import LOOKUP, Script, calling, until

ROUNDS, RESULT = 3, "é\u2028" + "x" * 250_000
SEQUENCES = list(range(1, 2 * ROUNDS + 3))


@pytest.fixture
def long_turn(api):
    """Waits for one more result, after about 3 MB of others."""
    steps = [calling(*["lookup"] * 4, say=f'"{number}"\u2028') for number in range(ROUNDS)]
    turn = api.admit(
        Script(*steps, calling("lookup"), {"say": "end"}), spec={"tools": [LOOKUP], "limits": {"max_iterations": 9}}
    )
    for _ in steps:
        turn.answered = turn.pending_calls()
        turn.answer(*turn.answered, content=RESULT)
    turn.wait_for("waiting")
    return turn


def sequences(messages):
    return [message["sequence"] for message in messages]


def test_a_long_transcript_comes_in_pages_with_nothing_lost(api, long_turn):
    path = long_turn.session_path
    assert api.get(f"{path}/messages")["has_more"]
    assert sequences(api.pages(f"{path}/messages")) == SEQUENCES
    pages = [api.get(f"{path}/transcript")]
    while token := pages[-1]["next_page_token"]:
        pages.append(api.get(f"{path}/transcript", page_token=token))
    assert sequences(message for page in pages for message in page["messages"]) == SEQUENCES
    assert long_turn.answer(*long_turn.answered, content=RESULT)["results"][0]["deduplicated"]
    long_turn.post("cancel")
    messages, frames = api.pages(f"{path}/messages"), api.frames(f"{path}/transcript/stream")
    assert [message for frame in frames for message in frame.data.get("messages", ())] == messages
    assert (long_turn.finish().output_text, long_turn.messages) == (None, messages)


def test_a_long_turn_catches_up_in_pages_and_ends_with_its_whole_result(api, long_turn):
    frames, updates = long_turn.frames(), []
    while sum(len(update.data["new_messages"]) for update in updates) < len(SEQUENCES):
        updates += until(frames, "invocation.update")
    assert len(updates) > 1
    assert sequences(message for update in updates for message in update.data["new_messages"]) == SEQUENCES
    assert next(long_turn.frames(cursor=updates[0].id)).data["new_messages"] == updates[1].data["new_messages"]
    long_turn.answer()
    *_, result, end = frames
    assert long_turn.finish().output_text == '"0"\u2028"1"\u2028"2"\u2028end'
    assert long_turn.messages == api.pages(f"{long_turn.session_path}/messages")
    assert result.data["result"] == api.get(f"{long_turn.path}/result")
    assert [frame.data for frame in long_turn.frames()] == [result.data, end.data]


def test_a_list_of_large_items_comes_in_pages(api):
    turn = api.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]})
    turn.wait_for("waiting")
    nudges = [turn.nudge("x" * 600_000)["pending_input_id"] for _ in range(3)]
    assert len(api.get(f"{turn.path}/pending-inputs")["items"]) == 2
    assert [nudge["id"] for nudge in api.pages(f"{turn.path}/pending-inputs")] == nudges


def test_turns_and_status_changes_with_large_outputs_come_in_pages(api):
    submit = {"tools": [{"name": "nvoken_submit_output", "input": {"text": RESULT}}]}
    spec = {"structured_output": {"schema": {"type": "object"}}}
    turns = [api.run(Script(submit, {"say": "ok"}), spec=spec, session_key="s") for _ in range(6)]
    assert api.get("/v1/invocations")["has_more"]
    assert [turn["id"] for turn in api.pages("/v1/invocations")] == [turn.id for turn in reversed(turns)]
    frames = api.frames(f"{turns[0].session_path}/transcript/stream")
    pages = [changes for frame in frames if (changes := frame.data.get("invocation_changes"))]
    assert len(pages) > 1 and [change["revision"] for page in pages for change in page] == list(range(1, 19))
