"""A Postgres that is up, but does not do what it is asked."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import requests

from models.storage.connections import Connector
from tests.failures.conftest import LEASE_SECONDS
from tests.failures.test_workers import streaming
from tests.support import misbehaviour
from tests.support.api import Api, Script
from tests.support.stack import eventually

pytestmark = pytest.mark.infrastructure

OURS = "FROM pg_stat_activity WHERE application_name = 'turnkeep'"


def outlast_the_lease(stack):
    [(since,)] = stack.sql("SELECT now()")
    eventually(lambda: stack.sql("SELECT now() > %s + %s::interval", since, f"{LEASE_SECONDS + 2} s")[0][0])


@pytest.mark.parametrize("fault", [misbehaviour.read_only, misbehaviour.out_of_space])
def test_replies_are_held_until_they_can_be_stored_and_no_call_is_started(api, fragile, fault):
    held = [streaming(api)[:2] for _ in range(5)]
    retrying = api.admit(refused := Script({"say": "ok", "fail": [misbehaviour.throttled(seconds=3)]}))
    refused.wait_for_requests()
    with fault(fragile):
        for _, script in held:
            script.open_gate()
        api.refused(503)
        assert requests.get(f"{api.url}/readyz").status_code == 503
        eventually(lambda: fragile.cli("status", check=False).returncode == 1)
        outlast_the_lease(fragile)
        assert len(refused.requests) == 1
    for turn, script in held:
        assert (turn.finish().output_text, turn.invocation["attempt"], len(script.requests)) == ("one two", 1, 1)
    assert retrying.finish().output_text == "ok"
    eventually(lambda: requests.get(f"{api.url}/readyz").ok)


def test_a_locked_table_leaves_no_backends_behind(api, fragile):
    turn, script, _, _ = streaming(api)
    with misbehaviour.locked(fragile, "messages"), ThreadPoolExecutor(10) as pool:
        script.open_gate()
        list(pool.map(lambda _: api.refused(503), range(10)))
        given_up = fragile.sql(f"SELECT pid, query_start {OURS} AND wait_event_type = 'Lock'")
        assert len(given_up) <= 1  # the worker's, which is trying again
    assert (turn.finish().output_text, len(script.requests)) == ("one two", 1)


def test_a_frozen_backend_does_not_cost_a_worker_its_leases(api, fragile):
    turn, script, _, _ = streaming(api)
    with misbehaviour.frozen_heartbeat(fragile) as frozen:
        assert frozen
        outlast_the_lease(fragile)
    script.open_gate()
    assert (turn.finish().invocation["attempt"], len(script.requests)) == (1, 1)


def test_a_silent_first_host_is_passed_over_after_the_urls_own_timeout(fragile):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"@127.0.0.1:{silent.getsockname()[1]},localhost:"
        url = fragile.postgres.url.replace("@127.0.0.1:", hosts) + "?connect_timeout=3"
        fragile.start("serve2", DATABASE_URL=url)
        try:
            assert Api(fragile.url("serve2"), fragile.api.key).get("/v1/identity")
        finally:
            fragile.kill("serve2")
        with closing(Connector(url).connect()) as connection:
            assert connection.info.dsn_parameters["connect_timeout"] == "3"
