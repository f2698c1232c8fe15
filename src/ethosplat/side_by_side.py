"""Independent pieces of work on several cores, with results that do not depend on their number.

Each piece runs on one thread from start to end, so its sums are always taken in the same order.
"""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Team(threading.local):
    pool: ThreadPoolExecutor | None = None
    size = 1
    is_member = False


_team = _Team()


@contextmanager
def side_by_side(threads: int) -> Iterator[None]:
    """Give `in_order` some threads, and hold PyTorch, numba and BLAS to one for each call."""
    torch, numba = map(sys.modules.get, ("torch", "numba"))

    def join() -> None:
        for library in filter(None, (torch, numba)):  # Each thread has a number of its own.
            library.set_num_threads(1)
        _team.pool, _team.size, _team.is_member = pool, threads, True

    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1, "blas"))
        for library in filter(None, (torch, numba)):
            stack.callback(library.set_num_threads, library.get_num_threads())
            library.set_num_threads(1)
        if threads > 1 and not _team.pool:
            pool = ThreadPoolExecutor(threads, initializer=join)
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(vars(_team).clear)
            _team.pool, _team.size = pool, threads
        yield


def in_order(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, on the threads of `side_by_side` if there are any. It runs a few items ahead.

    The function may call this too. Then it takes all items at once, and idle threads help.
    """
    if not (pool := _team.pool):
        yield from map(function, items)
    elif _team.is_member:
        # What is canceled stays in the pool's queue until a thread is idle, so it holds no item.
        tasks = {k: partial(function, item) for k, item in enumerate(items)}

        def take(k: int) -> Result:
            return tasks.pop(k)()

        # Only work that has begun is waited for, so the threads cannot all be waiting.
        offered = [pool.submit(take, k) for k in range(len(tasks))]
        own = {future: take(k) for k, future in enumerate(offered) if future.cancel()}
        yield from (own[future] if future in own else future.result() for future in offered)
    else:
        pending = deque[Future[Result]]()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * _team.size:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def for_each(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return all that `in_order` yields."""
    return list(in_order(function, items))
