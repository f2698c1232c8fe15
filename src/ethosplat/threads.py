"""Keeping a job to the threads that it was given."""

import os
import sys

from threadpoolctl import threadpool_limits


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def limit_threads(asked: int) -> None:
    """Hold the libraries that are loaded to some threads, and to the cores there are."""
    threads = min(asked, usable_cores())
    if numba := sys.modules.get("numba"):
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    threadpool_limits(threads, "blas")
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(1)  # Its images are too small to share out.
