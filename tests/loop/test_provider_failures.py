import json
from itertools import pairwise

import pytest

from tests.support.api import LOOKUP, MODELS, Script, calling

TOOLS, DONE = {"tools": [LOOKUP]}, {"say": "done"}
NO_CREDIT = [400, "Your credit balance is too low"]


def failure_class(turn):
    assert turn.ending == ("failed", "provider_error")
    return turn.invocation["error"]["details"]["provider_failure_class"]


def refusing(pattern, message, status=400, **step):
    return {"say": "ok", "refuse": [pattern, status, {"error": {"message": message}}], **step}


@pytest.mark.parametrize("provider", MODELS)
def test_passing_failures_are_retried(api, provider):
    turn = api.run(script := Script({"say": "one two", "fail": [500, "cut", 408]}), provider=provider)
    assert (turn.output_text, len(script.requests), turn.invocation["attempt"]) == ("one two", 4, 1)


@pytest.mark.parametrize(
    ("failure", "kind", "tries", "cause"),
    [
        (401, "configuration", 1, "API key"),
        (404, "configuration", 1, "model"),
        (NO_CREDIT, "configuration", 1, "credit"),
        ([429, "insufficient_quota"], "configuration", 1, "credit"),
        (422, "upstream_rejected", 1, "refused"),
        ("cut", "timeout_or_transport", 4, "stopped answering"),
        ("overloaded", "upstream_unavailable", 4, "unavailable"),
    ],
)
def test_failures_are_classed_and_never_quoted(api, stack, failure, kind, tries, cause):
    turn = api.run(script := Script({"say": "a b", "fail": [failure] * 9}))
    assert (failure_class(turn), len(script.requests), turn.invocation["usage"]) == (kind, tries, None)
    assert cause in turn.invocation["error"]["message"]
    assert "RAW-PROVIDER-TEXT" not in json.dumps(turn.invocation) + stack.log("worker").read_text()
    assert (script.tag in json.dumps(turn.then())) == (kind != "upstream_rejected")


def test_the_log_has_what_the_providers_support_would_ask_for(api, stack):
    turn = api.run(Script({"fail": [401]}))
    lines = [json.loads(line) for line in stack.log("worker").read_text().splitlines() if turn.id in line]
    [line] = [line for line in lines if line["event"] == "model call failed"]
    assert (line["status"], line["error_type"], line["provider_request_id"]) == (401, "api_error", "req_scripted")


def test_a_failure_that_costs_nothing_is_waited_out_but_not_for_ever(api):
    outage, endless = (api.admit(Script({"say": "ok", "fail": [529] * count})) for count in (5, 99))
    assert (outage.finish().output_text, failure_class(endless.finish())) == ("ok", "upstream_unavailable")


