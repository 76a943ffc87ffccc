import json
import re

import pytest
from turnkeep_client import Client

from tests.support.api import LOOKUP, Script, calling
from tests.support.stack import eventually
from tests.upgrade.ended import medium, text

DONE = {"say": "Done."}
PROVIDERS = ["claude", "gpt", "gemini", "text"]


def calls_of(turn):
    return turn.api.get(f"{turn.path}/model-calls")["items"]


def requests_of(turn):
    return [turn.api.get(f"{turn.path}/model-calls/{call['number']}/request") for call in calls_of(turn)]


def test_every_try_is_on_record_with_the_providers_words_less_any_key(api, named):
    said = "Slow down, key-of-claude, and also sk-ant-api03-abc***xyz."
    script = Script(calling("lookup", say="a b", gap_ms=1, fail=[[503, said], "cut"]), DONE | {"ttft_ms": 50})
    turn = api.admit(script, provider="claude", model="m", spec={"tools": [LOOKUP]})
    turn.answer()
    failed, cut, called, last = calls = calls_of(turn.finish())
    outline = [(call["number"], call["iteration"], call["outcome"]) for call in calls]
    assert outline == [(1, 1, "failed"), (2, 1, "cut_off"), (3, 1, "ok"), (4, 2, "ok")]
    message = "Slow down, <key>, and also <key>"
    assert failed["error"] == {"status": 503, "type": "api_error", "message": message, "request_id": "req_scripted"}
    assert (failed["first_token_ms"], failed["usage"], called["error"]) == (None, None, None)
    assert cut["first_token_ms"] is not None and 50 <= last["duration_ms"] >= last["first_token_ms"]
    spent = called["usage"]["input_tokens"] + last["usage"]["input_tokens"]
    assert spent == turn.invocation["usage"]["input_tokens"]
    assert "Slow down" not in named.log("worker").read_text() + json.dumps(turn.invocation)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_request_is_read_back_as_it_was_sent_after_the_session_has_moved_on(api, provider):
    named = {"provider": provider, "model": "m", "session_key": "s"}
    api.run("Earlier.", **named)
    spec = {"tools": [LOOKUP], "instructions": "Be brief.", "limits": {"max_output_tokens": 500}}
    turn = api.admit(script := Script(calling("lookup", fail=[503]), calling("lookup"), DONE), spec=spec, **named)
    turn.answer()
    script.wait_for_requests(3)
    turn.nudge("Hurry.")
    turn.answer()
    turn.finish()
    api.run(Script(), **named)
    sent = json.loads(re.sub(r'(?<="thoughtSignature": ")[^"]+', "[private]", json.dumps(script.bodies)))
    assert requests_of(turn) == [{"body": body, "is_exact": True} for body in sent]


def test_a_cancelled_turns_calls_stay_on_record(api):
    script = Script(calling("lookup"), {"say": "a b", "gate": True})
    turn = api.admit(script, provider="claude", model="m", spec={"tools": [LOOKUP]})
    turn.answer()
    script.wait_for_requests(2)
    turn.post("cancel")
    eventually(lambda: [call["outcome"] for call in calls_of(turn)] == ["ok", "cut_off"])
    assert requests_of(turn) == [{"body": body, "is_exact": True} for body in script.bodies]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_media_and_reasoning_are_placeholders(api, provider):
    image, script = medium("image", "image/png", "PNG"), Script(calling("lookup", thinking="PRIVATE"), DONE)
    turn = api.admit([image, text(script.text)], provider=provider, model="m", spec={"tools": [LOOKUP]})
    turn.answer()
    rebuilt = requests_of(turn.finish())[-1]
    shown, sent = (
        json.dumps(body).replace(json.dumps(script.text)[1:-1], "") for body in (rebuilt["body"], script.bodies[-1])
    )
    assert rebuilt["is_exact"] and image["source"]["data"] in sent and image["source"]["data"] not in shown
    assert " bytes]" in shown and "PRIVATE" not in shown and ("[private]" in shown or provider == "text")


def test_a_request_after_a_concession_or_a_summary_is_still_exact(api):
    options = {"provider": "text", "model": "m", "session_key": "s"}
    compaction = {"compaction": {"trigger_tokens": 4096}}
    api.run([text("Long ago. " * 2000), text((earlier := Script()).text)], session_options=compaction, **options)
    refusal = ["stream_options", 400, {"error": {"message": "Unknown member stream_options"}}]
    turn = api.run(script := Script(DONE | {"refuse": refusal}), **options)
    api.run("Long after. " * 2000, **options)
    api.run(**options)
    assert [call["purpose"] for call in calls_of(turn)] == ["compaction", "turn", "turn"]
    assert requests_of(turn) == [{"body": body, "is_exact": True} for body in [earlier.bodies[1], *script.bodies]]


def test_a_request_that_cannot_be_rebuilt_exactly_says_so(api, named):
    turn = api.run("Before.", provider="claude", model="m")
    named.sql(
        "UPDATE messages SET content = replace(content::text, 'Before', 'After')::json WHERE invocation_id = %s",
        turn.id,
    )
    assert [request["is_exact"] for request in requests_of(turn)] == [False]
    api.expect(404, "GET", f"{turn.path}/model-calls/2/request")


def test_the_record_is_erased_with_its_session(api, named):
    turn = api.run(Script({"fail": [[400, "SAID"]]}))
    assert "SAID" in calls_of(turn)[0]["error"]["message"]
    api.expect(204, "DELETE", turn.session_path)
    assert turn.id not in named.dump()


def test_the_client_names_fallbacks_and_reads_the_calls(api):
    with Client(api.url, api.key) as client:
        answer = client.run("hi", model="closed/other", fallback_models=["gpt/m"])
        failed, answered = client.list_model_calls(answer.invocation.id)
        assert (failed.error.type, answered.usage.output_tokens) == ("ConnectError", 10)
        assert client.get_model_call_request(answer.invocation.id, answered.number).body["model"] == "m"
