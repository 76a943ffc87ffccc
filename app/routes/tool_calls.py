"""Answering and approving tool calls. Neither is rate limited."""

from functools import partial

from msgspec import Struct

from app.http.endpoint import Routes
from app.parts import Parts
from app.routes.control import TURN
from app.schemas.tool_calls import SubmitApprovals, SubmitToolResults
from models.domain import views
from models.domain.blocks import ToolResult
from models.domain.scope import Scope
from models.domain.sessions import Message
from models.domain.turns import Decision, Status
from models.reads import feed
from models.rules import approvals, tool_results
from models.rules.change import TurnChange

routes = Routes("Tool calls", "Results and approvals.")


class ApprovalsReceipt(Struct):
    invocation_id: str
    session_id: str
    status: Status
    decisions: list[approvals.DecisionReceipt]
    pending_approvals: list[views.PendingApproval]


class ResultsReceipt(Struct):
    invocation_id: str
    session_id: str
    status: Status
    results: list[tool_results.Receipt]
    pending_tool_calls: list[views.PendingToolCall]


@routes.post(f"{TURN}/tool-results")
@routes.requires("submit_tool_results", rate_limited=False)
@routes.arguments(SubmitToolResults)
@routes.response(202, ResultsReceipt)
@routes.refuses("invocation_not_waiting", "tool_result_conflict", "tool_result_expired")
def submit_host_tool_results(
    parts: Parts, scope: Scope, results: list[ToolResult], invocation_id: str
) -> ResultsReceipt:
    """Answer host tool calls

    The first result for a call wins. The turn runs on when its last call is answered.
    """

    def submit(change: TurnChange) -> ResultsReceipt:
        receipts = tool_results.submit(change, results, partial(_messages_answering, parts, change, results))
        turn = change.turn
        return ResultsReceipt(turn.id, turn.session_id, turn.shown_status, receipts, views.pending_tool_calls(turn))

    return parts.effects.on_turn(scope, invocation_id, submit)


def _messages_answering(parts: Parts, change: TurnChange, results: list[ToolResult]) -> list[Message]:
    calls = {result.tool_use_id for result in results}
    return [
        message
        for page in feed.pages_of_turn(parts.db, change.session, change.turn)
        for message in page
        if any(isinstance(block, ToolResult) and block.tool_use_id in calls for block in message.content)
    ]


@routes.post(f"{TURN}/approvals")
@routes.requires("submit_tool_results", rate_limited=False)
@routes.arguments(SubmitApprovals)
@routes.response(202, ApprovalsReceipt)
@routes.refuses("invocation_not_waiting", "tool_result_conflict", "tool_result_expired")
def submit_approvals(parts: Parts, scope: Scope, decisions: list[Decision], invocation_id: str) -> ApprovalsReceipt:
    """Approve or deny tool calls

    The first decision on a call wins. An approved call goes on as its mode says; the model is told of a denied one.
    """

    def decide(change: TurnChange) -> ApprovalsReceipt:
        turn = change.turn
        receipts = approvals.decide(change, decisions, scope.id, parts.store.spec(turn))
        return ApprovalsReceipt(turn.id, turn.session_id, turn.shown_status, receipts, views.pending_approvals(turn))

    return parts.effects.on_turn(scope, invocation_id, decide)
