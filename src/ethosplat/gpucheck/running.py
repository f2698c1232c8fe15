"""Running a project's jobs without the workflow, and measuring what they take."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from typing import Any, TypeVar

import torch

from ethosplat.errors import InputError, RecordingError
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.stages import gates
from ethosplat.stages.execute import execute
from ethosplat.stages.job import Job, all_jobs
from ethosplat.stages.runs import Run

_T = TypeVar("_T")
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024  # the unit of `ru_maxrss`
Cost = dict[str, float]


def apart(work: Callable[..., _T], *arguments: Any) -> _T:
    """Call a function in a new process, so that its memory and any fault of the GPU are its own."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(work, *arguments).result()


def check_inputs(project: Project) -> None:
    """Pass the workflow's first gate."""
    gates.check(Run(project, "gpucheck"), {})


def admit(project: Project) -> None:
    """Pass its second gate, which must leave no recording out."""
    gates.admit(Run(project, "gpucheck"))
    if problems := Plan.load(project).problems():
        raise InputError("\n".join(problems))


def run_jobs(plan: Plan, names: Sequence[str], threads: int, device: str) -> Cost:
    """Bring jobs up to date. Return their seconds after start-up, and the peak GB of memory."""
    jobs = [Job(plan, name, threads, device) for name in names]
    for job in jobs:
        import_module(f"ethosplat.stages.bodies.{job.stage.name}")
    if device == "cuda":
        torch.cuda.synchronize()  # This starts the driver.
    started = time.perf_counter()
    try:
        for job in jobs:
            execute(job)
    except RecordingError as error:  # It cannot pass between processes.
        raise InputError(f"`{job.name}` failed: {error}") from None
    cost = {"seconds": time.perf_counter() - started}
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    cost["host_gb"] = max(usage.ru_maxrss for usage in usages) * _MAXRSS_BYTES / 1e9
    return cost | ({"gpu_gb": torch.cuda.max_memory_allocated() / 1e9} if device == "cuda" else {})


def leading_to(plan: Plan, names: Iterable[str]) -> list[str]:
    """Name some jobs and all that they wait for, in an order in which they can run."""
    jobs, wanted = all_jobs(plan), set(names)
    for job in reversed(jobs):
        if job.name in wanted:
            wanted.update(earlier.name for earlier in job.waits_for)
    return [job.name for job in jobs if job.name in wanted]
