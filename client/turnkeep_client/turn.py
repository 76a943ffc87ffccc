"""A handle on one turn. It holds nothing that the turn needs, so any process can make another from the ID."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any, Generic

from turnkeep_client.answers import Answer, Output, TurnWaiting, answer_of
from turnkeep_client.descendants import Descendants
from turnkeep_client.draft import Draft
from turnkeep_client.frames import Frame, InvocationResult, InvocationUpdate
from turnkeep_client.inputs import Input
from turnkeep_client.operations.tool_calls import ToolCallOperations
from turnkeep_client.params import Decision, ToolResult
from turnkeep_client.replies import ApprovalsReceipt, NudgeReceipt, ResultsReceipt
from turnkeep_client.resources import Invocation, Result
from turnkeep_client.schemas import Shape
from turnkeep_client.toolbox import Toolbox


class AsyncTurn(Generic[Output]):
    """Local tools run while `answer`, `result`, `text` or `events` follows the turn, and wherever they are served."""

    def __init__(
        self,
        api: ToolCallOperations,
        id: str,
        toolbox: Toolbox,
        shape: Shape[Output] | None,
        edit: Callable[..., Awaitable["AsyncTurn[Output]"]],
        key: str | None = None,
    ) -> None:
        self.id = id
        self.idempotency_key = key
        self._api = api
        self._toolbox = toolbox
        self._shape = shape
        self._edit = edit
        self._result: Result | None = None
        self._descendants = Descendants(api)

    async def answer(self, *, wait: bool = False) -> Answer[Output]:
        """Waits for the model to finish. Anything else raises a `NoAnswer`, but with `wait` never `TurnWaiting`."""
        if not self._result and not wait:
            async for _ in self._drafts(deltas=False, wait=False):
                pass
        return answer_of(await self.result(), self._shape)

    async def result(self) -> Result:
        """Waits for the turn to end in any way, even through tool calls that others must answer."""
        while not self._result:
            async for _ in self.events(deltas=False):
                pass
        return self._result

    async def text(self, *, wait: bool = False) -> AsyncGenerator[str, None]:
        """All that the model has said in this turn, each time it changes. Ends by raising where `answer` would.

        Each value replaces the one before. It is shorter when a preview has been withdrawn.
        """
        shown = ""
        async with aclosing(self._drafts(deltas=True, wait=wait)) as drafts:
            async for draft in drafts:
                if draft != shown:
                    shown = draft
                    yield draft
        await self.answer()

    async def events(self, *, deltas: bool = True) -> AsyncGenerator[Frame, None]:
        """The turn's frames, from its start to its `InvocationResult`."""
        self._descendants = descendants = Descendants(self._api)
        async with aclosing(self._api.stream_invocation(self.id, deltas=deltas)) as frames:
            async for frame in frames:
                to_answer = []
                if isinstance(frame, InvocationResult):
                    self._result = frame.result
                elif isinstance(frame, InvocationUpdate):
                    to_answer = [frame.invocation, *await descendants.read_news(frame.invocation)]
                yield frame
                if to_answer:
                    await self._toolbox.answer(to_answer)

    async def get(self) -> Invocation:
        return await self._api.get_invocation(self.id)

    async def submit(self, tool_call_id: str, content: Any, *, is_error: bool = False) -> ResultsReceipt:
        """Answers one tool call, of this turn or of a descendant."""
        result = ToolResult(tool_call_id=tool_call_id, content=content, is_error=is_error)
        return await self._api.submit_host_tool_results(await self._owner_of(tool_call_id), [result])

    async def approve(self, tool_call_id: str, *, by: str | None = None, reason: str | None = None) -> ApprovalsReceipt:
        decision = Decision(tool_call_id=tool_call_id, approved=True, decided_by=by, reason=reason)
        return await self._api.submit_approvals(await self._owner_of(tool_call_id), [decision])

    async def deny(self, tool_call_id: str, *, by: str | None = None, reason: str | None = None) -> ApprovalsReceipt:
        """The model is told the reason."""
        decision = Decision(tool_call_id=tool_call_id, approved=False, decided_by=by, reason=reason)
        return await self._api.submit_approvals(await self._owner_of(tool_call_id), [decision])

    async def nudge(self, content: str, *, idempotency_key: str | None = None) -> NudgeReceipt:
        return await self._api.nudge_invocation(self.id, content, idempotency_key=idempotency_key)

    async def interrupt(self) -> Invocation:
        return await self._api.interrupt_invocation(self.id)

    async def stop(self) -> Invocation:
        """Hangs up on the model, and keeps the text so far."""
        return await self._api.stop(self.id)

    async def edit(self, input: Input, *, idempotency_key: str | None = None) -> "AsyncTurn[Output]":
        """Starts a turn like this one, in place of it and all after it."""
        return await self._edit(input, idempotency_key=idempotency_key)

    async def regenerate(self, *, idempotency_key: str | None = None) -> "AsyncTurn[Output]":
        return await self._edit(None, idempotency_key=idempotency_key)

    async def cancel(self) -> Invocation:
        return await self._api.cancel_invocation(self.id)

    async def _drafts(self, *, deltas: bool, wait: bool) -> AsyncGenerator[str, None]:
        """The text after each frame, for as long as the turn can go on without its caller."""
        draft = Draft()
        async with aclosing(self.events(deltas=deltas)) as frames:
            async for frame in frames:
                draft.apply(frame)
                yield draft.text
                if isinstance(frame, InvocationUpdate) and frame.invocation.status == "waiting" and not wait:
                    waiting = TurnWaiting(frame.invocation, draft.messages, [*self._descendants.waiting.values()])
                    has_work = any(call.name in self._toolbox.local for call in waiting.calls)
                    if (waiting.calls or waiting.approvals) and not has_work:
                        raise waiting

    async def _owner_of(self, tool_call_id: str) -> str:
        listed = (await self.get()).waiting_descendants
        owners = (one.invocation_id for one in listed if tool_call_id in one.tool_call_ids + one.approval_ids)
        return next(owners, self.id)
