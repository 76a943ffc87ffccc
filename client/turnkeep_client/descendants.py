"""The children, and their children, that a turn says are waiting for its caller."""

from contextlib import suppress

from turnkeep_client.errors import NotFound
from turnkeep_client.operations.invocations import InvocationOperations
from turnkeep_client.resources import Invocation, WaitingDescendant


class Descendants:
    def __init__(self, api: InvocationOperations) -> None:
        self._api = api
        self._as_listed: dict[str, WaitingDescendant] = {}
        self.waiting: dict[str, Invocation] = {}

    async def read_news(self, ancestor: Invocation) -> list[Invocation]:
        """Returns those that it lists for the first time, or differently."""
        listed = {one.invocation_id: one for one in ancestor.waiting_descendants}
        news = []
        for one in listed.values():
            if one != self._as_listed.get(one.invocation_id):
                with suppress(NotFound):  # erased meanwhile
                    news.append(await self._api.get_invocation(one.invocation_id))
        still = {turn.id: turn for turn in self.waiting.values() if turn.id in listed}
        self._as_listed, self.waiting = listed, still | {turn.id: turn for turn in news}
        return news
