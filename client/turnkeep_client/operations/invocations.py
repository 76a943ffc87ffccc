"""Admitting, reading, steering and stopping turns."""

import uuid
from collections.abc import AsyncGenerator, Sequence
from typing import Unpack

from turnkeep_client import params, replies
from turnkeep_client.frames import Frame
from turnkeep_client.paging import AsyncListing, Page
from turnkeep_client.resources import Invocation, Json, NudgeStatus, PendingInput, Result
from turnkeep_client.streams import follow
from turnkeep_client.transport import Transport, given, path

DEFAULT_AGENT = "default"


def or_new_key(idempotency_key: str | None) -> str:
    return uuid.uuid4().hex if idempotency_key is None else idempotency_key


class InvocationOperations:
    _transport: Transport

    async def create_invocation(
        self, input: str | Sequence[Json] | None, spec: params.Spec, **admission: Unpack[params.Admission]
    ) -> replies.Acknowledgement:
        """Admits a turn. Every retry carries the same idempotency key, which is made here if none is given."""
        body = {"agent_key": DEFAULT_AGENT, **given(admission), "input": input, "spec": spec}
        body["idempotency_key"] = or_new_key(admission.get("idempotency_key"))
        return await self._transport.post(replies.Acknowledgement, "invocations", body)

    def list_invocations(self, **filters: Unpack[params.InvocationFilters]) -> AsyncListing[Invocation]:
        """Newest first."""
        return AsyncListing(self._transport, Page[Invocation], "invocations", **filters)

    async def get_invocation(self, invocation_id: str) -> Invocation:
        return await self._transport.get(Invocation, path("invocations", invocation_id))

    async def get_invocation_result(self, invocation_id: str) -> Result:
        """The turn and its messages as they are now, whatever its status."""
        return await self._transport.get(Result, path("invocations", invocation_id, "result"))

    async def list_model_calls(self, invocation_id: str) -> list[replies.ModelCall]:
        """Every try, oldest first. It needs an App-wide Runtime key."""
        route = path("invocations", invocation_id, "model-calls")
        return (await self._transport.get(replies.ModelCalls, route)).items

    async def get_model_call_request(self, invocation_id: str, number: int) -> replies.ModelCallRequest:
        route = path("invocations", invocation_id, "model-calls", str(number), "request")
        return await self._transport.get(replies.ModelCallRequest, route)

    def stream_invocation(
        self, invocation_id: str, *, cursor: str | None = None, deltas: bool = True
    ) -> AsyncGenerator[Frame, None]:
        """Reconnects as needed. The last frame is an `InvocationResult`."""
        return follow(self._transport, path("invocations", invocation_id, "stream"), cursor, deltas)

    async def cancel_invocation(self, invocation_id: str) -> Invocation:
        """Stops the turn now. Later turns do not see its work."""
        return await self._transport.post(Invocation, path("invocations", invocation_id, "cancel"))

    async def interrupt_invocation(self, invocation_id: str, *, immediate: bool = False) -> Invocation:
        """Stops the turn after its present step or, if `immediate`, now. Later turns see its work."""
        body = {"immediate": True} if immediate else None
        return await self._transport.post(Invocation, path("invocations", invocation_id, "interrupt"), body)

    async def stop(self, invocation_id: str) -> Invocation:
        """A Stop button: hangs up on the model, and keeps the text so far."""
        return await self.interrupt_invocation(invocation_id, immediate=True)

    async def nudge_invocation(
        self, invocation_id: str, content: str | Sequence[Json], *, idempotency_key: str | None = None
    ) -> replies.NudgeReceipt:
        """Gives a live turn more input. It always has a key, without which a retry would say it twice."""
        body = {"content": content, "idempotency_key": or_new_key(idempotency_key)}
        return await self._transport.post(replies.NudgeReceipt, path("invocations", invocation_id, "nudge"), body)

    def list_pending_inputs(
        self, invocation_id: str, *, status: NudgeStatus | None = None, page_size: int | None = None
    ) -> AsyncListing[PendingInput]:
        """A turn's nudges, oldest first."""
        route = path("invocations", invocation_id, "pending-inputs")
        return AsyncListing(self._transport, Page[PendingInput], route, page_size, status=status)

    async def cancel_pending_input(self, invocation_id: str, pending_input_id: str) -> PendingInput:
        route = path("invocations", invocation_id, "pending-inputs", pending_input_id, "cancel")
        return await self._transport.post(PendingInput, route)
