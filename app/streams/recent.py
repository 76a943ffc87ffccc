"""What an API process remembers of each Session, for the streams that open late."""

from cachetools import LRUCache
from msgspec import Struct, structs

from app.streams.listener import size
from tasks.bus.signals import ERASED, Notice, Preview

MAX_DRAFTS = 20_000
MAX_PAST_BYTES, PAST_ITEMS = 4 << 20, 4


class Run(Struct):
    """Previews of one block that came one after the other."""

    first: Preview
    texts: list[str]
    ends: bool


class Draft:
    """The message that a Session's model is writing, for listeners that come late."""

    def __init__(self, first: Preview) -> None:
        self.last, self._runs = first, [Run(first, [first.text], first.ends)]

    def add(self, preview: Preview) -> None:
        if preview.continues(self.last):
            self._runs[-1].texts.append(preview.text)
            self._runs[-1].ends = preview.ends
        else:
            self._runs.append(Run(preview, [preview.text], preview.ends))
        self.last = preview

    def so_far(self) -> list[Preview]:
        return [structs.replace(run.first, text="".join(run.texts), ends=run.ends) for run in self._runs]


def _weight(items: list[Preview | Notice]) -> int:
    return min(MAX_PAST_BYTES, sum(map(size, items)))


class Recent:
    def __init__(self) -> None:
        self._drafts: LRUCache[str, Draft] = LRUCache(MAX_DRAFTS)
        self._just_past: LRUCache[str, list[Preview | Notice]] = LRUCache(MAX_PAST_BYTES, getsizeof=_weight)

    def remember(self, signal: Preview | Notice) -> None:
        if isinstance(signal, Notice):
            self._note(signal)
        else:
            self._add_to_draft(signal)

    def of(self, session_id: str) -> list[Preview | Notice]:
        draft = self._drafts.get(session_id)
        return [*self._just_past.get(session_id, ()), *(draft.so_far() if draft else ())]

    def _note(self, notice: Notice) -> None:
        """Keeps it, and the previews that it ends, for a stream that is between its first read and its first listen."""
        notice.update = notice.update.copy()  # or it would keep the whole batch alive
        past, draft = self._just_past.get(notice.session_id, []), self._drafts.get(notice.session_id)
        if draft and draft.last.try_id.steps < notice.steps and not notice.is_aside:
            past = past + self._drafts.pop(notice.session_id).so_far()
        self._just_past[notice.session_id] = [notice] if notice.steps == ERASED else [*past, notice][-PAST_ITEMS:]

    def _add_to_draft(self, preview: Preview) -> None:
        draft = self._drafts.get(preview.session_id)
        if draft and draft.last.try_id == preview.try_id:
            draft.add(preview)
        elif not draft or draft.last.try_id < preview.try_id:
            self._drafts[preview.session_id] = Draft(preview)
