"""Takes a browser's tool results and approvals, as far as its token allows."""

from marshmallow import ValidationError
from msgspec import structs

from app.schemas.tool_calls import MAX_REASON_CHARACTERS, bounded_result
from app.ui.asks import Ask
from models.domain.tokens import Token
from models.errors import Refusal, invalid
from models.rules import approvals, tool_results
from models.rules.change import TurnChange
from models.storage.store import Store


def answer(store: Store, token: Token, ask: Ask, change: TurnChange) -> bool:
    """Whether anything was new. Only open calls are looked at, since a front end sends every answer again."""
    grant, turn = token.grant, change.turn
    undecided = [call for call in turn.undecided_calls if call.id in ask.decisions]
    if not all(map(grant.may_decide, undecided)):
        raise Refusal("forbidden", "This token may not approve that tool.")
    if decisions := [ask.decisions[call.id] for call in undecided]:
        signed = [
            structs.replace(one, reason=one.reason and one.reason[:MAX_REASON_CHARACTERS], decided_by=token.user_key)
            for one in decisions
        ]
        approvals.decide(change, signed, token.scope.id, store.spec(turn))
    answered = [call for call in turn.progress.calls if call.id in ask.results]
    if not all(map(grant.may_answer, answered)):
        raise Refusal("forbidden", "This token may not answer that tool.")
    if results := [ask.results[call.id] for call in answered]:
        for result in results:
            _require_bounded(result.content)
        tool_results.submit(change, results, transcript=list)
    return bool(decisions or results)


def _require_bounded(content: object) -> None:
    try:
        bounded_result(content)
    except ValidationError as error:
        raise invalid("/messages", f"has a tool result that {error.messages[0]}") from None
