"""The protocol's reference server, from npm, behind TLS of ours."""

import json
import os
import subprocess

import pytest

from app.cli import local_servers
from tests.support.api import LOOKUP, MODELS, Script, calling
from tests.support.peers import tls_front
from tests.support.stack import wait_for_port

pytestmark = pytest.mark.infrastructure

PACKAGE = "@modelcontextprotocol/server-everything"
# The server takes no address to listen on.
ON_LOOPBACK = """
const { Server } = require("net");
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) { return listen.call(this, port, "127.0.0.1", ...rest); };
"""


@pytest.fixture(scope="module")
def everything(authority, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("npm"), local_servers.free_port()
    subprocess.run(["npm", "install", "--silent", "--prefix", folder, f"{PACKAGE}@2026.8.31"], check=True)
    (preload := folder / "loopback.cjs").write_text(ON_LOOPBACK)
    command = ["node", "--require", preload, folder / f"node_modules/{PACKAGE}/dist/index.js", "streamableHttp"]
    server = local_servers.spawn(
        command, env={"PATH": os.environ["PATH"], "PORT": str(port)}, stdout=subprocess.DEVNULL
    )
    try:
        wait_for_port(server, port)
        with tls_front(port, authority.issue_cert("localhost")) as url:
            yield {"name": "all", "url": f"{url}/mcp"}
    finally:
        local_servers.stop(server)


def using(**calls):
    return {"tools": [{"name": f"all__{name.replace('_', '-')}", "input": given} for name, given in calls.items()]}


def test_every_tool_is_listed(api, everything):
    found = api.expect(200, "POST", "/v1/mcp/list-tools", {"server": everything})
    assert len(found["tools"]) > 10 and found["exclusions"] == []


@pytest.mark.parametrize("provider", MODELS)
def test_its_schemas_and_results_suit_every_provider(api, everything, provider):
    step = using(
        get_sum={"a": 40, "b": 2},
        get_tiny_image={},
        get_structured_content={"location": "Chicago"},
        get_resource_links={"count": 2},
        get_resource_reference={},
        echo={},
    )
    turn = api.run(script := Script(step, {"say": "done"}), provider=provider, spec={"mcp_servers": [everything]})
    # The tiny image has a wrong checksum on its colour profile, which the scripted Anthropic holds against it.
    refusals = ["Could not process image"] if provider == "anthropic" else []
    assert (turn.output_text, [request["refused"] for request in script.requests]) == ("done", [None, *refusals, None])
    assert sum("is_error" in result for result in turn.tool_results) == 1
    sent = json.dumps(script.bodies[1])
    assert "42" in sent and sent.count("humidity") == 1 and ("iVBORw0KGg" in sent) == (provider != "local")


def test_its_session_lasts_across_a_wait(api, everything):
    toggle = using(toggle_subscriber_updates={})
    spec = {"tools": [LOOKUP], "mcp_servers": [everything], "limits": {"max_iterations": 9}}
    turn = api.admit(Script(toggle, calling("lookup"), toggle, {"say": "done"}), spec=spec)
    turn.answer()
    started, _, stopped = (json.dumps(result["content"]) for result in turn.finish().tool_results)
    assert "Started" in started and "Stopped" in stopped
