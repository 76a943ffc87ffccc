"""The previews of one try of a model call, for whoever comes late."""

from msgspec import Struct, structs

from tasks.bus.signals import Preview


class Run(Struct):
    """Previews of one block that came one after the other."""

    first: Preview
    texts: list[str]
    ends: bool


class Backlog:
    def __init__(self, first: Preview) -> None:
        self.try_id, self.next_offset = first.try_id, first.next_offset
        self._runs = [Run(first, [first.text], first.ends)]

    def add(self, preview: Preview) -> None:
        """Takes the very next piece."""
        if preview.block == (last := self._runs[-1]).first.block:
            last.texts.append(preview.text)
            last.ends = preview.ends
        else:
            self._runs.append(Run(preview, [preview.text], preview.ends))
        self.next_offset = preview.next_offset

    def news_in(self, preview: Preview) -> Preview | None:
        """What is left of a piece that begins within the backlog, as those of a replay do."""
        if preview.offset == self.next_offset:
            return preview
        return preview.beyond(self.next_offset) if preview.next_offset > self.next_offset else None

    def so_far(self) -> list[Preview]:
        return [structs.replace(run.first, text="".join(run.texts), ends=run.ends) for run in self._runs]
