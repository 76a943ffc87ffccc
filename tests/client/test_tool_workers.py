import asyncio
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import turnkeep_client as tk
from turnkeep_client import serving

from tests.client.support import MODEL, lookup, replaced, tool_results
from tests.support.api import LOOKUP, Script, calling

DONE = {"say": "done"}

# It says when it is ready and when it has a call, and answers once it has been sent a line.
WORKER = """
import asyncio, sys
from turnkeep_client import AsyncClient, Client, ToolCall

def lookup(id: str, call: ToolCall):
    print(call.id, call.attempt, flush=True)
    return input()

if sys.argv[1] == "sync":
    Client().serve([lookup], lease_seconds=1)
else:
    asyncio.run(AsyncClient().serve([lookup], lease_seconds=1))
"""


@pytest.fixture
def worker(environment):
    started = []

    def start(flavour):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        started.append(subprocess.Popen([sys.executable, "-c", WORKER, flavour], env=os.environ, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def start(client, *names, tools=(LOOKUP,), **options):
    return client.start(Script(calling(*names), DONE).text, model=MODEL, tools=tools, **options)


def contents(turn):
    return sorted(result["content"] for result in tool_results(turn.answer(wait=True)))


def test_a_pool_runs_calls_side_by_side_and_each_knows_its_turn(client, sync_client, monkeypatch):
    monkeypatch.setattr(serving, "WAIT_SECONDS_WITH_A_FLAG", 0.1)
    together, stop = threading.Barrier(3, timeout=20), threading.Event()

    def lookup(id: str, call: tk.ToolCall):
        together.wait()
        return f"{call.tenant_key} {call.user_key} {call.metadata['n']}"

    client.wire.faults = [replaced(503)]
    with ThreadPoolExecutor() as pool:
        served = pool.submit(client.serve, [lookup], agent_key="shop", concurrency=3, stop=stop)
        names = {"agent_key": "shop", "tenant_key": "t", "user_key": "u"}
        turns = [start(sync_client, *["lookup"] * count, metadata={"n": str(count)}, **names) for count in (1, 2)]
        try:
            assert [contents(turn) for turn in turns] == [["t u 1"], ["t u 2", "t u 2"]]
        finally:
            stop.set()
    served.result()


def test_a_pool_with_a_bad_key_says_so(connect):
    for flavour in ("sync", "async"):
        with pytest.raises(tk.Unauthenticated):
            connect(flavour, key="wrong").serve([lookup])


@pytest.mark.infrastructure
@pytest.mark.parametrize("flavour", ["sync", "async"])
def test_a_killed_workers_call_goes_to_another_which_keeps_its_lease_and_drains(sync_client, api, worker, flavour):
    turn, first = start(sync_client, "lookup"), worker(flavour)
    call_id, attempt = first.stdout.readline().split()
    first.kill()
    second = worker(flavour)
    assert (attempt, second.stdout.readline().split()) == ("1", [call_id, "2"])
    second.send_signal(signal.SIGTERM)
    assert api.claim(agent_key="default", wait_seconds=2.5) == []
    later = start(sync_client, "lookup")
    assert api.claim(invocation_id=later.id, wait_seconds=20)[0]["attempt"] == 1
    second.stdin.write("shipped\n")
    assert (second.wait(10), contents(turn)) == (0, ["shipped"])


def test_two_tabs_run_each_call_once(connect):
    ran = []

    def lookup(id: str):
        ran.append(id)
        return id

    tabs = [connect(flavour) for flavour in ("sync", "async", "sync")]
    turn = start(tabs[0], *["lookup"] * 6, tools=[lookup])
    with ThreadPoolExecutor() as pool:
        seen = list(pool.map(lambda tab: contents(tab.attach(turn.id, tools=[lookup])), tabs))
    assert seen == [sorted(ran)] * 3 and len(ran) == 6


def test_a_follower_takes_over_from_one_that_is_gone(sync_client, api):
    turn = start(sync_client, "lookup", tools=[lookup])
    assert api.claim(invocation_id=turn.id, lease_seconds=1, wait_seconds=20)
    assert contents(turn) == ["o-0 has shipped"]


def test_async_tools_of_one_reply_run_together(client):
    together = asyncio.Barrier(3)

    async def meet(id: str):
        await asyncio.wait_for(together.wait(), 20)
        return id

    turn = start(client, "meet", "meet", "lookup", "meet", tools=[meet, lookup])
    assert contents(turn) == ["o-0", "o-1", "o-2 has shipped", "o-3"]


def test_a_guarded_function_runs_only_once_it_is_approved(client):
    ran = []

    def refund(id: str):
        ran.append(id)

    turn = start(client, "refund", "refund", tools=[tk.Tool(refund, approval=True, max_attempts=1)])
    with pytest.raises(tk.TurnWaiting, match="approval of refund") as waiting:
        turn.answer()
    first, second = waiting.value.approvals
    assert not ran and turn.deny(first.id, reason="No.").pending_approvals == [second]
    turn.approve(second.id, by="kim")
    approvals = client.attach(turn.id, tools=[refund]).answer().invocation.approvals
    assert ran == ["o-1"] and [(one.approved, one.decided_by) for one in approvals] == [(False, None), (True, "kim")]
