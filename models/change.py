"""What one transition does to a Session. Transitions fill a Change in and touch nothing else; the store commits it."""

from collections.abc import Iterable
from copy import copy
from datetime import UTC, timedelta
from typing import TypeVar

from msgspec import Struct

from models import clocks
from models.blocks import Block
from models.ids import new_id
from models.records import Message, ModelCall, Role, State, Status, Transition, Turn
from models.usage import Usage

Row = TypeVar("Row", bound=Struct)


class Omission(Struct, frozen=True):
    """Messages, from a sequence on, that later turns are not to send to the model."""

    from_sequence: int
    spares_input: bool

    def covers(self, message: Message) -> bool:
        return message.sequence >= self.from_sequence and not (self.spares_input and message.role == "user")


class Change:
    turn: Turn  # the loaded turn, or the one being admitted; not set if there is neither

    def __init__(self, state: State) -> None:
        self.before, self.now = state, state.now
        self.session = copy(state.session)
        self.nudges = list(state.nudges)  # still pending
        self.loaded_turn = copy(state.turn)
        if self.loaded_turn:
            self.turn = self.loaded_turn
            self.turn.progress = copy(self.turn.progress)
        self.admitted_turn: Turn | None = None
        self.rows: list[Struct] = []
        self.media: dict[str, str] = {}  # as base64, by digest
        self.omission: Omission | None = None

    def __bool__(self) -> bool:
        return bool(self.rows) or self.session != self.before.session or self.loaded_turn != self.before.turn

    @property
    def turns(self) -> list[Turn]:
        return [turn for turn in (self.loaded_turn, self.admitted_turn) if turn]

    def after(self) -> State:
        return State(self.now, self.session, self.admitted_turn or self.loaded_turn, self.nudges)

    def written(self, kind: type[Row]) -> list[Row]:
        return [row for row in self.rows if isinstance(row, kind)]

    def append(self, role: Role, blocks: Iterable[Block]) -> Message:
        content = list(blocks)
        self.session.sequence = self.turn.last_sequence = self.session.sequence + 1
        message = Message(new_id("smsg"), self.session.id, self.turn.id, self.session.sequence, role, content, self.now)
        self.rows.append(message)
        self.session.updated_at = self.turn.updated_at = self.now
        return message

    def move_to(self, status: Status) -> None:
        session, turn = self.session, self.turn
        clocks.stop_clocks(turn, self.now)
        turn.status, turn.lease_token, turn.lease_expires_at = status, None, None
        turn.attend_at = clocks.attention_time(turn, self.now)
        session.revision += 1
        session.updated_at = turn.updated_at = self.now
        self.rows.append(Transition(session.id, session.revision, turn.id, status, session.sequence, self.now))

    def restart_retention(self) -> None:
        if self.session.ttl_seconds:
            self.session.expires_at = self.now + timedelta(seconds=self.session.ttl_seconds)

    def record_model_call(self, model: str, usage: Usage, *, counts_turn: bool) -> None:
        session, day = self.session, self.now.astimezone(UTC).date()
        self.rows.append(
            ModelCall(
                session.id,
                session.app_id,
                session.tenant_key,
                day,
                self.turn.provider,
                model,
                int(counts_turn),
                usage.input_tokens,
                usage.output_tokens,
                usage.cache_creation_input_tokens,
                usage.cache_read_input_tokens,
                usage.reasoning_tokens,
                usage.cost,
            )
        )
