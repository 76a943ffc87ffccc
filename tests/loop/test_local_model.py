"""Provider `local` against a real model server, where LOCAL_MODEL_URL names one. See docs/how-to/local-models.md."""

import os

import pytest

from tests.support.api import LOOKUP, previewed
from tests.support.stack import ROOT

URL = os.environ.get("LOCAL_MODEL_URL")
MODEL = "smollm2"
CATALOG = ROOT / "examples/smollm2/models.toml"


@pytest.mark.skipif(not URL, reason="LOCAL_MODEL_URL is not set")
def test_a_real_model_streams_remembers_calls_a_tool_and_stops_at_its_limit(own_stack):
    api = own_stack("serve", "worker", TURNKEEP_LOCAL_BASE_URL=URL, TURNKEEP_MODELS_FILE=str(CATALOG)).api

    def ask(question, tokens):
        spec = {"limits": {"max_output_tokens": tokens}}
        turn = api.admit(question, provider="local", model=MODEL, spec=spec, session_key="s")
        frames = list(turn.frames())
        assert previewed(frames) == turn.finish().messages[1]["content"][0]["text"]
        return turn

    first, second = ask("What is the capital of France?", 200), ask("Tell me a long story about it.", 5)
    assert "Paris" in first.messages[1]["content"][0]["text"]
    assert (second.ending, second.invocation["usage"]["output_tokens"]) == (("incomplete", "max_output_tokens"), 5)
    assert second.invocation["usage"]["input_tokens"] > first.invocation["usage"]["input_tokens"]

    spec = {"tools": [LOOKUP], "tool_choice": {"mode": "required"}, "limits": {"max_iterations": 2}}
    turn = api.admit("Call lookup for the order with id 1042.", provider="local", model=MODEL, spec=spec)
    assert "1042" in turn.wait_for("waiting")["pending_tool_calls"][0]["input"]["id"]
    turn.answer(content="Order 1042 was shipped to Oslo.")
    assert "Oslo" in turn.finish().output_text
