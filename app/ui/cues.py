"""What a page is told of an answer, in no protocol's words. It holds nothing that the token may not see."""

from typing import Any, Literal

from msgspec import Struct

from models.codec import Json
from models.domain.turns import Decision

Kind = Literal["text", "reasoning"]
Ending = Literal["answered", "paused", "incomplete", "stopped", "failed", "disconnected"]


class LeftLine(Struct):
    """The turn was queued, and its input has now joined the transcript."""

    sequence: int


class StepBegan(Struct):
    """One reply of the model, with the results of its calls."""

    id: str


class WordsBegan(Struct):
    id: str
    kind: Kind


class WordsGrew(Struct):
    id: str
    kind: Kind
    text: str


class WordsEnded(Struct):
    id: str
    kind: Kind


class CallBegan(Struct):
    id: str
    name: str
    may_be_browsers: bool


class CallGrew(Struct):
    id: str
    text: str


class CallMade(Struct):
    """Told again if an approval makes it the browser's to run."""

    id: str
    name: str
    input: Json
    is_browsers: bool


class ApprovalAsked(Struct):
    id: str


class CallAnswered(Struct):
    id: str
    output: Any = None
    error: str | None = None
    decision: Decision | None = None  # if it was the browser's to make


class SourceCited(Struct):
    id: str
    url: str
    title: str | None


class Retracted(Struct):
    """The page holds previews that were never stored."""

    calls: list[CallBegan]
    reasoning_ids: list[str]
    through_sequence: int  # of the last message that has been told


class Ended(Struct):
    how: Ending
    through_sequence: int = 0
    code: str | None = None
    browsers_calls: list[str] = []
    approvals: list[str] = []

    @property
    def error(self) -> str | None:
        """Never a provider's words."""
        lost = "The connection was closed. The answer goes on: resume it."
        return {"failed": f"The answer failed ({self.code}).", "disconnected": lost}.get(self.how)


Cue = (
    LeftLine
    | StepBegan
    | WordsBegan
    | WordsGrew
    | WordsEnded
    | CallBegan
    | CallGrew
    | CallMade
    | ApprovalAsked
    | CallAnswered
    | SourceCited
    | Retracted
    | Ended
)