def test_a_stated_wait_is_honoured_but_not_past_the_deadline(api):
    body = {"error": {"code": 429, "details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "2s"}]}}
    patient = api.admit(script := Script({"say": "ok", "fail": [{"status": 429, "body": body}]}), provider="google")
    hurried = api.run(Script({"fail": [{"status": 429, "body": body}]}), spec={"limits": {"active_timeout_seconds": 1}})
    assert (failure_class(hurried), patient.finish().output_text) == ("throttled", "ok")
    assert all(later["at"] - earlier["at"] >= 2 for earlier, later in pairwise(script.requests))


@pytest.mark.parametrize(("failure", "result"), [(401, "RECEIPT"), (422, "answered successfully")])
@pytest.mark.parametrize("provider", ["anthropic", "local"])
def test_a_failed_turn_does_not_forget_what_it_did(api, provider, failure, result):
    turn = api.admit(Script(calling("lookup"), {"fail": [failure]}), provider=provider, spec=TOOLS)
    turn.answer(content="RECEIPT")
    assert turn.finish().ending == ("failed", "provider_error")
    sent = json.dumps(turn.then(provider=provider)["messages"][1:])
    assert "o-0" in sent and result in sent


def test_a_refusal_in_mid_stream_runs_no_tool_and_is_counted(api):
    turn = api.run(script := Script(calling("lookup", say="Sure, ", stop="refusal")), spec=TOOLS)
    assert (failure_class(turn), len(script.requests), turn.roles) == ("upstream_rejected", 1, ["user"])
    assert turn.invocation["usage"]["output_tokens"] == 10


@pytest.mark.parametrize("provider", MODELS)
def test_an_empty_reply_after_a_result_completes_the_turn(api, provider):
    turn = api.admit(script := Script(calling("lookup"), {}), provider=provider, spec=TOOLS)
    turn.answer()
    assert (turn.finish().ending, len(script.requests)) == (("completed", "end_turn"), 2)
    assert turn.invocation["usage"]["iterations"] == 2
    turn.then(provider=provider)


def test_empty_replies_are_counted_and_cannot_pass_a_limit(api):
    turn = api.run(Script({}))
    assert (failure_class(turn), turn.invocation["usage"]["output_tokens"]) == ("invalid_response", 40)
    limited = api.run(script := Script({}), spec={"limits": {"max_output_tokens": 20}})
    assert (limited.ending, len(script.requests)) == (("incomplete", "max_output_tokens"), 2)


@pytest.mark.parametrize("provider", ["anthropic", "openai", "local"])
@pytest.mark.parametrize("arguments", ['{"city": "the "old" town"}', "[1]"])
def test_arguments_that_are_no_json_object_go_back_to_the_model(api, provider, arguments):
    slip = {"tools": [{"name": "lookup", "input": arguments}]}
    turn = api.run(Script(slip, DONE), provider=provider, spec=TOOLS)
    [result] = turn.tool_results
    assert result["is_error"] and arguments in result["content"]["message"]
    assert (turn.output_text, turn.invocation["usage"]["iterations"]) == ("done", 2)


def test_a_call_that_the_provider_could_not_read_is_asked_for_in_other_words(api):
    step = refusing("^(?!.*could not be rea[d])", "tool_use_failed")
    assert api.run(script := Script(step), provider="local", spec=TOOLS).output_text == "ok"
    assert len(script.requests) == 2


@pytest.mark.parametrize("provider", MODELS)
def test_a_call_by_a_name_that_no_provider_takes_does_not_spoil_the_session(api, provider):
    turn = api.run(Script(calling("functions.look up"), DONE), provider=provider, spec=TOOLS)
    assert turn.output_text == "done"


def test_reasoning_that_the_provider_disowns_is_dropped(api):
    first = api.run(Script({"say": "a", "thinking": "old"}))
    script = Script({"say": "b", "fail": [[400, "Invalid `signature` in `thinking` block"]]})
    assert api.run(script, session_id=first.session_id).output_text == "b"
    assert [len(body["messages"][1]["content"]) for body in script.bodies] == [2, 1]


@pytest.mark.parametrize(
    ("thinking", "pattern", "message"),
    [
        ("why", '^(?!.*"reasoning_content": "why")', "The `reasoning_content` must be passed back to the API."),
        (None, '^(?!.*"reasoning_content": "")', "reasoning_content is missing in assistant tool call message"),
        ("why", '"reasoning_content":', "property 'reasoning_content' is unsupported"),
    ],
    ids=["wanted", "wanted though there was none", "refused"],
)
def test_a_chat_server_gets_reasoning_back_if_it_wants_it(api, thinking, pattern, message):
    turn = api.admit(
        Script(calling("lookup", thinking=thinking), refusing(pattern, message)), provider="local", spec=TOOLS
    )
    turn.answer()
    assert turn.finish().output_text == "ok"


@pytest.mark.parametrize(
    ("provider", "spec", "pattern", "message"),
    [
        ("openai", {"reasoning": {"effort": "low"}}, '"summary":', "must be verified to generate reasoning summaries"),
        ("local", {}, '"stream_options":', 'json: unknown field "stream_options"'),
        ("local", {"limits": {"max_output_tokens": 9000}}, r'"max_tokens": 9', "max_tokens is too large: 9000"),
        (
            "local",
            {"limits": {"max_output_tokens": 90}},
            '"max_tokens":',
            "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        ),
        ("local", TOOLS, '"id": {"type"', "Invalid schema for function 'lookup': a form that is new to us"),
    ],
    ids=range(5),
)
def test_a_call_goes_on_without_what_a_provider_refuses_and_it_can_spare(api, provider, spec, pattern, message):
    turn = api.run(script := Script(refusing(pattern, message)), provider=provider, spec=spec)
    assert (turn.output_text, len(script.requests)) == ("ok", 2)


def test_a_refused_schema_is_named_and_keeps_the_input(api):
    turn = api.run(script := Script(refusing('"tools":', "tools.0.custom.input_schema: no")), spec=TOOLS)
    assert failure_class(turn) == "upstream_rejected" and "schema" in turn.invocation["error"]["message"]
    assert script.tag in json.dumps(turn.then())


@pytest.mark.parametrize("model", ["claude-haiku-4-5-20251001", "claude-sonnet-4-5"])
def test_a_cost_limit_asks_for_no_more_than_the_model_can_write(api, model):
    api.run(script := Script(), model=model, spec={"limits": {"max_estimated_cost_usd": 1}})
    assert [body["max_tokens"] for body in script.bodies] == [64_000]


def test_a_strict_chat_template_is_met_after_a_cancel_and_a_nudge(api):
    api.admit(Script({"say": "a b", "gate": True}), provider="local", session_key="s").post("cancel")
    turn = api.admit(Script(calling("lookup"), DONE), provider="local", spec=TOOLS, session_key="s")
    turn.wait_for("waiting")
    turn.nudge("and also")
    turn.answer()
    assert turn.finish().output_text == "done"
