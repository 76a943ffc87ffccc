"""What an API process remembers of each Session, for the streams that open late."""

from cachetools import LRUCache

from app.streams.listener import size
from tasks.bus.backlog import Backlog
from tasks.bus.signals import ERASED, Notice, Preview

MAX_DRAFTS = 20_000
MAX_PAST_BYTES, PAST_ITEMS = 4 << 20, 4


class Gap(Exception):
    """Earlier previews of that try have not arrived."""


def _weight(items: list[Preview | Notice]) -> int:
    return min(MAX_PAST_BYTES, sum(map(size, items)))


class Recent:
    def __init__(self) -> None:
        self.drafts: LRUCache[str, Backlog] = LRUCache(MAX_DRAFTS)  # the message that each model is writing
        self._just_past: LRUCache[str, list[Preview | Notice]] = LRUCache(MAX_PAST_BYTES, getsizeof=_weight)

    def of(self, session_id: str) -> list[Preview | Notice]:
        draft = self.drafts.get(session_id)
        return [*self._just_past.get(session_id, ()), *(draft.so_far() if draft else ())]

    def note(self, notice: Notice) -> None:
        """Keeps it, and the previews that it ends, for a stream that is between its first read and its first listen."""
        notice.update = notice.update.copy()  # or it would keep the whole batch alive
        past, draft = self._just_past.get(notice.session_id, []), self.drafts.get(notice.session_id)
        if draft and draft.try_id.steps < notice.steps and not notice.is_aside:
            past = past + self.drafts.pop(notice.session_id).so_far()
        self._just_past[notice.session_id] = [notice] if notice.steps == ERASED else [*past, notice][-PAST_ITEMS:]

    def take(self, preview: Preview) -> Preview | None:
        """Returns what is new in it."""
        draft = self.drafts.get(preview.session_id)
        if not draft or draft.try_id < preview.try_id:
            if preview.offset:
                raise Gap
            self.drafts[preview.session_id] = Backlog(preview)
            return preview
        if draft.try_id != preview.try_id:
            return None
        if preview.offset > draft.next_offset:
            raise Gap
        if news := draft.news_in(preview):
            draft.add(news)
        return news
