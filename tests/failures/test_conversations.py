"""The queue and the immediate interrupt, when a server or a worker fails."""

import pytest

from tests.conversations.support import Chat
from tests.support.api import Script

pytestmark = pytest.mark.infrastructure

NOW = {"immediate": True}


def test_without_redis_a_stop_still_reaches_the_worker_and_keeps_the_text(api, fragile):
    turn, _ = Chat(api).speaking()
    fragile.crash_redis()
    try:
        turn.post("interrupt", NOW)
        assert (turn.finish().ending, turn.output_text) == (("completed", "interrupted"), "one")
    finally:
        fragile.redis.start()


def test_a_dead_workers_turn_is_stopped_without_a_new_call_and_the_queue_goes_on(api, fragile):
    chat = Chat(api)
    turn, script = chat.speaking()
    queued = [chat.queue(Script({"say": word})) for word in ("first", "second")]
    fragile.kill("worker")
    turn.post("interrupt", NOW)
    fragile.start("worker")
    assert queued[-1].finish() and turn.finish().ending == ("completed", "interrupted")
    assert chat.texts()[2::2] == ["first", "second"] and len(script.requests) == 1
