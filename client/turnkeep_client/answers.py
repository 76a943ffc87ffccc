"""An answer, and every way for a turn not to have one."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import ValidationError

from turnkeep_client.errors import TurnkeepError
from turnkeep_client.resources import Invocation, Message, Result, ToolCall
from turnkeep_client.schemas import Shape

if TYPE_CHECKING:  # `typing` has defaults only from Python 3.13
    import typing_extensions

    Output = typing_extensions.TypeVar("Output", default=str)
else:
    Output = TypeVar("Output")


@dataclass(frozen=True)
class Answer(Generic[Output]):
    """Exists only for a turn that the model finished."""

    output: Output
    """The structured output as the type asked for. Without one, the same as `text`."""
    text: str
    """The final reply, without what the model said on the way."""
    invocation: Invocation = field(repr=False)
    messages: list[Message] = field(repr=False)


@dataclass(eq=False, repr=False)
class NoAnswer(TurnkeepError):
    """`messages` holds the work so far."""

    invocation: Invocation
    messages: list[Message]

    def __str__(self) -> str:
        turn = self.invocation
        why = f"{turn.error.code}. {turn.error.message}" if turn.error else turn.stop_reason
        summary = f"Turn {turn.id} has no answer: it ended as {turn.status}"
        return f"{summary} ({why})" if why else summary


class TurnIncomplete(NoAnswer):
    """A limit stopped it. `invocation.stop_reason` names the limit."""


class TurnInterrupted(NoAnswer):
    """It was interrupted. The API calls that `completed`, but the model had not finished."""


class TurnFailed(NoAnswer):
    """`invocation.error` says why."""


class TurnCancelled(NoAnswer):
    """It was cancelled, or superseded by another turn."""


@dataclass(eq=False, repr=False)
class TurnWaiting(NoAnswer):
    """It is still live, and needs approvals, or results that no local function gives. Send those, and ask again."""

    descendants: list[Invocation] = field(default_factory=list)
    """Those that are waiting too. Their calls and approvals are among this turn's."""

    @property
    def calls(self) -> list[ToolCall]:
        return [call for turn in (self.invocation, *self.descendants) for call in turn.pending_tool_calls]

    @property
    def approvals(self) -> list[ToolCall]:
        return [call for turn in (self.invocation, *self.descendants) for call in turn.pending_approvals]

    def __str__(self) -> str:
        needs = [f"approval of {call.name}" for call in self.approvals]
        needs += [f"a result of {call.name}, which has no local function" for call in self.calls]
        return f"Turn {self.invocation.id} is waiting for {'; '.join(needs)}"


class OutputInvalid(NoAnswer):
    """The type refused `invocation.structured_output`, by a rule that the schema could not carry."""

    def __str__(self) -> str:
        return f"Turn {self.invocation.id} has no structured output that fits the type asked for"


_BY_STATUS: dict[str, type[NoAnswer]] = {
    "completed": TurnInterrupted,
    "incomplete": TurnIncomplete,
    "failed": TurnFailed,
    "cancelled": TurnCancelled,
}


def answer_of(result: Result, shape: Shape[Any] | None) -> Answer[Any]:
    turn, messages = result.invocation, result.messages
    if turn.status != "completed" or turn.stop_reason != "end_turn":
        raise _BY_STATUS[turn.status](turn, messages)
    text = "".join(message.text for message in messages if message.phase == "final_answer")
    if shape is None:
        return Answer(output=text, text=text, invocation=turn, messages=messages)
    if turn.structured_output is None:
        raise OutputInvalid(turn, messages)
    try:
        return Answer(output=shape.parse(turn.structured_output), text=text, invocation=turn, messages=messages)
    except ValidationError as error:
        raise OutputInvalid(turn, messages) from error
