"""Turns async methods into blocking ones with the same parameters, for logic that runs over `BlockingIO`."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from turnkeep_client.concurrency import finish
from turnkeep_client.paging import AsyncListing, Page

P = ParamSpec("P")
T = TypeVar("T")
U = TypeVar("U")
Method = Callable[Concatenate[Any, P], T]


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            yield finish(anext(items))
    except StopAsyncIteration:
        return
    finally:
        finish(items.aclose())


class Listing(Generic[T]):
    def __init__(self, inner: AsyncListing[T]) -> None:
        self._inner = inner

    def page(self, cursor: str | None = None) -> Page[T]:
        """The first page, or the one that a page's `next_cursor` names."""
        return finish(self._inner.page(cursor))

    def __iter__(self) -> Iterator[T]:
        return iterate(aiter(self._inner))


def _forward(method: Method[P, T], convert: Callable[[T], U]) -> Method[P, U]:
    @wraps(method)
    def forwarded(self: Any, /, *arguments: P.args, **options: P.kwargs) -> U:
        return convert(method(self._inner, *arguments, **options))

    return forwarded


def call(method: Method[P, Coroutine[Any, Any, T]]) -> Method[P, T]:
    return _forward(method, finish)


def stream(method: Method[P, AsyncGenerator[T, None]]) -> Method[P, Generator[T, None, None]]:
    return _forward(method, iterate)


def listing(method: Method[P, AsyncListing[T]]) -> Method[P, Listing[T]]:
    return _forward(method, Listing)
