"""The faults. They overlap, though never on one target, and each puts back what it took down."""

import asyncio
import random
import signal
from asyncio import sleep, to_thread
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import cycle, islice

import redis

from tests.chaos.installation import APIS, LEASE_SECONDS, REMOTE, WORKERS
from tests.support import misbehaviour

TARGETS = {
    "kill_worker": WORKERS,
    "freeze_worker": WORKERS,
    "hang_up_on_worker": WORKERS,
    "kill_api": APIS,
    "kill_beat": ("beat",),
    "crash_postgres": ("postgres",),
    "cut_postgres_connections": ("postgres",),
    "make_postgres_read_only": ("postgres",),
    "fill_postgres": ("postgres",),
    "lock_a_table": ("postgres",),
    "freeze_a_backend": ("postgres",),
    "demote_redis": ("redis",),
    "fill_redis": ("redis",),
    "kill_redis": ("redis",),
    "flush_redis": ("redis",),
    "cut_redis_connections": ("redis",),
    "drop_client_streams": ("clients",),
    "part_from_postgres": REMOTE,
    "part_from_redis": REMOTE,
    "part_from_both": REMOTE,
}
LONG = ("freeze_worker", "part_from_postgres", "part_from_redis", "part_from_both")  # often longer than a lease


def schedule(seed):
    """Each fault's kind, target and length. Kinds are dealt like cards, so that a short run meets them all."""
    chance = random.Random(seed)
    # Taking turns gives a restarted process time to get work that the next fault can interrupt.
    next_of = {targets: cycle(targets) for targets in TARGETS.values()}
    while True:
        for kind in chance.sample(list(TARGETS), len(TARGETS)):
            leases = chance.uniform(0.7, 2) if kind in LONG else chance.uniform(0.1, 1.3)
            yield kind, next(next_of[TARGETS[kind]]), leases * LEASE_SECONDS


class Faults:
    def __init__(self, installation, host):
        self.installation, self.stack, self.host = installation, installation.stack, host
        self.done, self._in_use = Counter(), defaultdict(asyncio.Lock)

    async def inflict(self, seed, pace):
        async with asyncio.TaskGroup() as running:
            for number, fault in enumerate(islice(schedule(seed), pace.faults)):
                if await pace.time_for_fault(number):
                    running.create_task(self._inflict(*fault))

    async def _inflict(self, kind, target, seconds):
        async with self._in_use[target]:
            await getattr(self, kind)(target, seconds)
        self.done[kind] += 1

    async def _kill_service(self, name, seconds):
        await to_thread(self.installation.kill, name)
        await sleep(seconds)
        await to_thread(self.installation.start, name)

    kill_worker = kill_api = kill_beat = _kill_service

    async def freeze_worker(self, name, seconds):
        with suppress(ProcessLookupError):  # it has exited, which the checker reports
            self.stack.signal(name, signal.SIGSTOP)
            await sleep(seconds)
            self.stack.signal(name, signal.SIGCONT)

    async def hang_up_on_worker(self, name, _):
        with suppress(ProcessLookupError):
            self.stack.signal(name, signal.SIGHUP)

    async def _misbehave(self, fault, seconds):
        await to_thread(fault.__enter__)
        await sleep(seconds)
        await to_thread(fault.__exit__, None, None, None)

    async def make_postgres_read_only(self, _, seconds):
        await self._misbehave(misbehaviour.read_only(self.stack), seconds)

    async def fill_postgres(self, _, seconds):
        await self._misbehave(misbehaviour.out_of_space(self.stack), seconds)

    async def lock_a_table(self, _, seconds):
        await self._misbehave(misbehaviour.locked(self.stack, "messages"), seconds)

    async def freeze_a_backend(self, _, seconds):
        await self._misbehave(misbehaviour.frozen_heartbeat(self.stack), seconds)

    async def demote_redis(self, _, seconds):
        await self._misbehave(misbehaviour.replica(self.stack), seconds)

    async def fill_redis(self, _, seconds):
        await self._misbehave(misbehaviour.out_of_memory(self.stack), seconds)

    async def crash_postgres(self, _, seconds):
        await to_thread(self.stack.crash_postgres)
        await sleep(seconds)
        await to_thread(self.stack.start_postgres)

    async def cut_postgres_connections(self, *_):
        """In a volley, for a better chance of falling between a commit and its answer."""
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        for _ in range(5):
            await to_thread(self.stack.sql, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
            await sleep(0.2)

    async def kill_redis(self, _, seconds):
        await to_thread(self.stack.crash_redis)
        await sleep(seconds)
        await to_thread(self.stack.redis.start)

    async def flush_redis(self, *_):
        await self._tell_redis("FLUSHALL")

    async def cut_redis_connections(self, *_):
        for kind in ("normal", "pubsub"):
            await self._tell_redis("CLIENT", "KILL", "TYPE", kind)

    async def part_from_postgres(self, name, seconds):
        await self._misbehave(self.installation.links[name]["DATABASE_URL"].cut(), seconds)

    async def part_from_redis(self, name, seconds):
        await self._misbehave(self.installation.links[name]["REDIS_URL"].cut(), seconds)

    async def part_from_both(self, *fault):
        await asyncio.gather(self.part_from_postgres(*fault), self.part_from_redis(*fault))

    async def drop_client_streams(self, *_):
        self.host.drop_streams()

    async def _tell_redis(self, *command):
        with redis.Redis.from_url(self.stack.redis.url) as client:
            await to_thread(client.execute_command, *command)
