import signal
import sys
from datetime import datetime

import pytest
import requests

from tests.failures.conftest import LEASE_SECONDS
from tests.outbound.test_deliveries import callback
from tests.outbound.test_mcp import using
from tests.support.api import Script, calling, previewed, unique, until
from tests.support.mcp_server import CALLS, mcp_server
from tests.support.peers import hang, reply
from tests.support.stack import eventually

HELD, DONE = {"say": "one two", "gate": True}, {"say": "done"}
AN_HOUR_FAST = (
    "import time, time_machine; time_machine.travel(time.time() + 3600).start(); from app.cli import main; main()"
)


@pytest.fixture(scope="module")
def server(authority):
    with mcp_server(authority.issue_cert("localhost"), json_response=True) as url:
        yield {"name": "s", "url": url}


def streaming(api, step=HELD):
    turn = api.admit(script := Script(step))
    stream = turn.frames()
    return turn, script, stream, until(stream, "output_text.delta")


def changes(turn):
    path = f"{turn.session_path}/transcript"
    return turn.api.get(path, page_token=turn.api.get(path)["next_page_token"])["invocation_changes"]


def test_a_killed_worker_loses_nothing_and_repeats_only_what_is_safe(api, fragile, endpoint, server):
    """One kill, between a call and its checkpoint for each kind of call."""
    turn, script, stream, frames = streaming(api)
    called, notified, unsafe_tag, safe_tag = (
        endpoint(hang, reply({"content": "paid"})),
        endpoint(hang, reply()),
        unique(),
        unique(),
    )
    charging = api.admit(Script(calling("charge"), DONE), spec={"tools": [callback(called)]})
    api.admit(notify={"url": notified.url})
    unsafe, safe = (
        api.admit(Script(using(tool, tag=tag, company=2), DONE), spec={"mcp_servers": [server]})
        for tool, tag in (("meet", unsafe_tag), ("look", safe_tag))
    )
    eventually(lambda: called.received and notified.received and CALLS[unsafe_tag] and CALLS[safe_tag])
    fragile.kill("worker")
    fragile.sql("UPDATE deliveries SET ready_at = now(), due_at = now()")  # spares the test their 12 s hold
    fragile.start("worker")
    script.open_gate()

    frames += stream
    assert (turn.finish().roles, turn.invocation["attempt"], previewed(frames)) == (["user", "assistant"], 2, "one two")
    assert [change["status"] for change in changes(turn)] == ["queued", "running", "queued", "running", "completed"]
    lost, repeated = api.get(f"{turn.path}/model-calls")["items"]
    assert (lost["outcome"], lost["error"]["type"], repeated["outcome"]) == ("cut_off", "worker_lost", "ok")
    assert charging.finish().tool_results[0]["content"] == "paid"
    for target in (called, notified):
        first, second = target.wait_for(2)
        assert (first.raw, first.headers["Idempotency-Key"]) == (second.raw, second.headers["Idempotency-Key"])
    assert (unsafe.finish().tool_results[0]["content"]["code"], len(CALLS[unsafe_tag])) == ("outcome_unknown", 1)
    assert ("is_error" in safe.finish().tool_results[0], len(CALLS[safe_tag])) == (False, 2)
    scrape = lambda: requests.get(f"{api.url}/metrics", headers={"Authorization": "Bearer token"}).text  # noqa: E731
    eventually(lambda: "turnkeep_recoveries_total 3.0" in scrape())


@pytest.mark.infrastructure
def test_a_frozen_workers_turn_resumes_within_one_and_a_half_leases_and_it_is_fenced(api, fragile):
    fragile.start("worker2", command=[sys.executable, "-c", AN_HOUR_FAST])
    fragile.signal("worker", signal.SIGSTOP)
    skewed = api.run(spec={"limits": {"total_timeout_seconds": 60}})
    assert (skewed.ending, skewed.invocation["ended_at"] < skewed.ack["deadline_at"]) == (
        ("completed", "end_turn"),
        True,
    )
    turn, script, _, _ = streaming(api)
    fragile.signal("worker", signal.SIGCONT)
    fragile.signal("worker2", signal.SIGSTOP)
    [(frozen_at,)] = fragile.sql("SELECT now()")
    script.wait_for_requests(2)
    script.open_gate()
    fragile.signal("worker2", signal.SIGCONT)
    assert turn.finish().roles == ["user", "assistant"]
    resumed_at = datetime.fromisoformat(changes(turn)[3]["occurred_at"])
    assert (resumed_at - frozen_at).total_seconds() <= 1.5 * LEASE_SECONDS
    fragile.kill("worker2")


@pytest.mark.infrastructure
def test_heartbeats_hold_a_call_and_a_tool_that_outlast_the_lease(api, fragile, server):
    tag = unique()
    turn, script, _, _ = streaming(api)
    tool = api.admit(Script(using("meet", tag=tag, company=2), DONE), spec={"mcp_servers": [server]})
    eventually(lambda: CALLS[tag])
    eventually(
        lambda: fragile.sql(
            "SELECT now() > updated_at + %s FROM invocations WHERE id = %s", f"{LEASE_SECONDS + 1} s", tool.id
        )[0][0]
    )
    script.open_gate()
    CALLS[tag].append("company")
    assert [one.finish().invocation["attempt"] for one in (turn, tool)] == [1, 1]
    assert (len(script.requests), len(CALLS[tag])) == (1, 2)


@pytest.mark.infrastructure
def test_a_deploy_repeats_no_model_call_and_hands_on_what_outlasts_the_grace(api, fragile):
    steps = calling("invented", insist=True, **HELD), DONE
    looping = api.admit(short := Script(*steps))
    until(looping.frames(), "output_text.delta")
    slow, long, _, _ = streaming(api)
    fragile.signal("worker", signal.SIGTERM)
    eventually(lambda: "draining" in fragile.log("worker").read_text())
    short.open_gate()
    assert fragile.processes.pop("worker").wait(20) == 0
    assert [one.get()["status"] for one in (looping, slow)] == ["queued", "queued"]
    long.open_gate()
    fragile.start("worker")
    assert (looping.finish().output_text, [request["step"] for request in short.requests]) == ("one twodone", [0, 1])
    assert slow.finish().roles == ["user", "assistant"]


def test_with_no_worker_a_turn_can_be_interrupted_and_cron_ends_what_is_overdue(api, fragile):
    fragile.kill("worker")
    assert api.admit().post("interrupt")["stop_reason"] == "interrupted"
    late = api.admit(spec={"limits": {"total_timeout_seconds": 1}})
    eventually(lambda: fragile.cli("sweep", own_process=True) and late.get()["status"] == "failed")
    assert late.get()["error"]["details"] == {"scope": "total"}
