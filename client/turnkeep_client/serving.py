"""A pool that answers an Agent's tool calls, whichever process started their turns."""

import threading
from functools import partial

from turnkeep_client import retries
from turnkeep_client.concurrency import TaskJobs, ThreadJobs
from turnkeep_client.errors import RequestError
from turnkeep_client.io import AsyncIO, BlockingIO
from turnkeep_client.resources import ToolCall
from turnkeep_client.toolbox import MOST_A_CLAIM, Toolbox
from turnkeep_client.transport import log

WAIT_SECONDS = 25
WAIT_SECONDS_WITH_A_FLAG = 1  # a flag, unlike a signal, cannot cut a request short


class Pool:
    def __init__(
        self, io: AsyncIO | BlockingIO, toolbox: Toolbox, agent_key: str, size: int, stop: threading.Event | None
    ) -> None:
        if not toolbox.local or size < 1:
            raise ValueError("`serve` needs at least one function, and a `concurrency` of at least 1.")
        self._io, self._toolbox, self._size, self._stop = io, toolbox, size, stop
        wait = WAIT_SECONDS_WITH_A_FLAG if stop else WAIT_SECONDS
        self._claim = partial(toolbox.claim, list(toolbox.local), agent_key=agent_key, wait_seconds=wait)

    async def serve(self) -> None:
        async with self._io.side_by_side() as jobs:
            await self._io.until_sigterm(partial(self._keep_claiming, jobs))

    async def _keep_claiming(self, jobs: TaskJobs | ThreadJobs) -> None:
        while (room := await jobs.room_below(self._size)) and not (self._stop and self._stop.is_set()):
            try:
                calls = await self._claim(limit=min(room, MOST_A_CLAIM))
            except RequestError as error:
                if retries.pause_after(error, failures=0) is None:
                    raise
                log.warning("Cannot claim tool calls, and will go on trying: %s", error)
                await self._io.sleep(retries.LONGEST_PAUSE_SECONDS)
            else:
                for call in calls:
                    jobs.start(partial(self._run, call), must_finish=True)

    async def _run(self, call: ToolCall) -> None:
        try:
            await self._toolbox.run(call)
        except RequestError as error:
            log.warning(
                "The result of call %s was not delivered, so the call will be offered again: %s", call.id, error
            )
