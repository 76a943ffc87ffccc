from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import turnkeep_client as tk
from turnkeep_client.frames import InvocationResult, InvocationUpdate, Resync, TextDelta

from tests.client.support import MODEL, DroppedAfterAPreview, lookup, lost, replaced
from tests.support.api import LOOKUP, Script, calling
from tests.support.stack import eventually

FLAVOURS = ("sync", "async")
# An App may have one live turn, so a second gets a real 429.
SECOND_API = {"TURNKEEP_APP_LIVE_TURNS": "1"}


@pytest.fixture(scope="module")
def second_api(stack):
    stack.start("serve2", **SECOND_API)
    url = stack.url("serve2")
    # The port opens before the API has subscribed to previews, and those that it misses are not sent again.
    eventually(lambda: requests.get(f"{url}/readyz").json().get("redis") == "ok")
    yield url
    stack.kill("serve2")


@pytest.mark.infrastructure
def test_streams_survive_the_api_being_killed_in_mid_message(stack, second_api, connect):
    script = Script(calling("lookup", say="Looking."), {"say": "It has shipped.", "gate": True})
    first, second = (connect(flavour, second_api, max_retries=2000) for flavour in FLAVOURS)
    turn = first.start(script.text, model=MODEL, tools=[lookup])
    seen = {"text": [], "frames": [], "transcript": []}
    streams = turn.text(), second.stream_invocation(turn.id), second.stream_session_transcript(turn.get().session_id)

    def has_previewed(name):
        return any(isinstance(frame, TextDelta) and frame.text == "It" for frame in seen[name])

    def wait_until(condition):
        """A follower that has failed raises its own error here, which a timeout would hide."""
        eventually(lambda: condition() or any(each.done() for each in following))
        for each in following:
            if each.done():
                each.result()
                pytest.fail("a stream ended before the turn did")

    with ThreadPoolExecutor() as pool:
        following = [pool.submit(seen[name].extend, stream) for name, stream in zip(seen, streams, strict=True)]
        try:
            wait_until(lambda: "Looking.\n\nIt" in seen["text"] and all(map(has_previewed, ["frames", "transcript"])))
            stack.kill("serve2")
            stack.start("serve2", **SECOND_API)
            wait_until(lambda: first.wire.resumed_streams + second.wire.resumed_streams >= 3)
        finally:
            script.open_gate()
        for each in following:
            each.result()

    assert (first.wire.resumed_streams, second.wire.resumed_streams) == (1, 2)
    assert seen["text"][-1] == "Looking.\n\nIt has shipped."
    assert all(seen["text"][-1].startswith(text) for text in seen["text"])
    assert "reconnected" in [frame.reason for frame in seen["frames"] if isinstance(frame, Resync)]
    updates = [frame for frame in seen["frames"] if isinstance(frame, InvocationUpdate)]
    assert [message.sequence for frame in updates for message in frame.new_messages] == [1, 2, 3]
    assert isinstance(seen["frames"][-1], InvocationResult)
    transcript = [message for frame in seen["transcript"] for message in getattr(frame, "messages", ())]
    assert [message.sequence for message in transcript] == [1, 2, 3, 4]
    assert len(script.requests) == 2


@pytest.mark.infrastructure
@pytest.mark.parametrize("flavour", FLAVOURS)
def test_the_servers_retry_after_is_honoured(second_api, connect, api, flavour):
    client, blocker = connect(flavour, second_api), api.admit(Script(calling("lookup")), spec={"tools": [LOOKUP]})
    client.wire.faults = [lambda _: blocker.post("cancel")]
    client.start("hi", model=MODEL)
    refusal, admission = client.wire.replies
    assert (refusal.status, admission.status) == (429, 202)
    assert admission.at - refusal.at >= 1


def test_a_retried_model_call_withdraws_its_preview(client):
    # The tool call holds the turn until the client is listening.
    script = Script(calling("lookup"), {"say": "One two.", "fail": ["cut"]})
    texts = list(client.start(script.text, model=MODEL, tools=[lookup]).text())
    assert (texts[:2], texts[-1]) == (["One", ""], "One two.")


def test_a_preview_that_is_replayed_after_a_drop_is_not_doubled(client):
    script = Script({"say": "One two.", "gate": True})
    texts = client.start(script.text, model=MODEL).text()
    client.wire.faults = [DroppedAfterAPreview]
    assert [next(texts) for _ in range(3)] == ["One", "", "One"]
    script.open_gate()
    assert list(texts) == ["One two."]


def test_a_stream_that_rotates_reconnects_and_learns_why(client):
    script = Script({"say": "One two.", "gate": True})
    turn = client.start(script.text, model=MODEL)
    texts = turn.text()
    assert next(texts) == "One"
    client.delete_session(turn.get().session_id)
    with pytest.raises(tk.NotFound):
        list(texts)


def test_lost_replies_repeat_nothing(client):
    ran = []

    def lookup(id: str):
        ran.append(id)

    client.wire.faults = [lost, replaced(503), None, lost, None, lost, None, lost]
    turn = client.start(Script(calling("lookup"), {"say": "done"}).text, model=MODEL, tools=[lookup])
    assert (turn.answer().text, ran, client.wire.faults) == ("done", ["o-0"], [])
    assert [each.id for each in client.list_invocations()] == [turn.id]

    waiting = client.start(Script(calling("lookup")).text, model=MODEL, tools=[lookup])
    client.wire.faults = [lost]
    assert waiting.nudge("hurry").deduped
    assert len(list(client.list_pending_inputs(waiting.id))) == 1

    session_id = waiting.get().session_id
    client.wire.faults = [lost]
    client.delete_session(session_id)
    with pytest.raises(tk.NotFound):
        client.delete_session(session_id)


def test_a_session_is_created_again_only_where_that_is_safe(sync_client):
    sync_client.wire.faults = [lost]
    with pytest.raises(tk.Unreachable):
        sync_client.create_session()
    sync_client.wire.faults = [lost]
    sync_client.create_session(agent_key="a", session_key="s")
    assert len(list(sync_client.list_sessions())) == 2


@pytest.mark.parametrize("faults", [[lost, lost], [None, lost, lost]], ids=["admitting", "following"])
def test_an_error_carries_the_key_that_continues_the_turn(connect, api, faults, caplog):
    client = connect("sync", max_retries=1)
    client.wire.faults = faults
    with pytest.raises(tk.Unreachable) as caught:
        client.run("hi", model=MODEL)
    answer = client.run("hi", model=MODEL, idempotency_key=caught.value.idempotency_key)
    assert [each.id for each in client.list_invocations()] == [answer.invocation.id]
    assert "Retrying" in caplog.text
    assert api.key not in f"{caplog.text} {caught.value!r} {client!r} {vars(client)}"


def test_a_page_in_place_of_a_stream_is_an_error_and_not_a_loop(client):
    turn = client.start("hi", model=MODEL)
    client.wire.faults = [replaced(200, content_type="text/html")]
    with pytest.raises(tk.ApiError, match="unexpected_response"):
        turn.answer()
