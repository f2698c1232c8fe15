"""Running a project's jobs in this process, which spares their start-up and times each one."""

import shutil
import sys
import time
from collections.abc import Iterable
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import torch
from support.relative import HERE

from ethosplat.errors import InputError
from ethosplat.stages import gates, runner
from ethosplat.stages.runs import Run
from ethosplat.stages.table import SEAL, STAGES
from ethosplat.stages.warmup import compile_kernels
from ethosplat.store.files import read_json, write_json

_SECONDS = "cpu_seconds.json"


def lend_model(source: Path, project: Path) -> None:
    """Give a project the frozen model of another, unless it has one."""
    if not (project / HERE.results / "models").exists():
        shutil.copytree(source / HERE.results / "models", project / HERE.results / "models")


def finish(project: Path, targets: Iterable[str]) -> None:
    """Do jobs such as ``track/mouse``, and those that they wait for, on one thread of the CPU.

    What the pipeline refuses is reported, and leaves the project without those results.
    """
    with chdir(project):
        run = Run.of_this_process(HERE)
        compile_kernels(torch.device("cpu"))
        try:
            gates.check(run, {})
            early = read_json(run.schedule("check"))["jobs"]
            _do(run, [name for name in early if STAGES.get(_stage(name), SEAL).early])
            gates.admit(run)
            jobs, wanted = read_json(run.schedule("admit"))["jobs"], set(targets)
            for name in reversed(jobs):
                wanted.update(jobs[name]["after"] if name in wanted else ())
            _do(run, [name for name in jobs if name in wanted])
        except InputError as error:
            print(f"{project} was refused: {error}", flush=True)


def cpu_seconds(project: Path) -> dict[str, float]:
    """Return the CPU time of each stage, summed over its jobs at their longest."""
    stages: dict[str, float] = {}
    for name, seconds in read_json(project / _SECONDS).items():
        stages[_stage(name)] = stages.get(_stage(name), 0) + seconds
    return stages


def _do(run: Run, names: list[str]) -> None:
    file = Path(_SECONDS)
    seconds = read_json(file) if file.exists() else {}
    for name in names:
        import_module(f"ethosplat.stages.bodies.{_stage(name)}")  # before the clock starts
        started = time.process_time()
        runner.dispatch(run, name, 1, {})
        # A job that finds its result current must not hide what making that took.
        seconds[name] = max(time.process_time() - started, seconds.get(name, 0))
        write_json(file, seconds)
        print(f"{Path.cwd().name}: {name} took {seconds[name]:.1f} s", file=sys.stderr, flush=True)


def _stage(job: str) -> str:
    return job.partition("/")[0]
