import secrets
import subprocess

import pytest

from app.cli.programs import find_program
from tests.support.api import LOOKUP, Script, calling


@pytest.mark.infrastructure
def test_a_dump_taken_in_mid_turn_finishes_beside_an_empty_redis_and_under_a_new_key(own_stack, endpoint):
    stack = own_stack("serve", "worker", TURNKEEP_LEASE_SECONDS="2")
    stack.cli("provider-keys", "set", "--app", "app", "--provider", "anthropic", stdin=b"stored")
    stack.cli("signing-keys", "create", "--app", "app")
    tools, held, notified = Script(calling("lookup"), {"say": "done"}), Script({"say": "a b", "gate": True}), endpoint()
    parked = stack.api.admit(tools, spec={"tools": [LOOKUP]}, headers={"X-Anthropic-Api-Key": "supplied"})
    running = stack.api.admit(held, notify={"url": notified.url})
    calls, _ = parked.pending_calls(), held.wait_for_requests()

    programs = find_program("postgres").parent
    dump = subprocess.run([programs / "pg_dump", stack.postgres.url], capture_output=True, check=True).stdout
    stack.kill("serve", "worker")
    stack.sql("CREATE DATABASE restored")
    stack.settings["DATABASE_URL"] = stack.postgres.url.removesuffix("postgres") + "restored"
    stack.settings["REDIS_URL"] = stack.redis.url.removesuffix("0") + "1"
    subprocess.run(
        [programs / "psql", "-q", "-v", "ON_ERROR_STOP=1", stack.settings["DATABASE_URL"]], input=dump, check=True
    )

    old, new = stack.settings["TURNKEEP_SECRET_KEY"], secrets.token_urlsafe(32)
    assert "decrypts 3 more" in stack.cli("rekey", check=False, TURNKEEP_SECRET_KEY=new).stderr
    assert stack.cli("rekey", TURNKEEP_SECRET_KEY=f"{new},{old}") == "Re-encrypted 3 secrets."
    stack.start("serve", "worker", "beat", TURNKEEP_SECRET_KEY=new)
    held.open_gate()
    parked.answer(*calls)
    assert (parked.finish().output_text, running.finish().output_text) == ("done", "a b")
    assert (tools.requests[-1]["key"], held.requests[-1]["key"]) == ("supplied", "stored")
    notified.wait_for()
