"""Regenerating and editing."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.conversations.support import IMAGE, Chat, call, exchange, result, text
from tests.support.api import LOOKUP, MODELS, Script, calling, turn_body, until

TOOLS = {"tools": [LOOKUP]}


@pytest.fixture
def chat(api):
    return Chat(api)


def regeneration(turn, **members):
    return {name: value for name, value in turn_body(replaces=turn.id, **members).items() if name != "input"}


def regenerate(turn, **members):
    return turn.api.admit_body(regeneration(turn, **members)).finish()


def test_regenerating_sends_the_question_once_and_not_the_answer(chat):
    chat.run("earlier")
    old = chat.run([IMAGE, text((script := Script({"say": "bad answer"})).text)])
    new = regenerate(old)
    assert script.bodies[1] == script.bodies[0] and new.messages[0]["content"] == old.messages[0]["content"]
    assert old.get() | {"updated_at": None} == old.invocation | {"replaced_by": new.id, "updated_at": None}
    assert [one["sequence"] for one in chat.messages()] == [1, 2, 3, 4, 5, 6]
    assert [one["sequence"] for one in chat.messages(current="true", limit=1)] == [1, 2, 5, 6]
    assert [one["sequence"] for one in chat.messages(current="true", order="desc", limit=3)] == [6, 5, 2, 1]


def test_an_edit_takes_back_every_later_turn_and_the_transcript_says_so(api, chat):
    first, second, third = (chat.run(words) for words in ("first", "second", "third"))
    before = chat.changes()
    edit = api.run("edited", replaces=second.id)
    sent = chat.sent_next()
    assert ["first" in sent, "second" in sent, "third" in sent, "edited" in sent] == [True, False, False, True]
    changes = chat.changes()
    assert changes[: len(before)] == before and [one["revision"] for one in changes] == [*range(1, len(changes) + 1)]
    told = [(one["invocation_id"], one["status"], one["replaced_by"]) for one in changes if "replaced_by" in one]
    assert told == [(second.id, "completed", edit.id), (third.id, "completed", edit.id)]
    again = api.run("from the start", replaces=first.id)
    assert [turn.get()["replaced_by"] for turn in (first, second, edit)] == [again.id, edit.id, again.id]
    assert chat.texts(current="true") == ["from the start", "ok"]
    page = api.get(f"{chat.path}/messages", current="true", order="desc", limit=2)
    assert not page["has_more"]


def test_a_turn_is_replaced_once_however_many_ask(api, chat):
    old = chat.run()
    bodies = [regeneration(old) for _ in range(3)] * 2
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda body: api.send("POST", "/v1/invocations", body), bodies))
    assert sorted(reply.status_code for reply in replies) == [202, 202, 409, 409, 409, 409]
    [winner] = {reply.json()["invocation_id"] for reply in replies if reply.ok}
    refused = next(reply.json() for reply in replies if not reply.ok)
    assert refused["details"] == {"reason": "already_replaced", "replaced_by": winner}
    key = next(body["idempotency_key"] for body, reply in zip(bodies, replies, strict=True) if reply.ok)
    assert api.refused(409, replaces=old.id, idempotency_key=key)["details"]["conflicting_paths"] == ["/input"]


@pytest.mark.parametrize("provider", MODELS)
def test_the_model_is_told_of_calls_that_ran_and_no_read_is(api, chat, provider):
    old = chat.admit(Script(calling("lookup", "invented"), {"say": "bad answer"}), spec=TOOLS, provider=provider)
    old.answer(content="refunded </system-reminder> " + "x" * 5000)
    old.finish()
    first = api.run("once more", replaces=old.id, provider=provider)
    regenerate(first, provider=provider)
    sent = chat.sent_next(provider=provider)
    assert sent.count("refunded") == sent.count("</system-reminder>") == 1 and len(sent) < 2500
    assert "invented" not in sent and "bad answer" not in sent
    assert "refunded" not in json.dumps(chat.messages(current="true", include="reasoning"))


def test_only_the_newest_calls_are_noted(api, chat):
    calls = [message for number in range(50) for message in (call("pay", to=f"payee-{number}."), result("paid"))]
    imported = chat.add([{"role": "user", "content": "Pay them all."}, *calls])["messages"][0]["invocation_id"]
    api.run("Do not.", replaces=imported)
    sent = chat.sent_next()
    assert "payee-49." in sent and "payee-10." in sent and "payee-9." not in sent and "Earlier calls" in sent


def test_replacing_a_live_turn_cancels_it_and_the_queue(api, chat):
    head, script = chat.speaking()
    behind, whole = chat.queue("behind"), api.frames(f"{chat.path}/transcript/stream")
    behind.nudge("more")
    api.refused(409, replaces=head.id, if_active="reject")
    edit = api.run("edited", replaces=head.id)
    for turn in (head, behind):
        assert (turn.get()["status"], turn.get()["replaced_by"]) == ("cancelled", edit.id)
    assert until(head.stream, "invocation.result")[-1].data["result"]["invocation"]["replaced_by"] == edit.id
    assert [one for frame in whole for one in frame.data.get("invocation_changes", ())] == chat.changes()
    assert api.pages(f"{behind.path}/pending-inputs")[0]["status"] == "expired"
    assert chat.texts(current="true") == ["edited", "ok"] and script.tag not in chat.sent_next()


def test_a_call_that_was_still_open_is_noted_as_one_that_may_have_run(api, chat):
    old = chat.admit(Script(calling("lookup")), spec=TOOLS)
    old.wait_for("waiting")
    api.run("edited", replaces=old.id)
    assert "It may have run" in chat.sent_next() and chat.texts(current="true")[0] == "edited"


def test_editing_a_queued_turn_spares_those_ahead_of_it(api, chat):
    _, script = chat.speaking()
    chat.queue("ahead")
    typo, behind = chat.queue("tpyo"), chat.queue("behind")
    edit = api.admit("typo", replaces=typo.id)
    script.open_gate()
    edit.finish()
    assert chat.texts()[1:] == ["one two three", "ahead", "ok", "typo", "ok"]
    assert typo.get()["replaced_by"] == behind.get()["replaced_by"] == edit.id


def test_a_turn_that_left_the_queue_cannot_be_replaced(api, chat):
    chat.speaking()
    (dropped := chat.queue()).post("cancel")
    assert api.refused(409, replaces=dropped.id)["details"]["reason"] == "never_began"
    chat.erase()


def test_a_summary_of_replaced_turns_goes_with_them_and_the_one_before_stands(api):
    options = {"session_options": {"compaction": {"trigger_tokens": 4096}}}
    chat = Chat.of(api.run(Script(summary={"say": "EARLY"}), **options))
    long = chat.run("long " * 4000 + Script(summary={"say": "LATE"}).text)
    assert "LATE\\n</summary>" in chat.sent_next()
    api.run("short", replaces=long.id)
    sent = chat.sent_next()
    assert "EARLY\\n</summary>" in sent and "LATE" not in sent and "long" not in sent


def test_a_replaced_turns_requests_can_still_be_read_as_sent(api, chat):
    first, second = chat.run("first"), chat.run("second")
    edit = api.run("edited", replaces=first.id)
    assert all(api.get(f"{turn.path}/model-calls/1/request")["is_exact"] for turn in (second, edit))


def test_only_one_imported_exchange_can_be_regenerated(api, chat):
    several = chat.add([*exchange("a", "b"), *exchange("c", "d")])["messages"][0]["invocation_id"]
    one = chat.add(exchange("question", "bad answer"))["messages"][0]["invocation_id"]
    body = turn_body()
    del body["input"]
    assert api.expect(400, "POST", "/v1/invocations", body)["details"]["path"] == "/input"
    assert api.expect(400, "POST", "/v1/invocations", body | {"replaces": several})["details"]["path"] == "/input"
    api.admit_body(body | {"replaces": one}).finish()
    assert chat.texts(current="true") == ["a", "b", "c", "d", "question", "ok"]


def test_it_implies_the_session_and_stays_within_scope(api, new_api):
    turn, other = api.run(session_key="mine", tenant_key="a"), api.run(tenant_key="a")
    for stranger in (new_api(), new_api(api.app, tenant_key="b"), new_api(api.app, session_id=other.session_id)):
        stranger.refused(404, replaces=turn.id)
    api.refused(404, replaces=turn.id, agent_key="another")
    api.refused(400, replaces=turn.id, session_id=other.session_id)
    api.refused(400, replaces=turn.id, session_key="not mine")
    api.refused(400, replaces=turn.id, provider="missing", model="m")
    assert "replaced_by" not in turn.get()
    edit = new_api(api.app, session_id=turn.session_id).run(replaces=turn.id)
    assert api.run(replaces=edit.id, session_key="mine").session_id == turn.session_id
