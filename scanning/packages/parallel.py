"""Downloading several archives at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_AT_ONCE = 8

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """In order. Unlike `Executor.map` it works only a little ahead, so results don't pile up in memory."""
    ahead: deque[Future[_Result]] = deque()
    pool = ThreadPoolExecutor(_AT_ONCE, "download")
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > 2 * _AT_ONCE:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
