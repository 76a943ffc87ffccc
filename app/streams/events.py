"""What a stream has to tell, in no wire format."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from models.domain import views
from models.domain.sessions import Message, Position
from models.domain.turns import Turn
from tasks.bus.signals import BlockHead

CloseReason = Literal["terminal", "rotate"]


class Admitted(Struct):
    """Opens the stream that answers an admission."""

    acknowledgement: views.Acknowledgement


class BlockEvent(Struct):
    """A preview of a message that the model is still writing. Only a later, durable event is the truth."""

    invocation_id: str
    attempt: int
    iteration: int
    block: BlockHead


class BlockBegan(BlockEvent):
    pass


class BlockGrew(BlockEvent):
    text: str  # of a tool call, the next piece of its arguments


class BlockEnded(BlockEvent):
    pass


class PreviewsWithdrawn(Struct):
    """Those since the last durable event no longer hold, and no more of that model call will come."""

    were_some_lost: bool


class TurnAdvanced(Struct):
    position: Position
    turn: views.Invocation
    new_messages: list[views.Message]


class TurnEnded(Struct):
    position: Position
    result: views.Result


class LongTurnEnded(Struct):
    """In place of TurnEnded, for a result that is too long to hold."""

    position: Position
    result_json: Iterator[bytes]


class TurnRead(Struct):
    """As it is stored, for an encoder that decides for itself what to show."""

    turn: Turn
    new_messages: list[Message]
    is_up_to_date: bool = True  # or more messages follow


class TranscriptAdvanced(Struct):
    position: Position
    messages: list[views.Message]
    changes: list[views.InvocationChange]


class Closed(Struct):
    position: Position
    reason: CloseReason


Event = (
    Admitted
    | BlockBegan
    | BlockGrew
    | BlockEnded
    | PreviewsWithdrawn
    | TurnAdvanced
    | TurnEnded
    | TurnRead
    | TranscriptAdvanced
    | Closed
)
