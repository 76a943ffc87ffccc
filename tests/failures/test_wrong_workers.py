"""One worker that is set up wrongly, is full, or keeps dying of one turn."""

import secrets
import signal
import sys

import pytest
import redis

from tests.failures.test_workers import DONE, streaming
from tests.outbound.test_deliveries import callback
from tests.support.api import Script, calling
from tests.support.peers import reply
from tests.support.stack import eventually

pytestmark = pytest.mark.infrastructure

# A worker that dies, as of a lack of memory, soon after it has sent one input to the model.
FRAGILE_WORKER = """
from gevent import monkey; monkey.patch_all()
import os, time
from tasks.providers import calling

call = calling.call

def call_or_die(clients, prompt, *more):
    if prompt.spec.instructions == "poison":
        time.sleep(0.3)
        os._exit(9)
    return call(clients, prompt, *more)

calling.call = call_or_die
from app.cli import main; main()
"""


def wait_for_workers(stack, count):
    eventually(
        lambda: stack.log(f"worker{count}").exists() and f"{count} live\n" in stack.cli("status", check=False).stdout
    )


@pytest.mark.parametrize(
    ("wrong", "named"),
    [({"TURNKEEP_SECRET_KEY": secrets.token_urlsafe(32)}, "TURNKEEP_SECRET_KEY"), ({"OPENAI_API_KEY": ""}, "openai")],
)
def test_a_worker_without_a_key_leaves_work_to_one_that_has_it(own_stack, endpoint, wrong, named):
    stack = own_stack("serve", "worker1", "beat")
    stack.cli("signing-keys", "create", "--app", "app")
    stack.cli("provider-keys", "set", "--app", "app", "--provider", "xai", stdin=b"stored")
    stack.start("worker2", **wrong)
    wait_for_workers(stack, 2)
    tools = {"tools": [callback(endpoint(reply({"content": "paid"})))]}
    ways = [{"provider": "openai"}, {"provider": "xai"}, {"headers": {"X-Anthropic-Api-Key": "own"}}]
    turns = [stack.api.admit(Script(calling("charge"), DONE), spec=tools, **way) for way in ways * 6]
    for turn in turns:
        assert (turn.finish().output_text, turn.tool_results[0]["content"]) == ("done", "paid")
    status = stack.cli("status", check=False)
    assert status.returncode == 1 and named in status.stdout and named in stack.log("worker2").read_text()


def test_a_turn_that_no_worker_has_the_key_for_fails(own_stack):
    stack = own_stack("serve", TURNKEEP_LEASE_SECONDS="2")
    stack.start("worker", ANTHROPIC_API_KEY="")
    assert stack.api.run().ending == ("failed", "credential_unavailable")


def test_a_full_workers_backlog_goes_to_an_idle_one_and_is_never_rewritten(own_stack):
    stack = own_stack("serve", "beat", TURNKEEP_LEASE_SECONDS="3")
    stack.start("worker1", TURNKEEP_WORKER_TURNS="1")
    blocker, script, _, _ = streaming(stack.api)
    backlog = [stack.api.admit() for _ in range(20)]
    eventually(lambda: stack.sql("SELECT now() > max(created_at) + '2 s' FROM invocations")[0][0])
    assert stack.sql("SELECT max(version) FROM sessions WHERE id <> %s", blocker.session_id) == [(1,)]
    stack.start("worker2")
    assert {turn.finish().output_text for turn in [*backlog, *(stack.api.admit() for _ in range(20))]} == {"ok"}
    assert blocker.get()["status"] == "running" and len(script.requests) == 1


def test_a_turn_that_a_worker_finds_overlooked_goes_to_no_other(own_stack):
    stack = own_stack("serve", TURNKEEP_LEASE_SECONDS="3")
    turn = stack.api.admit()
    with redis.Redis.from_url(stack.redis.url) as broker:
        [shared] = eventually(lambda: broker.keys("*:turns"))
        broker.delete(shared)
        stack.start("worker")
        with broker.monitor() as monitor:
            assert turn.finish().output_text == "ok"
            commands = (seen["command"].split() for seen in monitor.listen())
            assert next(words[1] for words in commands if words[0] == "LPUSH") != shared.decode()
        assert not broker.keys("*:turns.*")


def test_only_the_turn_that_kills_its_workers_fails(own_stack):
    stack = own_stack("serve", "beat", TURNKEEP_LEASE_SECONDS="1")
    api, slow = stack.api, {"say": "a b c d", "gap_ms": 200}
    turns = [api.admit(Script(slow), tenant_key="a") for _ in range(6)]
    poison = api.admit(spec={"instructions": "poison"})
    turns += [api.admit(Script(slow), tenant_key="b") for _ in range(6)]

    def all_have_ended():
        if "worker" not in stack.processes or stack.processes["worker"].poll() is not None:
            stack.start("worker", command=[sys.executable, "-c", FRAGILE_WORKER])
        return stack.sql("SELECT bool_and(ended_at IS NOT NULL) FROM invocations")[0][0]

    eventually(all_have_ended, 100)
    assert poison.finish().ending == ("failed", "internal")
    assert {turn.finish().ending for turn in turns} == {("completed", "end_turn")}
    assert max(turn.invocation["attempt"] for turn in turns) > 2


def test_sighup_changes_nothing_and_a_sigterm_after_it_is_obeyed(api, fragile):
    turn, script, _, _ = streaming(api)
    fragile.signal("worker", signal.SIGHUP)
    assert api.run().output_text == "ok"
    fragile.signal("worker", signal.SIGHUP)
    fragile.signal("worker", signal.SIGTERM)
    script.open_gate()
    assert (fragile.processes.pop("worker").wait(20), turn.finish().invocation["attempt"]) == (0, 1)
