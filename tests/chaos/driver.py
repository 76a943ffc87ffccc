"""One run: conversations under faults, then a new turn in every Session, then the reading back."""

import asyncio
import time
from itertools import count

import aiohttp

from tests.chaos import audit, erasures, plans, tickers
from tests.chaos.client import PATIENCE_SECONDS, STUCK, Client
from tests.chaos.faults import Faults
from tests.chaos.host import Host
from tests.chaos.installation import APIS, SERVICES, WORKERS
from tests.chaos.records import Run, Session, Turn


async def drive(installation, receiver, seed, pace, faults=Faults):
    headers = {"Authorization": f"Bearer {installation.key}"}
    options = {"connector": aiohttp.TCPConnector(limit=0), "timeout": aiohttp.ClientTimeout()}
    async with receiver.listening(), aiohttp.ClientSession(headers=headers, **options) as http:
        host = Host(http, {name: installation.stack.url(name) for name in APIS})
        return await Driver(installation, receiver, host, seed, pace).run(faults(installation, host))


async def _in_parallel(clients, work, items):
    """Each client takes the next item, until they run out or `work` returns False."""

    async def client():
        for item in items:
            if await work(item) is False:
                return

    await asyncio.gather(*(client() for _ in range(clients)))


class Driver:
    def __init__(self, installation, receiver, host, seed, pace):
        self.installation, self.receiver, self.host, self.seed, self.pace = installation, receiver, host, seed, pace
        self.record = Run()

    async def run(self, faults):
        record = self.record
        assert not await self._idle_services("before"), "the installation did not start"
        self.pace.begin()
        await asyncio.gather(
            faults.inflict(self.seed, self.pace),
            _in_parallel(self.pace.clients, self._converse, count()),
            self._schedule_and_erase(),
        )
        await _in_parallel(self.pace.clients, self._carry_on, iter(record.sessions))
        idle = await self._idle_services("after")
        await tickers.pause(self.host, record.tickers)
        await self._let_deliveries_finish()
        self.installation.note_exits(*SERVICES)
        record.unrecovered = sorted(idle | self.installation.exited)
        await audit.read_back(record, self.installation, self.receiver, self.host)
        record.faults, record.unknown_outcomes = faults.done, self.host.unknown_outcomes
        record.server_errors = self.host.server_errors
        return record

    async def _schedule_and_erase(self):
        if self.installation.has_new_features:
            self.record.tickers = await tickers.start(self.host)
            self.record.erasures = await erasures.keep_erasing(self.host, self.receiver, self.seed, self.pace)

    async def _converse(self, number):
        session = Session(f"s{number}")
        kinds = plans.KINDS if self.installation.has_new_features else plans.RELEASED_KINDS
        async with asyncio.TaskGroup() as conversation:
            live = []
            for plan in plans.conversation(self.seed, session.key, self.receiver, kinds):
                if plan.kind != "queue":
                    await asyncio.gather(*live)
                if any(turn.surprise for turn in session.turns):
                    break
                if not self.pace.take_turn():
                    return False
                client = self._client(session, plan)
                live.append(conversation.create_task(self._run(client)))
                await client.is_admitted.wait()

    async def _carry_on(self, session):
        await self._run(self._client(session, plans.undisturbed(f"{session.key}-{len(session.turns)}")))
        return session.turns[-1].surprise != STUCK

    def _client(self, session, plan):
        members = {"if_active": "queue"} if plan.kind == "queue" else {}
        if not session.turns:
            self.record.sessions.append(session)
        elif plan.kind == "edit":
            members = {"replaces": session.turns[-1].id}
        session.turns.append(turn := Turn(plan, replaces=members.get("replaces")))
        return Client(self.host, turn, plan.request(session.key, self.receiver, **members), self.receiver)

    async def _run(self, client):
        await client.run()
        self.pace.is_abandoned |= client.turn.surprise == STUCK

    async def _idle_services(self, label):
        """One API process or worker can cover for the other, so runs turns until each has been seen to work."""
        self.host.answered.clear()
        idle, give_up_at = {*APIS, *WORKERS}, time.monotonic() + PATIENCE_SECONDS
        for number in count():
            session = Session(f"{label}{number}")
            await self._carry_on(session)
            idle -= {call["key"] for call in await audit.model_calls(self.installation, self.host, session.turns[0])}
            idle -= self.host.answered
            if not idle or time.monotonic() > give_up_at:
                return idle
            await asyncio.sleep(0.2)

    async def _let_deliveries_finish(self):
        """One that never does is then reported as lost."""
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while await asyncio.to_thread(self.installation.owes_deliveries) and time.monotonic() < give_up_at:
            await asyncio.sleep(0.5)
