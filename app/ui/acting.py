"""Does what a browser asks, as far as its token allows."""

from copy import deepcopy
from functools import partial

from msgspec import Struct

from app.http import parsing
from app.parts import Parts
from app.schemas.invocations import CreateInvocation
from app.ui import answering, inputs, message_ids
from app.ui.asks import Ask, NewMessage
from models.admission import replacements
from models.admission.request import TurnRequest
from models.domain.state import State
from models.domain.tokens import Token
from models.domain.turns import Turn
from models.errors import invalid
from models.reads import chats, history
from models.rules import lifecycle
from models.rules.change import TurnChange


class Outcome(Struct):
    chat: State | None  # as it was before
    turn: Turn | None  # the one that the request is about
    is_new: bool = False
    was_answered: bool = False  # or one of its calls decided on


class Actor:
    def __init__(self, parts: Parts, token: Token, ask: Ask) -> None:
        self._parts, self._token, self._ask = parts, token, ask
        self._chat, self._has_answered = chats.find(parts.db, token, ask.chat_id), False

    def act(self) -> Outcome:
        head = self._chat.turn if self._chat else None
        if head and (self._ask.results or self._ask.decisions):
            head = self._parts.effects.on_turn(self._token.scope, head.id, self._answer)
        if self._ask.message:
            return self._send(self._ask.message, head)
        return Outcome(self._chat, head, was_answered=self._has_answered)

    def _answer(self, change: TurnChange) -> Turn:
        self._has_answered = answering.answer(self._parts.store, self._token, self._ask, change)
        return change.turn

    def _send(self, message: NewMessage, head: Turn | None) -> Outcome:
        prefix = message_ids.key_prefix(self._token.user_key, self._ask.chat_id, message.id)
        latest = self._latest_turn(prefix, message.id)
        if not latest:
            request = self._request(message_ids.key(prefix, 0, message.id), message, if_active="queue")
            if head and self._is_asking_the_user(head):
                self._parts.effects.on_turn(self._token.scope, head.id, self._move_on)
            return self._admit(request)
        key = message_ids.key(prefix, message_ids.version(latest) + 1, message.id)
        if message.intent == "regenerate":
            if latest.is_live and "/input" not in latest.fingerprint:
                return Outcome(self._chat, latest)
            return self._admit(self._request(key, None, replaces=latest.id))
        request = self._request(key, message, replaces=latest.id)
        return (
            Outcome(self._chat, latest) if self._is_a_retry(request, message, latest, prefix) else self._admit(request)
        )

    def _is_asking_the_user(self, turn: Turn) -> bool:
        return any(map(self._token.grant.is_up_to_browser, turn.progress.calls))

    def _move_on(self, change: TurnChange) -> None:
        """The user has written on instead of answering, so nothing else would end that turn."""
        if self._is_asking_the_user(change.turn):
            lifecycle.interrupt(change, self._parts.store.spec(change.turn))

    def _latest_turn(self, prefix: str, message_id: str) -> Turn | None:
        if not self._chat:
            return None
        db, session = self._parts.db, self._chat.session
        if turn := chats.keyed_turn(db, session, prefix):
            return turn
        sequence = message_ids.sequence_in(message_id)
        if not sequence or sequence > session.sequence:
            return None
        for stored in history.page(db, session, sequence - 1, sequence):
            turn = self._parts.store.load_turn(self._token.scope, stored.invocation_id).the_turn
        if not turn or turn.first_sequence != sequence:
            raise invalid("/messages", "ends with a message from the middle of an import, which cannot be replaced")
        return turn

    def _is_a_retry(self, request: TurnRequest, message: NewMessage, latest: Turn, prefix: str) -> bool:
        assert self._chat
        db, session = self._parts.db, self._chat.session
        if message.intent == "edit":
            return message_ids.version(latest) > 0 and latest.fingerprint.get("/input") == request.fingerprint["/input"]
        first = chats.keyed_turn(db, session, prefix, newest=False) or latest
        is_the_first = (
            message_ids.version(first) == 0 and first.fingerprint.get("/input") == request.fingerprint["/input"]
        )
        return is_the_first or replacements.input_of(db, session, latest) == request.content

    def _request(self, key: str, message: NewMessage | None, **placing: str) -> TurnRequest:
        token = self._token
        body = {"agent_key": token.grant.agent_key, "user_key": token.user_key, "idempotency_key": key, **placing}
        session = self._chat.session if self._chat else None
        said = {"input": inputs.blocks_of(self._parts.db, session, message)} if message else {}
        request: TurnRequest = parsing.load(CreateInvocation(), body | said | deepcopy(token.grant.turn_members))
        request.chat_id, request.browser_tools = self._ask.chat_id, token.grant.browser_tools
        return request

    def _admit(self, request: TurnRequest) -> Outcome:
        admitted = self._parts.admit(self._token.scope, request, check_rate=bool)  # the gate has counted it
        return Outcome(self._chat, admitted.turn, is_new=admitted.change is not None)


def stop(parts: Parts, token: Token, chat: State) -> None:
    load = partial(parts.store.load_session, token.scope, chat.session.id)
    parts.effects.transact(load, partial(replacements.stop_all, parts.store))
