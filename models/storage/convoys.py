"""Under load, those who would run the same statement run it once, together.

Postgres then starts one executor and flushes one commit for all of them. A caller who finds no other waits for nothing.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import gevent
from gevent.event import Event

from models.errors import Locked, Unavailable
from models.storage.queries import Prepared

GATHER_SECONDS = 0.003
MOST_RIDERS, MOST_CHARACTERS_EACH = 100, 64 << 10

Rows = dict[str, str]  # for each of a statement's parameters, some JSON objects with commas between
Run = Callable[[Prepared[Any], Sequence[Rows]], list[Any]]


class Convoy:
    def __init__(self) -> None:
        self.riders: dict[str, Rows] = {}
        self.is_back = Event()
        self.results: dict[str, Any] | None = None  # None if nothing was done, and each is to go alone
        self.failure: Unavailable | None = None  # after which it is not known what was done


class Convoys:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._gathering: dict[Prepared[Any], Convoy] = {}
        self._under_way: Counter[Prepared[Any]] = Counter()

    def ride(self, query: Prepared[Any], id: str, rows: Rows) -> Any:
        """Returns the result that has this `id`, if there is one. No convoy holds the same `id` twice."""
        convoy = self._gathering.get(query)
        is_alone = not (convoy or self._under_way[query]) or sum(map(len, rows.values())) > MOST_CHARACTERS_EACH
        if not (is_alone or (convoy and id in convoy.riders)):
            convoy = convoy or self._gather(query)
            convoy.riders[id] = rows
            if len(convoy.riders) == MOST_RIDERS:
                del self._gathering[query]
            convoy.is_back.wait()
            if convoy.failure:
                raise type(convoy.failure)(*convoy.failure.args)
            if convoy.results is not None:
                return convoy.results.get(id)
        return next(iter(self._send(query, [rows])), None)

    def _gather(self, query: Prepared[Any]) -> Convoy:
        self._gathering[query] = convoy = Convoy()
        gevent.spawn_later(GATHER_SECONDS, self._leave, query, convoy)
        return convoy

    def _leave(self, query: Prepared[Any], convoy: Convoy) -> None:
        """One rider's conflict, lock or fault undoes the whole statement, and must not become another's."""
        if self._gathering.get(query) is convoy:
            del self._gathering[query]
        try:
            convoy.results = {result.id: result for result in self._send(query, [*convoy.riders.values()])}
        except Exception as error:
            convoy.failure = error if isinstance(error, Unavailable) and not isinstance(error, Locked) else None
        finally:
            convoy.is_back.set()

    def _send(self, query: Prepared[Any], riders: Sequence[Rows]) -> list[Any]:
        self._under_way[query] += 1
        try:
            return self._run(query, riders)
        finally:
            self._under_way[query] -= 1
