import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import repeat

import psutil
import pytest
import redis
import requests

from tests.failures.test_workers import streaming
from tests.support.api import LOOKUP, Api, Script, calling, previewed, turn_body, until
from tests.support.stack import eventually


def test_without_redis_turns_are_admitted_and_streams_end_and_work_runs_when_it_returns(api, fragile):
    running, script, stream, _ = streaming(api)
    fragile.crash_redis()
    try:
        reply = api.send("POST", "/v1/invocations", body := turn_body())
        assert (reply.status_code, reply.elapsed.total_seconds() < 2) == (202, True)
        script.open_gate()
        assert [frame.type for frame in stream] == ["stream.resync", "invocation.result", "stream.end"]
        assert requests.get(f"{api.url}/readyz").json() == {"status": "ok", "redis": "unreachable"}
    finally:
        fragile.redis.start()
    assert api.admit_body(body).finish().output_text == "ok"
    assert running.finish().invocation["attempt"] == 1


def test_a_lost_wake_up_is_resent_and_a_repeated_one_runs_nothing(api, fragile):
    server = redis.Redis.from_url(fragile.redis.url)
    fragile.signal("worker", signal.SIGSTOP)
    server.client_kill_filter(_type="normal")
    turn = api.admit(script := Script())
    [queue] = eventually(lambda: server.keys("turnkeep:*:turns"))
    message = server.lindex(queue, 0)
    server.flushall()
    fragile.signal("worker", signal.SIGCONT)
    turn.finish()
    server.lpush(queue, message, message)
    api.run()
    assert len(script.requests) == 1


def test_a_short_postgres_outage_repeats_no_model_call(api, fragile):
    turn, script, stream, _ = streaming(api)
    fragile.crash_postgres()
    try:
        script.open_gate()
        assert api.expect(503, "GET", turn.path)["code"] == "unavailable"
        assert [requests.get(f"{api.url}/{path}").status_code for path in ("healthz", "readyz")] == [200, 503]
    finally:
        fragile.start_postgres()
    assert until(stream, "invocation.result")[-1].data["result"]["output_text"] == "one two"
    assert len(script.requests) == 1


@pytest.mark.infrastructure
def test_a_frozen_postgres_gives_503_and_needs_no_restart(api, fragile):
    postgres = psutil.Process(fragile.postgres.process.pid)
    frozen = [postgres, *postgres.children()]
    for process in frozen:
        process.suspend()
    try:
        api.refused(503)
    finally:
        for process in frozen:
            process.resume()
    assert api.run().output_text == "ok"


@pytest.mark.infrastructure
def test_bodies_far_past_their_limit_are_refused_under_a_memory_cap(api, fragile):
    [server] = psutil.Process(fragile.processes["serve"].pid).children()
    unlimited = server.rlimit(psutil.RLIMIT_AS)
    server.rlimit(psutil.RLIMIT_AS, (server.memory_info().vms + (64 << 20), unlimited[1]))
    try:
        with ThreadPoolExecutor(4) as pool:
            chunked = [repeat(b" " * (1 << 20), 80) for _ in range(4)]
            refusals = list(pool.map(lambda data: api.expect(400, "POST", "/v1/invocations", data=data), chunked))
    finally:
        server.rlimit(psutil.RLIMIT_AS, unlimited)
    assert all("larger than 24 MiB" in refusal["message"] for refusal in refusals)


def test_idle_connections_closed_by_postgres_fail_no_request(api, fragile):
    for _ in range(3):
        fragile.sql(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE application_name = 'turnkeep' AND state = 'idle'"
        )
        assert api.run().output_text == "ok"


def test_a_listener_that_reconnects_can_still_cancel(api):
    turn, script, stream, _ = streaming(api)
    stream.close()
    again = turn.frames()
    turn.post("cancel")
    assert list(again)[-2].data["result"]["invocation"]["status"] == "cancelled"
    eventually(lambda: "hung_up_at" in script.requests[0])


def test_slow_and_silent_clients_keep_nobody_out(api, fragile):
    head = f"POST /v1/invocations HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {api.key}\r\n"
    unfinished = "", head, f"{head}Content-Type: application/json\r\nContent-Length: 9000000\r\n\r\n{{"
    with ExitStack() as held:
        for opening in unfinished * 100:
            held.enter_context(socket.create_connection(("127.0.0.1", fragile.ports["serve"]))).sendall(
                opening.encode()
            )
        assert api.run().output_text == "ok"


@pytest.mark.infrastructure
def test_sigterm_and_age_end_streams_with_rotate(api, fragile):
    turn = api.admit(Script(calling("lookup"), {"say": "done"}), spec={"tools": [LOOKUP]})
    turn.wait_for("waiting")
    stream = turn.frames()
    fragile.processes["serve"].terminate()
    end = list(stream)[-1].data
    assert (end["reason"], fragile.processes.pop("serve").wait(10)) == ("rotate", 0)
    fragile.start("serve", TURNKEEP_STREAM_ROTATE_SECONDS="0.5", TURNKEEP_STREAM_KEEPALIVE_SECONDS="0.1")
    aged = api.send("GET", f"{turn.path}/stream", cursor=end["resume_cursor"]).text
    fragile.kill("serve")
    assert ": keep-alive" in aged and '"reason":"rotate"' in aged and "invocation.update" not in aged


def test_an_api_process_that_starts_in_mid_message_previews_it_and_an_idle_one_is_sent_nothing(api, fragile):
    turn, script, stream, _ = streaming(api)
    fragile.start("serve2")
    try:
        channels = redis.Redis.from_url(fragile.redis.url).pubsub()
        channels.psubscribe("turnkeep:*:previews:*")
        channels.get_message(timeout=5)
        api.run(Script({"deltas": 5, "gap_ms": 5}))
        assert len({message["channel"] for message in iter(partial(channels.get_message, timeout=0.2), None)}) == 1
        late = Api(fragile.url("serve2"), api.key).frames(f"{turn.path}/stream")
        assert previewed(until(late, "output_text.delta")) == "one"
        script.open_gate()
        assert [previewed(frames) for frames in (late, stream)] == [" two", " two"]
    finally:
        fragile.kill("serve2")
