"""What the model has said so far in one turn, kept up to date from the turn's frames."""

from turnkeep_client.frames import Delta, Frame, InvocationResult, InvocationUpdate, TextDelta
from turnkeep_client.resources import Message


class Draft:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._replies: list[str] = []  # the text of the model's messages, so that a delta need not read them again
        self._preview = ""

    @property
    def text(self) -> str:
        passages = [*self._replies, self._preview]
        return "\n\n".join(passage for passage in passages if passage)

    def apply(self, frame: Frame) -> None:
        if isinstance(frame, TextDelta):
            self._preview += frame.text
        elif not isinstance(frame, Delta):  # a preview stands until the next frame that is not one
            self._preview = ""

        if isinstance(frame, InvocationUpdate):
            self._keep(self.messages + frame.new_messages)
        elif isinstance(frame, InvocationResult):
            self._keep(frame.result.messages)

    def _keep(self, messages: list[Message]) -> None:
        self.messages = messages
        self._replies = [message.text for message in messages if message.role == "assistant"]
