"""Real nginx in front and real PgBouncer behind."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from app.cli import local_servers
from tests.support.api import LOOKUP, Api, Script, calling, turn_body, until
from tests.support.stack import Stack, scratch_directory, wait_for_port

pytestmark = pytest.mark.infrastructure

NGINX = """
daemon off; pid {directory}/pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path {directory}; proxy_temp_path {directory}; fastcgi_temp_path {directory};
    uwsgi_temp_path {directory}; scgi_temp_path {directory};
    server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {upstream}; }} }}
}}
"""
PGBOUNCER = """
[databases]
* = host=127.0.0.1 port={upstream} user=turnkeep password={password}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
server_lifetime = 1
"""


@contextmanager
def serving(command, template, **values):
    with scratch_directory() as directory:
        port, config = local_servers.free_port(), directory / "config"
        directory.chmod(0o755)
        config.write_text(template.format(directory=directory, port=port, **values))
        process = local_servers.spawn([*command, config])
        try:
            wait_for_port(process, port)
            yield port
        finally:
            local_servers.stop(process, patience=2)


@pytest.mark.parametrize("on_admission", [False, True])
def test_deltas_pass_through_nginx_as_they_are_made(api, on_admission):
    with serving(["nginx", "-c"], NGINX, upstream=api.url) as port:
        proxied, script = Api(f"http://127.0.0.1:{port}", api.key), Script({"say": "one two", "gate": True})
        if on_admission:
            stream = proxied.frames(
                "/v1/invocations", "POST", turn_body(script), headers={"Accept": "text/event-stream"}
            )
        else:
            stream = proxied.admit(script).frames()
        until(stream, "output_text.delta")  # while the model is still held
        script.open_gate()
        assert until(stream, "invocation.result")[-1].data["result"]["output_text"] == "one two"


def test_no_request_fails_behind_pgbouncer_in_transaction_mode(base_settings):
    command = ["pgbouncer", "-q", *(["-u", "nobody"] if os.geteuid() == 0 else [])]
    with (
        Stack.running(settings=base_settings | {"TURNKEEP_APP_LIVE_TURNS": "100"}) as stack,
        serving(command, PGBOUNCER, upstream=stack.postgres.port, password=stack.postgres.password) as port,
    ):
        stack.settings["DATABASE_URL"] = f"postgres://turnkeep@127.0.0.1:{port}/postgres"
        stack.cli("migrate")
        stack.start("serve", "worker", "beat")
        api = Api(stack.url(), stack.cli("keys", "create", "--app", "app"))

        def converse(_):
            turn = api.admit(Script(calling("lookup"), {"say": "done"}), spec={"tools": [LOOKUP]})
            turn.answer()
            return list(turn.frames())[-2].data["result"]["output_text"]

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(converse, range(80))) == ["done"] * 80
        assert '"level":"error"' not in stack.log("serve").read_text() + stack.log("worker").read_text()
