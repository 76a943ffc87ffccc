"""Answering tool calls with local functions. A function runs only under a lease on its call."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from turnkeep_client.errors import Conflict, InvalidRequest, NotFound, RequestError
from turnkeep_client.io import AsyncIO, BlockingIO
from turnkeep_client.operations.tool_calls import ToolCallOperations
from turnkeep_client.params import ToolResult
from turnkeep_client.resources import Invocation, ToolCall
from turnkeep_client.specs import AnyTool, described, functions_in
from turnkeep_client.tools import Tool, ToolError
from turnkeep_client.transport import log, to_json

LEASE_SECONDS, RENEWALS_A_LEASE, MOST_A_CLAIM = 15, 3, 100


class Toolbox:
    def __init__(
        self,
        api: ToolCallOperations,
        io: AsyncIO | BlockingIO,
        tools: Sequence[AnyTool],
        lease_seconds: int = LEASE_SECONDS,
    ) -> None:
        self.tools = described(tools)
        self.local: dict[str, Tool] = {}
        for tool in functions_in(self.tools):
            if self.local.setdefault(tool.name, tool).function != tool.function:
                raise ValueError(f"Two functions are named {tool.name}. Give one another name, with `Tool(name=)`.")
        self.claim = partial(api.claim_tool_calls, lease_seconds=lease_seconds)
        self._api, self._io, self._renewal_seconds = api, io, lease_seconds / RENEWALS_A_LEASE
        self._unsent: dict[str, ToolResult] = {}  # so that an outage does not run a function twice

    async def answer(self, turns: Sequence[Invocation]) -> None:
        """Those of their calls that no other process has: the async ones together, and the others in turn."""
        ours = {turn.id: [call for call in turn.pending_tool_calls if call.name in self.local] for turn in turns}
        claimed = []
        for invocation_id, pending in ours.items():
            for call in (call for call in pending if call.id in self._unsent):
                await self._send(invocation_id, call.id)
            if together := sorted({call.name for call in pending if self.local[call.name].is_async}):
                claimed += await self.claim(together, invocation_id=invocation_id, limit=MOST_A_CLAIM)
        if claimed:
            async with self._io.side_by_side() as jobs:
                for call in claimed:
                    jobs.start(partial(self.run, call))
        for invocation_id, pending in ours.items():
            await self._run_in_turn(
                invocation_id, [call.name for call in pending if not self.local[call.name].is_async]
            )

    async def _run_in_turn(self, invocation_id: str, names: list[str]) -> None:
        for _ in names:  # each is claimed only as it starts, so a crash costs one call an attempt
            if not (calls := await self.claim(sorted(set(names)), invocation_id=invocation_id, limit=1)):
                return
            await self.run(calls[0])

    async def run(self, call: ToolCall) -> None:
        """Of a call that has been claimed."""
        async with self._io.repeating(partial(self._renew, call), self._renewal_seconds):
            if call.id not in self._unsent:
                self._unsent[call.id] = await self._result(call)
            await self._send(call.invocation_id, call.id)

    async def _renew(self, call: ToolCall) -> None:
        try:
            await self._api.extend_tool_call(call.id, call.attempt)
        except RequestError as error:
            if not isinstance(error, Conflict) or error.details.get("reason") == "lease_lost":
                log.warning("Call %s may run elsewhere too, since its lease was not renewed: %s", call.id, error)

    async def _send(self, invocation_id: str, call_id: str) -> None:
        submit = partial(self._api.submit_host_tool_results, invocation_id)
        with suppress(Conflict, NotFound):  # another process answered first, or the turn has ended or been erased
            try:
                await submit([self._unsent[call_id]])
            except InvalidRequest as refusal:  # too large or too deep; without a result the call would run again
                await submit([_failure(call_id, f"The tool's result was refused: {refusal.message}")])
        self._unsent.pop(call_id, None)

    async def _result(self, call: ToolCall) -> ToolResult:
        try:
            value = await self._io.call(self.local[call.name].bind(call))
            return {"tool_call_id": call.id, "content": json.loads(to_json(value))}
        except ToolError as error:
            return _failure(call.id, str(error))
        except Exception as error:
            log.exception("The tool %s failed on call %s", call.name, call.id)
            return _failure(call.id, f"The tool failed with {type(error).__name__}.")


def _failure(call_id: str, message: str) -> ToolResult:
    return {"tool_call_id": call_id, "content": message, "is_error": True}
