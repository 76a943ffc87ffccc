import json

import pytest

from tests.support.api import LOOKUP, MODELS, Script, calling, previewed, until

every_provider = pytest.mark.parametrize("provider", MODELS)
TOOLS = {"tools": [LOOKUP]}


@every_provider
def test_a_tool_loop_streams_with_usage_and_provenance(api, provider):
    script = Script(
        calling("lookup", "lookup", say="Looking. ", thinking="private"), {"say": "All shipped.", "gate": True}
    )
    turn = api.admit(script, provider=provider, spec=TOOLS | {"instructions": "Be brief."})
    for call in reversed(turn.pending_calls()):
        turn.answer(call)
    frames = until(turn.frames(), "output_text.delta")
    script.open_gate()
    turn.finish()
    assert (previewed(frames), turn.output_text) == ("All", "Looking. All shipped.")
    assert [message.get("phase") for message in turn.messages] == [None, "commentary", None, None, "final_answer"]
    assert "private" not in json.dumps(turn.messages[1:])
    usage, provenance = turn.invocation["usage"], turn.invocation["provenance"]
    assert (usage["output_tokens"], usage["iterations"], provenance["served_model"]) == (20, 2, MODELS[provider])
    assert ("estimated_cost" in usage) == (provider != "local")
    assert "Be brief." in json.dumps(script.bodies[1])


def test_a_session_moves_through_every_provider(api):
    for provider in [*MODELS, "anthropic"]:
        script = Script(calling("lookup", thinking=f"by-{provider}"), {"say": "ok"})
        turn = api.admit(script, provider=provider, spec=TOOLS, session_key="s")
        turn.answer()
        assert turn.finish().ending == ("completed", "end_turn")
        assert [request["refused"] for request in script.requests] == [None, None]
        replayed = {other for other in MODELS if f'"by-{other}"' in json.dumps(script.bodies[1])}
        assert replayed == {provider} - {"google"}


def test_gemini_gets_its_own_signature_back(api):
    turn = api.admit(script := Script(calling("lookup"), {"say": "ok"}), provider="google", spec=TOOLS)
    turn.answer()
    turn.finish()
    assert len(script.bodies[1]["contents"][1]["parts"][0]["thoughtSignature"]) == 64


@every_provider
def test_a_call_cut_off_in_its_json_never_runs(api, provider):
    turn = api.run(Script(calling("lookup", cut_json=True, stop="max_tokens")), provider=provider, spec=TOOLS)
    assert (turn.ending, turn.tool_results) == (("incomplete", "max_output_tokens"), [])
    turn.then(provider=provider)


def test_a_provider_faster_than_the_worker_does_not_starve_it(api):
    turn = api.admit(Script({"deltas": 300_000}))
    until(turn.frames(), "output_text.delta")
    assert turn.post("cancel")["status"] == "cancelled"


def test_blank_input_and_half_a_surrogate_pair_are_survived(api):
    assert api.run(" \n").ending == ("completed", "end_turn")
    assert api.run(Script({"say": "a\ud83db"})).output_text == "a\ufffdb"


def test_a_message_with_nothing_public_reads_as_redacted(api):
    turn = api.run(Script({"thinking": "hmm", "stop": "max_tokens"}))
    assert turn.messages[1]["content"] == [{"type": "redacted"}]
    turn.then()


@pytest.mark.parametrize(
    ("provider", "usage"),
    [
        ("anthropic", {"input_tokens": 20, "cache_read_input_tokens": 80}),
        ("openai", {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 80}}),
        ("google", {"promptTokenCount": 100, "cachedContentTokenCount": 80}),
        ("local", {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 80}}),
    ],
)
def test_cached_tokens_are_counted_once(api, provider, usage):
    counted = api.run(Script({"say": "ok", "usage": usage}), provider=provider).invocation["usage"]
    assert (counted["input_tokens"], counted["cache_read_input_tokens"]) == (20, 80)


WARM, EFFORT = {"sampling": {"temperature": 0}}, {"reasoning": {"effort": "low"}}
NAMED = TOOLS | {"tool_choice": {"mode": "named", "name": "lookup"}}
REQUIRED = TOOLS | {"tool_choice": {"mode": "required"}}
BUDGET = {"reasoning": {"budget_tokens": 2000}, "limits": {"max_output_tokens": 3000}}


@pytest.mark.parametrize(
    ("provider", "model", "spec", "sent"),
    [
        ("anthropic", "claude-haiku-4-5", WARM, {"temperature": 0}),
        (
            "anthropic",
            "claude-haiku-4-5",
            BUDGET,
            {"thinking": {"type": "enabled", "budget_tokens": 2000}, "max_tokens": 3000},
        ),
        ("anthropic", None, EFFORT, {"output_config": {"effort": "low"}}),
        ("anthropic", None, NAMED, {"tool_choice": {"type": "tool", "name": "lookup"}}),
        ("anthropic", None, REQUIRED, {"tool_choice": {"type": "any"}}),
        ("openai", None, WARM | REQUIRED, {"temperature": 0, "store": False, "tool_choice": "required"}),
        ("openai", None, EFFORT, {"reasoning": {"effort": "low", "summary": "auto"}}),
        (
            "xai",
            None,
            EFFORT | NAMED,
            {"reasoning": {"effort": "low"}, "tool_choice": {"type": "function", "name": "lookup"}},
        ),
        (
            "google",
            None,
            NAMED,
            {"toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["lookup"]}}},
        ),
        (
            "google",
            "gemini-3.1-pro-preview",
            WARM | EFFORT,
            {
                "generationConfig": {
                    "maxOutputTokens": 65536,
                    "temperature": 0,
                    "thinkingConfig": {"thinkingLevel": "LOW", "includeThoughts": True},
                }
            },
        ),
    ],
)
def test_controls_reach_each_provider_in_its_own_form(api, provider, model, spec, sent):
    api.run(script := Script(), provider=provider, model=model, spec=spec)
    assert {name: script.bodies[0].get(name) for name in sent} == sent


def test_anthropic_gets_cache_breakpoints_and_no_hidden_instructions(api):
    first = api.run(script := Script())
    assert "system" not in script.bodies[0]
    body = first.then(spec=TOOLS | {"instructions": "x"})
    marked = [body["system"][-1], body["tools"][-1], body["messages"][-1]["content"][-1]]
    assert all("cache_control" in block for block in marked) and json.dumps(body).count("cache_control") == 3
