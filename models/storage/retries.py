"""The one loop that loads, decides and commits until it wins."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from models.errors import Conflict, Unavailable

T = TypeVar("T")

TRIES, PAUSE_SECONDS = 40, 0.003


def until_committed(attempt: Callable[[], T]) -> T:
    for number in range(TRIES):
        try:
            return attempt()
        except Conflict:
            if number:
                time.sleep(random.uniform(0, PAUSE_SECONDS * (number + 1)))
    raise Unavailable("the Session is changing too quickly")
