"""A Redis that is up, but refuses commands or is not ours alone."""

import signal

import pytest
import redis

from tests.support import misbehaviour
from tests.support.api import LOOKUP, Api, Script, calling
from tests.support.stack import eventually

pytestmark = pytest.mark.infrastructure


def wait_for_refusals(stack, kind, count=5):
    server = redis.Redis.from_url(stack.redis.url)
    eventually(lambda: server.info("errorstats").get(f"errorstat_{kind}", {}).get("count", 0) >= count)


def test_a_worker_takes_turns_again_after_a_failover(api, fragile):
    with misbehaviour.replica(fragile):
        meanwhile = api.admit()
        wait_for_refusals(fragile, "READONLY", 20)
    assert meanwhile.finish().output_text == api.run().output_text == "ok"
    assert fragile.processes["worker"].poll() is None


def test_a_worker_that_starts_beside_a_full_redis_waits_for_room(api, fragile):
    fragile.kill("worker")
    with misbehaviour.out_of_memory(fragile):
        fragile.start("worker")
        eventually(lambda: fragile.log("worker").read_text().count("maxmemory"))
        meanwhile = api.admit()
    assert meanwhile.finish().output_text == "ok" and fragile.processes["worker"].poll() is None


def test_with_no_right_to_channels_each_turn_is_woken_once_and_status_says_why(own_stack):
    stack = own_stack()
    server = redis.Redis.from_url(stack.redis.url)
    server.execute_command(*["ACL", "SETUSER", "narrow", "on", ">word", "~*", "resetchannels", "+@all"])
    stack.settings["REDIS_URL"] = f"redis://narrow:word@127.0.0.1:{stack.redis.port}?db=2&socket_timeout=5"
    stack.start("serve", "worker")
    api = Api(stack.url(), stack.api.key)
    api.run()
    server.config_resetstat()
    turn = api.admit(Script(calling("lookup"), {"say": "ok"}), spec={"tools": [LOOKUP]})
    turn.answer()
    assert list(turn.frames())[-2].data["result"]["output_text"] == "ok"
    eventually(lambda: "cannot subscribe to Redis" in stack.cli("status", check=False).stdout)
    assert server.info("commandstats")["cmdstat_lpush"]["calls"] == 2


def test_two_installations_share_a_redis_database_and_nothing_else(api, fragile, own_stack):
    other = own_stack(REDIS_URL=fragile.redis.url)
    other.start("serve")
    theirs = Api(other.url(), other.api.key).admit()
    server = redis.Redis.from_url(fragile.redis.url)
    [waiting] = eventually(lambda: server.keys("*:turns"))
    assert api.run().output_text == "ok" and server.llen(waiting) == 1
    assert "0 live" in other.cli("status", check=False).stdout
    other.start("worker")
    assert theirs.finish().output_text == "ok"


def test_a_worker_can_be_stopped_while_redis_is_down(own_stack):
    stack = own_stack("worker")
    with redis.Redis.from_url(stack.redis.url).pubsub(ignore_subscribe_messages=True) as heard:
        heard.psubscribe("*worker.heartbeat")
        eventually(heard.get_message)
    stack.crash_redis()
    eventually(lambda: "(3/None)" in stack.log("worker").read_text())  # a heartbeat has failed by now
    stack.signal("worker", signal.SIGTERM)
    assert stack.processes["worker"].wait(15) == 0
