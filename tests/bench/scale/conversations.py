"""Long conversations, through the Python client."""

import asyncio
import random
import time
from statistics import median, quantiles

from turnkeep_client import Client

from tests.bench.scale.inputs import watched
from tests.bench.scale.tools import script
from tests.conversations.support import IMAGE

MODEL = "anthropic/claude-sonnet-5"


def stored(count, words=60):
    chance = random.Random(count)
    roles = ("user", "assistant")
    return [{"role": roles[at % 2], "content": chance.randbytes(3 * words).hex(" ", 3)} for at in range(count)]


def ms(work):
    start = time.perf_counter()
    work()
    return round((time.perf_counter() - start) * 1000, 1)


async def long_sessions(system, load):
    """Importing; then a Session of one turn for each two messages, as a live chat has."""
    client, figures = Client(system.url, system.key), {}

    async def measure(name, work):
        figures[name] = await watched(system, load, asyncio.to_thread(ms, work))

    for name, messages in {"import_100k": stored(100_000), "import_1k_of_8kb": stored(1000, words=1100)}.items():
        await measure(name, lambda name=name, messages=messages: client.import_messages(messages, session_key=name))
    for count in (500, 5000, 50_000):
        session = client.import_messages([{"role": "user", "content": [IMAGE]}]).session_id
        messages = stored(count)
        turns = [client.add_session_messages(session, messages[at : at + 2])[0] for at in range(0, count, 2)]
        fork = client.fork(session)
        await measure(f"fork_{count}", lambda session=session: client.fork(session))
        await measure(f"erase_{count}", lambda fork=fork: client.delete_session(fork.id))
        newest = client.list_session_messages(session, order="desc", current=True)
        await measure(f"newest_page_{count}", newest.page)
        await measure(
            f"regenerate_{count}", lambda turns=turns: client.regenerate(turns[-1].invocation_id, model=MODEL)
        )
        await measure(f"edit_first_{count}", lambda turns=turns: client.edit(turns[0].invocation_id, "hi", model=MODEL))
        await measure(f"newest_page_after_edit_{count}", newest.page)
        await measure(
            f"next_turn_{count}",
            lambda session=session: client.run("hi", model=MODEL, session_id=session, if_active="queue"),
        )
    return figures


async def stopping(system, load):
    """From the call to stop until it returns the ended turn, and from an ending to the queued turn's first delta."""
    client, stops, gaps = Client(system.url, system.key), [], []
    for number in range(200):
        turn = client.start(script({"deltas": 5000, "gap_ms": 5}), model=MODEL, session_key=str(number))
        following = client.start(
            script({"deltas": 2, "gap_ms": 20}), model=MODEL, session_key=str(number), if_active="queue"
        )
        frames = client.stream_invocation(following.id)
        next(frames)
        next(turn.text())
        stops.append(ms(turn.stop))
        ended_at = turn.get().ended_at.timestamp()
        gaps.append(
            (int(next(frame.text for frame in frames if hasattr(frame, "text")).split()[0]) / 1e6 - ended_at) * 1000
        )
    return {
        "stop_ms": median(stops),
        "stop_p99_ms": quantiles(stops, n=100)[-1],
        "next_turn_ms": round(median(gaps), 1),
    }
