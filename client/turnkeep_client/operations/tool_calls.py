"""Answering, approving and claiming tool calls."""

from collections.abc import Sequence
from typing import Unpack

from turnkeep_client import params, replies
from turnkeep_client.operations.invocations import InvocationOperations, or_new_key
from turnkeep_client.resources import ToolCall
from turnkeep_client.transport import given, path


class ToolCallOperations(InvocationOperations):
    async def submit_host_tool_results(
        self, invocation_id: str, results: Sequence[params.ToolResult]
    ) -> replies.ResultsReceipt:
        route = path("invocations", invocation_id, "tool-results")
        return await self._transport.post(replies.ResultsReceipt, route, {"results": results})

    async def submit_approvals(
        self, invocation_id: str, decisions: Sequence[params.Decision]
    ) -> replies.ApprovalsReceipt:
        route, body = path("invocations", invocation_id, "approvals"), {"decisions": list(map(given, decisions))}
        return await self._transport.post(replies.ApprovalsReceipt, route, body)

    async def claim_tool_calls(self, names: Sequence[str], **claim: Unpack[params.Claim]) -> list[ToolCall]:
        """Leases pending host calls of an Agent or of one turn, oldest first."""
        body = {"names": names, **claim, "idempotency_key": or_new_key(None)}
        return (await self._transport.post(replies.ClaimedCalls, "tool-calls/claim", body)).items

    async def extend_tool_call(self, tool_call_id: str, attempt: int) -> replies.Lease:
        """Raises `Conflict` once the lease is lost, or the call needs no result."""
        route = path("tool-calls", tool_call_id, "extend")
        return await self._transport.post(replies.Lease, route, {"attempt": attempt})
