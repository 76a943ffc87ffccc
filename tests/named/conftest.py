"""An installation whose models file names providers of every protocol."""

import socket

import pytest

from tests.support.api import Api, Script, unique
from tests.support.stack import Stack

MODELS_FILE = """
[providers.claude]
protocol = "anthropic"
base_url = "{url}"
api_key_env = "CLAUDE_KEY"
headers = {{ X-Title = "shop", anthropic-workspace-id = "wrkspc_operator" }}

[providers.gpt]
protocol = "responses"
base_url = "{url}/v1"
api_key_env = "GPT_KEY"

[providers.gemini]
protocol = "gemini"
base_url = "{url}"
api_key_env = "GEMINI_KEY"

[providers.text]
protocol = "chat"
base_url = "{url}/v1"

[providers.narrow]
protocol = "chat"
base_url = "{url}/v1"
max_concurrent_calls = 2

[providers.silent]
protocol = "anthropic"
base_url = "http://127.0.0.1:{silent_port}"

[providers.closed]
protocol = "anthropic"
base_url = "http://127.0.0.1:1"

[claude.m]
like = "anthropic/claude-sonnet-5"

[gpt.m]
like = "openai/gpt-5.4"

[gemini.m]
like = "google/gemini-3.5-flash"

[text.m]
like = "anthropic/claude-sonnet-5"
prices = {{ input = 0, output = 1000000 }}
"""
KEYS = {"CLAUDE_KEY": "key-of-claude", "GPT_KEY": "key-of-gpt", "GEMINI_KEY": "key-of-gemini"}


@pytest.fixture(scope="package")
def named(base_settings, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        path = tmp_path_factory.mktemp("named") / "models.toml"
        path.write_text(MODELS_FILE.format(url=Script.provider_url, silent_port=silent.getsockname()[1]))
        own = {"TURNKEEP_MODELS_FILE": str(path), "TURNKEEP_PROVIDER_IDLE_SECONDS": "1", **KEYS}
        with Stack.running("serve", "worker", settings=base_settings | own) as stack:
            yield stack


@pytest.fixture
def api(named):
    app = unique()
    return Api(named.url(), named.cli("keys", "create", "--app", app), app)
