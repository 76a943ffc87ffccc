"""Lists that fetch their pages as they are iterated."""

from collections.abc import AsyncGenerator
from typing import Any, Generic, TypeVar

from turnkeep_client.resources import Resource
from turnkeep_client.transport import Transport

T = TypeVar("T")


class Page(Resource, Generic[T]):
    items: list[T]
    has_more: bool
    next_cursor: str | None


class AsyncListing(Generic[T]):
    def __init__(
        self, transport: Transport, kind: type[Page[T]], route: str, page_size: int | None = None, **filters: Any
    ) -> None:
        self._transport = transport
        self._kind = kind
        self._route = route
        self._query = {"limit": page_size, **filters}

    async def page(self, cursor: str | None = None) -> Page[T]:
        """The first page, or the one that a page's `next_cursor` names."""
        return await self._transport.get(self._kind, self._route, cursor=cursor, **self._query)

    async def __aiter__(self) -> AsyncGenerator[T, None]:
        cursor = None
        while True:
            page = await self.page(cursor)
            for item in page.items:
                yield item
            if not page.has_more:
                return
            cursor = page.next_cursor
