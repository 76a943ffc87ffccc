"""What one transition does to a Session. Transitions fill a Change in and touch nothing else; the store commits it."""

from collections.abc import Callable, Iterable
from copy import copy
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from msgspec import Struct, structs

from models.catalog.prices import Prices
from models.domain.blocks import Block
from models.domain.sessions import Message, Role, Transition
from models.domain.state import State
from models.domain.turns import Nudge, StoredStatus, Turn
from models.domain.usage import ModelCall, Usage
from models.ids import new_id
from models.rules import clocks
from models.rules.effects import Effect, Relay, Stop, Wake

Row = TypeVar("Row", bound=Struct)
PriceList = Callable[[str, str], Prices | None]  # by provider and model


class Omission(Struct, frozen=True):
    """Messages, from a sequence on, that later turns are not to send to the model."""

    from_sequence: int
    spares_input: bool

    def covers(self, message: Message) -> bool:
        return message.sequence >= self.from_sequence and not (self.spares_input and message.role == "user")


class Replacement(Struct, frozen=True):
    """The ended turns, from a sequence on, that a new turn replaces. They may be many, so they are not loaded."""

    from_sequence: int
    by: str
    at_sequence: int  # of the new turn's input
    after_revision: int  # each of them takes one of the revisions that follow


class Change:
    def __init__(self, state: State, lease: timedelta, prices_of: PriceList, by: str | None = None) -> None:
        """`by` is the lease token of the worker that makes the change, if one does."""
        self.before, self.now, self.by = state, state.now, by
        self.lease, self.prices_of = lease, prices_of
        self.session = copy(state.session)
        self.turns: list[TurnChange] = []  # in the order in which they are to be written
        self.rows: list[Struct] = []  # to be inserted
        self.media: dict[str, str] = {}  # as base64, by digest
        self.closed_host_calls: list[str] = []
        self.delegations_with_news: list[str] = []
        self.omission: Omission | None = None
        self.replacement: Replacement | None = None
        self.next_turn = state.next_turn  # which becomes the head if that ends
        self.effects: list[Effect] = []

    def of(self, turn: Turn) -> "TurnChange":
        """The part of this change that concerns a stored turn of the Session."""
        for known in self.turns:
            if known.turn.id == turn.id:
                return known
        working = structs.replace(turn, progress=copy(turn.progress))
        nudges = [nudge for nudge in self.before.nudges if nudge.invocation_id == turn.id]
        self.turns.append(TurnChange(self, turn, working, nudges))
        return self.turns[-1]

    def of_new(self, turn: Turn) -> "TurnChange":
        self.turns.append(TurnChange(self, None, turn, []))
        return self.turns[-1]

    @property
    def is_empty(self) -> bool:
        return not self.rows and self.session == self.before.session and not any(one.is_changed for one in self.turns)

    @property
    def is_aside(self) -> bool:
        """Whether it concerns only turns that are in line, and so leaves the head as it was."""
        return all((one.before or one.turn).status == "in_line" for one in self.turns)

    def written(self, kind: type[Row]) -> list[Row]:
        return [row for row in self.rows if isinstance(row, kind)]

    @property
    def resend_at(self) -> datetime:
        """When the reaper is to repeat a wake-up that this change sends."""
        return self.now + self.lease / 3

    def relay(self, parent_id: str, call_id: str) -> None:
        self.delegations_with_news.append(call_id)
        if Relay(parent_id) not in self.effects:
            self.effects.append(Relay(parent_id))

    def restart_retention(self) -> None:
        if self.session.ttl_seconds:
            self.session.expires_at = self.now + timedelta(seconds=self.session.ttl_seconds)


class TurnChange:
    """One turn's part in a Change. `turn` is a copy to write on."""

    def __init__(self, whole: Change, before: Turn | None, turn: Turn, nudges: list[Nudge]) -> None:
        self.whole, self.now, self.session = whole, whole.now, whole.session
        self.before, self.turn = before, turn
        self.nudges = nudges  # still pending

    @property
    def is_changed(self) -> bool:
        return self.turn != self.before

    @property
    def prices(self) -> Prices | None:
        route = self.turn.route
        return self.whole.prices_of(route.provider, route.model)

    @property
    def new_messages(self) -> list[Message]:
        return [message for message in self.whole.written(Message) if message.invocation_id == self.turn.id]

    def after(self) -> State:
        return State(self.now, self.session, self.turn, self.nudges, self.whole.next_turn, self.whole.before.tenant)

    def append(self, role: Role, blocks: Iterable[Block]) -> Message:
        session, turn = self.session, self.turn
        session.sequence = turn.last_sequence = session.sequence + 1
        session.updated_at = turn.updated_at = self.now
        message = Message(new_id("smsg"), session.id, turn.id, session.sequence, role, list(blocks), self.now)
        self.whole.rows.append(message)
        return message

    def move_to(self, status: StoredStatus) -> None:
        session, turn, whole = self.session, self.turn, self.whole
        if turn.lease_token and turn.lease_token != whole.by:
            whole.effects.append(Stop(turn.lease_token))
        if turn.status == "waiting" or status not in ("queued", "running"):
            self.tell_parent()
        clocks.stop_clocks(turn, self.now)
        turn.status, turn.lease_token, turn.lease_expires_at = status, None, None
        session.revision += 1
        session.updated_at = turn.updated_at = self.now
        whole.rows.append(
            Transition(
                session.id, session.revision, turn.id, turn.shown_status, session.sequence, self.now, turn.replaced_by
            )
        )
        self.ask_for_attention()

    def tell_parent(self) -> None:
        """That the turn has ended, or that what it waits for has changed."""
        if parent := self.turn.parent:
            self.whole.relay(parent.invocation_id, parent.tool_call_id)

    def ask_for_attention(self) -> None:
        """Wakes a worker for a queued turn, and says when the reaper should next look."""
        self.turn.attend_at = clocks.attention_time(self.turn)
        if self.turn.status == "queued":
            self.whole.effects.append(Wake(self.turn))

    def record_model_call(self, model: str, usage: Usage, *, counts_turn: bool) -> None:
        call = ModelCall(
            session_id=self.session.id,
            app_id=self.session.app_id,
            tenant_key=self.session.tenant_key,
            day=self.now.astimezone(UTC).date(),
            provider=self.turn.route.provider,
            model=model,
            invocations=int(counts_turn),
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_creation_input_tokens=usage.cache_creation_input_tokens,
            cache_read_input_tokens=usage.cache_read_input_tokens,
            reasoning_tokens=usage.reasoning_tokens,
            estimated_cost=usage.cost,
        )
        self.whole.rows.append(call)
