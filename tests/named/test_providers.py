import json

import pytest

from tests.named.conftest import KEYS
from tests.support.api import LOOKUP, Script, calling
from tests.support.stack import eventually

DONE = {"say": "Done."}
WORKSPACE = "anthropic-workspace-id"


@pytest.mark.parametrize("provider", ["claude", "gpt", "gemini", "text"])
def test_a_named_provider_runs_a_tool_loop_with_its_own_key_and_prices(api, provider):
    turn = api.admit(script := Script(calling("lookup"), DONE), provider=provider, model="m", spec={"tools": [LOOKUP]})
    turn.answer()
    assert (turn.finish().output_text, turn.invocation["provenance"]["provider"]) == ("Done.", provider)
    assert {request["key"] for request in script.requests} == {KEYS.get(f"{provider.upper()}_KEY", "none")}
    [bucket] = api.get("/v1/usage/daily")["items"]
    assert bucket["provider"] == provider and turn.invocation["usage"]["estimated_cost"]["total"] > 0


def test_a_model_is_like_another_as_far_as_its_protocol_allows(api):
    original, same, on_chat = (
        api.get(f"/v1/models/{name}") for name in ("anthropic/claude-sonnet-5", "claude/m", "text/m")
    )
    for member in ("controls", "pricing", "context_window_tokens", "max_output_tokens"):
        assert same[member] == original[member]
    assert on_chat["controls"]["tools"]["web_search"] is False and on_chat["pricing"]["output"] == "1000000"
    assert [model["id"] for model in api.get("/v1/models", provider="claude")["items"]] == ["m"]


def test_reasoning_goes_back_only_to_the_provider_that_made_it_though_another_has_its_protocol(api):
    turn = api.run(Script({"say": "Hi.", "thinking": "Let me think."}), provider="claude", model="m")
    sent = {name: json.dumps(turn.then(provider=name, model="m")["messages"][1]) for name in ("anthropic", "claude")}
    assert {name: "signature" in message for name, message in sent.items()} == {"anthropic": False, "claude": True}


def test_each_key_acts_in_its_own_workspace_and_never_in_the_operators(api, named):
    def headers_sent(provider, **admission):
        api.run(script := Script(), provider=provider, model="m", **admission)
        return script.requests[0]["headers"]

    def supplied(**more):
        return [{"provider": "claude", "source": "caller_ephemeral", "credential": {"api_key": "own", **more}}]

    options = ["--app", api.app, "--provider", "Claude", "--tenant", "acme", "--workspace", "wrkspc_tenant"]
    named.cli("provider-keys", "set", *options, stdin=b"of-the-tenant")
    tenants = {"tenant_key": "acme", "provider_credentials": [{"provider": "claude", "source": "tenant_byok"}]}
    by_header = {"X-Anthropic-Api-Key": "own", "X-Anthropic-Workspace-Id": "wrkspc_header"}
    assert headers_sent("claude")[WORKSPACE] == "wrkspc_operator"
    assert headers_sent("claude", **tenants)[WORKSPACE] == "wrkspc_tenant"
    assert headers_sent("claude", provider_credentials=supplied(workspace_id="wrkspc_own"))[WORKSPACE] == "wrkspc_own"
    assert headers_sent("anthropic", headers=by_header)[WORKSPACE] == "wrkspc_header"
    bare = headers_sent("claude", provider_credentials=supplied())
    assert WORKSPACE not in bare and bare["x-title"] == "shop"


def test_calls_past_a_providers_limit_wait_and_hold_up_no_other(api):
    scripts = [Script({"say": "a b", "gate": True}) for _ in range(3)]
    turns = [api.admit(script, provider="narrow", model="m") for script in scripts]
    eventually(lambda: sum(len(script.requests) for script in scripts) == 2 and turns[2].get()["status"] == "running")
    assert api.run().output_text == "ok"
    assert sum(len(script.requests) for script in scripts) == 2
    for script in scripts:
        script.open_gate()
    assert {turn.finish().output_text for turn in turns} == {"a b"}


@pytest.mark.infrastructure
def test_the_check_takes_a_named_provider(named):
    checked = named.cli("models", "check", "GPT/m", check=False, own_process=True)
    assert checked.stdout.startswith("ok    text")
    assert (
        "GPT_KEY: is not set" in named.cli("models", "check", "gpt/m", check=False, own_process=True, GPT_KEY="").stderr
    )
