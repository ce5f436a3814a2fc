"""Running an iterator ahead in a thread, so that decoding overlaps compute."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
_END: Any = object()


def prefetch(items: Iterable[T], depth: int = 4) -> Iterator[T]:
    """The same items, made up to `depth` ahead. An error is raised where its item would have come."""
    iterator = iter(items)
    worker = ThreadPoolExecutor(1, thread_name_prefix="prefetch")
    try:
        ahead = deque(worker.submit(next, iterator, _END) for _ in range(depth))
        while (item := ahead.popleft().result()) is not _END:
            ahead.append(worker.submit(next, iterator, _END))
            yield item
    finally:
        worker.shutdown(wait=False, cancel_futures=True)
