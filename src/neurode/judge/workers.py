"""Work that mostly waits, spread over threads."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_PER_THREAD = 64  # so that the others go on while the oldest item waits out a rate limit


def map_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, stopped: threading.Event
) -> Iterator[Result]:
    """Results in order. If the caller fails or stops reading, `stopped` is set and no more work starts."""
    if threads == 1:
        yield from map(work, items)
        return
    queued: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        try:
            for item in items:
                queued.append(pool.submit(work, item))
                if len(queued) >= threads * _QUEUED_PER_THREAD:
                    yield _oldest(queued)
            while queued:
                yield _oldest(queued)
        finally:
            if queued:
                stopped.set()
                pool.shutdown(cancel_futures=True)


def _oldest(queued: deque[Future[Result]]) -> Result:
    """It stays in the queue until it is done, so that an interruption while waiting for it stops it too."""
    result = queued[0].result()
    queued.popleft()
    return result
