"""Running a benchmark's independent parts side by side."""

from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from ethosplat.threads import limit_threads


def run_parts(parts: Iterable[tuple]) -> dict[str, float]:
    """Call each (function, *arguments) on one thread, print its table, and join the figures."""
    result: dict[str, float] = {}
    with ProcessPoolExecutor(None, get_context("spawn"), limit_threads, (1,)) as pool:
        for future in [pool.submit(*part) for part in parts]:
            text, figures = future.result()
            print(text, end="\n\n", flush=True)
            result |= figures
    return result
