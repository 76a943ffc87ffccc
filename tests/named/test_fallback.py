import hashlib
import json

import pytest

from tests.named.conftest import KEYS
from tests.support.api import LOOKUP, Script, calling, previewed, turn_body, unique
from tests.support.stack import eventually

DONE = {"say": "Done."}
NO_CREDIT = [400, "Your credit balance is too low."]


def falling_back(*providers, **spec):
    return {"fallback_models": [{"provider": provider, "id": "m"} for provider in providers], **spec}


def on_claude(api, script, *fallbacks, spec=None, **members):
    """Under a model ID of its own, so that no test meets a brake that another has put on."""
    return api.admit(script, provider="claude", model=unique(), spec=falling_back(*fallbacks) | (spec or {}), **members)


def tries(turn):
    return [(one["provider"], one["outcome"]) for one in turn.api.get(f"{turn.path}/model-calls")["items"]]


@pytest.mark.parametrize("failure", [429, 503, 401, NO_CREDIT, "overloaded"])
def test_a_turn_moves_on_when_its_provider_cannot_answer(api, failure):
    turn = on_claude(api, script := Script({"say": "a b", "fail": [failure]}), "gpt").finish()
    provenance = turn.invocation["provenance"]
    assert (turn.output_text, provenance["provider"], provenance["requested_model"]) == ("a b", "gpt", "m")
    assert [request["key"] for request in script.requests] == [KEYS["CLAUDE_KEY"], KEYS["GPT_KEY"]]


def test_bad_input_is_not_taken_elsewhere(api):
    turn = on_claude(api, Script({"fail": [400]}), "gpt").finish()
    assert (turn.ending, tries(turn)) == (("failed", "provider_error"), [("claude", "failed")])


def test_the_last_model_gets_the_usual_tries(api):
    turn = on_claude(api, Script({"say": "ok", "fail": [503] * 3}), "gpt", "text").finish()
    assert tries(turn) == [("claude", "failed"), ("gpt", "failed"), ("text", "failed"), ("text", "ok")]


def test_previews_of_a_stream_that_was_cut_are_withdrawn(api):
    body = turn_body(Script({"say": "a b c", "gap_ms": 20, "fail": ["cut"]}), model=unique(), spec=falling_back("gpt"))
    frames = list(api.frames("/v1/invocations", "POST", body, headers={"Accept": "text/event-stream"}))
    assert previewed(frames) == "a b c" and "stream.resync" in [frame.type for frame in frames]


@pytest.mark.parametrize("first", ["claude", "gpt", "gemini"])
@pytest.mark.parametrize("second", ["claude", "gpt", "gemini", "text"])
def test_in_the_middle_of_a_tool_loop_it_stays_moved_and_takes_no_reasoning_along(api, first, second):
    steps = calling("lookup", thinking="Let me think."), calling("lookup", fail=[503]), DONE
    spec = falling_back(second, tools=[LOOKUP])
    turn = api.admit(script := Script(*steps), provider=first, model=unique(), spec=spec)
    turn.answer()
    script.wait_for_requests(3)
    turn.answer()
    assert turn.finish().output_text == "Done." and not any(request["refused"] for request in script.requests)
    assert tries(turn) == [(first, "ok"), (first, "failed"), (second, "ok"), (second, "ok")]
    signed = hashlib.sha256(b"lookup" if first == "gemini" else b"Let me think.").hexdigest()
    assert [signed in json.dumps(body) for body in script.bodies[1:3]] == [True, first == second]
    usage = api.get("/v1/usage/daily")["items"]
    assert {bucket["provider"] for bucket in usage} == {first, second}


def test_an_endpoint_that_cannot_be_reached_is_skipped(api):
    def tried():
        return tries(api.run(provider="closed", model=model, spec=falling_back("gpt")))

    model = unique()
    assert tried() == [("closed", "failed"), ("gpt", "ok")]
    eventually(lambda: tried() == [("gpt", "ok")])
    eventually(lambda: len(tried()) == 2)  # it is tried again in case it has recovered


@pytest.mark.infrastructure
def test_a_silent_endpoint_holds_one_turn_at_a_time(api):
    def burst(count):
        turns = [api.admit(provider="silent", model="m", spec=falling_back("gpt")) for _ in range(count)]
        return sum(len(tries(turn.finish())) == 2 for turn in turns)

    assert burst(3) == 3
    assert burst(10) <= 2


def test_a_session_with_compaction_falls_back_and_is_summarized_by_the_fallback(api):
    first = api.run(
        "Long ago. " * 2000,
        provider="closed",
        model="m",
        spec=falling_back("gpt"),
        session_options={"compaction": {"trigger_tokens": 4096}},
    )
    turn = api.run(
        script := Script(), provider="closed", model="m", spec=falling_back("gpt"), session_id=first.session_id
    )
    calls = api.get(f"{turn.path}/model-calls")["items"]
    assert [(one["provider"], one["purpose"]) for one in calls if one["outcome"] == "ok"] == [
        ("gpt", "compaction"),
        ("gpt", "turn"),
    ]
    assert "Long ago." not in json.dumps(script.bodies[-1])


def supplied(provider):
    return {"provider": provider, "source": "caller_ephemeral", "credential": {"api_key": f"own-{provider}"}}


def test_a_fallback_never_changes_who_pays(api, named):
    def keys_used(*credentials, **members):
        on_claude(
            api, script := Script(DONE | {"fail": [503]}), "gpt", provider_credentials=credentials, **members
        ).finish()
        return [request["key"] for request in script.requests]

    refusal = api.refused(
        400, provider="claude", model="m", spec=falling_back("gpt"), provider_credentials=[supplied("claude")]
    )
    assert refusal["details"]["path"] == "/spec/fallback_models/0/provider" and "who pays" in refusal["message"]
    assert keys_used(supplied("claude"), supplied("gpt")) == ["own-claude", "own-gpt"]
    assert keys_used(supplied("claude"), {"provider": "gpt", "source": "platform"}) == ["own-claude", KEYS["GPT_KEY"]]
    named.cli("provider-keys", "set", "--app", api.app, "--provider", "gpt", "--tenant", "acme", stdin=b"of-the-tenant")
    assert keys_used(supplied("claude"), tenant_key="acme") == ["own-claude", "of-the-tenant"]
    assert "own-gpt" not in named.dump()


@pytest.mark.infrastructure
def test_a_fallback_keeps_the_version_of_its_key_that_it_was_bound_to(api, named):
    def store(secret):
        named.cli("provider-keys", "set", "--app", api.app, "--provider", "gpt", stdin=secret)

    store(b"older")
    turn = on_claude(api, script := Script(calling("lookup"), DONE | {"fail": [503]}), "gpt", spec={"tools": [LOOKUP]})
    store(b"newer")
    named.sql("UPDATE provider_keys SET replaced_at = replaced_at - interval '1 hour'")
    named.cli("sweep", own_process=True)
    turn.answer()
    assert (turn.finish().output_text, script.requests[-1]["key"]) == ("Done.", "older")


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        (falling_back("gpt", "nowhere"), "/1/provider"),
        (falling_back("gpt", "gpt"), "/1"),
        (falling_back("claude"), "/0"),
        (falling_back("gpt", "gemini", "text", "narrow"), ""),
        (falling_back("narrow", reasoning={"effort": "low"}), "/0"),
        (falling_back("narrow", limits={"max_estimated_cost_usd": 1}), "/0"),
    ],
)
def test_each_fallback_is_checked_at_admission(api, spec, path):
    assert (
        api.refused(400, provider="claude", model="m", spec=spec)["details"]["path"] == f"/spec/fallback_models{path}"
    )
