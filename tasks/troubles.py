"""What is wrong with a process at the moment. Each trouble is logged when it begins, and `turnkeep status` shows it."""

import structlog
from cachetools import TTLCache

log = structlog.get_logger()

FORGET_SECONDS = 8


class Troubles:
    def __init__(self) -> None:
        self._current: TTLCache[str, str] = TTLCache(100, FORGET_SECONDS)

    def note(self, trouble: str, cause: object) -> None:
        """Call it again for as long as the trouble lasts."""
        if trouble not in self._current:
            log.warning(trouble, error=str(cause))
        self._current[trouble] = " ".join(str(cause).split())

    def current(self) -> list[str]:
        return [f"{trouble}: {cause}" for trouble, cause in list(self._current.items())]
