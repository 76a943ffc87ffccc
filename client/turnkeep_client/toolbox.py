"""Answering one turn's tool calls with local functions."""

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from turnkeep_client.errors import Conflict, InvalidRequest
from turnkeep_client.params import ToolResult
from turnkeep_client.replies import ResultsReceipt
from turnkeep_client.resources import Json, ToolCall
from turnkeep_client.tools import Tool, ToolError
from turnkeep_client.transport import log, to_json

AnyTool = Callable[..., Any] | Tool | Json
Submit = Callable[[list[ToolResult]], Awaitable[ResultsReceipt]]


class Toolbox:
    def __init__(self, tools: Sequence[AnyTool], run: Callable[[Callable[[], Any]], Awaitable[Any]]) -> None:
        described = [tool if isinstance(tool, Tool | dict) else Tool(tool) for tool in tools]
        self.declarations = [tool.declaration() if isinstance(tool, Tool) else tool for tool in described]
        self._local = {tool.name: tool for tool in described if isinstance(tool, Tool)}
        self._run = run
        self._unsent: dict[str, ToolResult] = {}  # so that an outage does not run a function twice
        self._closed: set[str] = set()  # a frame that was on its way may still list these as pending

    def can_answer(self, call: ToolCall) -> bool:
        return call.name in self._local

    async def answer(self, calls: list[ToolCall], submit: Submit) -> None:
        """Each result is sent before the next function starts, so a crash repeats at most one call."""
        for call in filter(self.can_answer, calls):
            if call.id in self._closed:
                continue
            if call.id not in self._unsent:
                self._unsent[call.id] = await self._result(call)
            self._closed |= await self._deliver(call, calls, submit)
            del self._unsent[call.id]

    async def _deliver(self, call: ToolCall, calls: list[ToolCall], submit: Submit) -> set[str]:
        """Sends the call's result. Returns the IDs of those `calls` that no longer need one."""
        try:
            receipt = await self._send(call, submit)
        except Conflict as conflict:
            if conflict.code == "tool_result_conflict":  # another process answered first
                return {call.id}
            return _ids(calls)  # the turn has ended
        no_longer_pending = _ids(calls) - _ids(receipt.pending_tool_calls)
        return {call.id} | no_longer_pending

    async def _send(self, call: ToolCall, submit: Submit) -> ResultsReceipt:
        try:
            return await submit([self._unsent[call.id]])
        except InvalidRequest as refusal:  # too large or too deep; without a result the turn would wait for ever
            return await submit([_failure(call, f"The tool's result was refused: {refusal.message}")])

    async def _result(self, call: ToolCall) -> ToolResult:
        try:
            value = await self._run(self._local[call.name].bind(call))
            return {"tool_call_id": call.id, "content": json.loads(to_json(value))}
        except ToolError as error:
            return _failure(call, str(error))
        except Exception as error:
            log.exception("The tool %s failed on call %s", call.name, call.id)
            return _failure(call, f"The tool failed with {type(error).__name__}.")


def _ids(calls: list[ToolCall]) -> set[str]:
    return {call.id for call in calls}


def _failure(call: ToolCall, message: str) -> ToolResult:
    return {"tool_call_id": call.id, "content": message, "is_error": True}
