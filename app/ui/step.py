"""One reply of the model: first its previews, then whatever the stored message adds to them."""

from collections.abc import Iterator
from typing import NamedTuple

from app.ui import cues
from app.ui.cues import Cue, Kind
from models.domain.blocks import Text
from models.domain.reasoning import thoughts
from models.domain.sessions import Message


class Words(NamedTuple):
    place: int  # the index of their block
    kind: Kind
    text: str


def words_of(message: Message) -> dict[int, Words]:
    found = {index: Words(index, "reasoning", text) for index, text in thoughts(message.content).items()}
    texts = ((index, block.text) for index, block in enumerate(message.content) if isinstance(block, Text))
    return found | {index: Words(index, "text", text) for index, text in texts}


class Step:
    """Blocks of one kind that follow each other make one part, since citations split a sentence into several."""

    def __init__(self, id: str) -> None:
        self.id = id
        self.calls: dict[str, cues.CallBegan] = {}
        self.reasoning_ids: list[str] = []
        self._said: dict[Kind, list[str]] = {"text": [], "reasoning": []}
        self._open: cues.WordsBegan | None = None
        self._parts = self._last_index = 0

    def say(self, words: Words) -> Iterator[Cue]:
        if not (self._open and self._open.kind == words.kind and words.place - self._last_index in (0, 1)):
            yield from self.end_words()
            self._open, self._parts = cues.WordsBegan(f"{self.id}-{self._parts}", words.kind), self._parts + 1
            self.reasoning_ids += [self._open.id] if words.kind == "reasoning" else []
            yield self._open
        self._last_index = words.place
        self._said[words.kind].append(words.text)
        yield cues.WordsGrew(self._open.id, words.kind, words.text)

    def end_words(self) -> Iterator[Cue]:
        if self._open:
            yield cues.WordsEnded(self._open.id, self._open.kind)
            self._open = None

    def begin_call(self, call: cues.CallBegan) -> Iterator[Cue]:
        if call.id not in self.calls:
            yield from self.end_words()
            self.calls[call.id] = call
            yield call

    def unsaid(self, stored: dict[int, Words]) -> dict[int, Words] | None:
        """What the previews lacked. None if they were of another reply."""
        rest = {}
        for kind, pieces in self._said.items():
            said, start = "".join(pieces), 0
            for words in (words for words in stored.values() if words.kind == kind):
                known = said[start : start + len(words.text)]
                if not words.text.startswith(known):
                    return None
                if len(known) < len(words.text):
                    rest[words.place] = words._replace(text=words.text[len(known) :])
                if known and self._open and self._open.kind == kind:
                    self._last_index = words.place  # a stored message may number its blocks otherwise
                start += len(words.text)
            if start < len(said):
                return None
        return rest
