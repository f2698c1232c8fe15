"""What every workflow script shares: its arguments, its log and how it fails."""

from __future__ import annotations

import argparse
import errno
import logging
import os
import resource
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from threadpoolctl import threadpool_limits

from ethosplat import progress
from ethosplat.errors import InputError, RecordingError
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan, Recording
from ethosplat.stages.failures import EXCLUDED, machine_fault, note_file, stop_file
from ethosplat.store import paths
from ethosplat.store.files import read_json, write_json

if TYPE_CHECKING:
    import torch

log = logging.getLogger("ethosplat")


@dataclass
class Job:
    """One run of a script, in the project folder. ``args`` holds the rule's ``key=value`` words."""

    args: dict[str, str]
    device_name: str
    threads: int

    @cached_property
    def plan(self) -> Plan:
        """The checked project. Jobs that run before the admission say ``plan=candidates``."""
        return Plan.load(Project(Path()), paths.CANDIDATES if "plan" in self.args else paths.PLAN)

    @cached_property
    def device(self) -> torch.device:
        """Where to compute. The check has settled what ``auto`` means."""
        from ethosplat.compute import pick_device

        name = self.device_name
        return pick_device(read_json(paths.CHECKED)["device"] if name == "auto" else name)

    @property
    def model(self) -> str:
        """The model's name."""
        return self.plan.config.model.name

    @property
    def recording(self) -> Recording:
        """The recording that the job works on."""
        return self.plan.recordings[self.args["recording"]]

    @property
    def chunk(self) -> int:
        """The number of the job's chunk."""
        return int(self.args["chunk"])

    @property
    def steps(self) -> range:
        """The steps of the job's chunk."""
        return self.recording.chunk(self.chunk)

    @property
    def attributes(self) -> dict[str, Any]:
        """What every store of the job's recording says about its origin."""
        recording = self.recording
        return {
            "recording": recording.name,
            "rig": recording.rig,
            "cameras": recording.input_cameras,
            "fps": recording.fps,
            "model": self.model,
        }

    def provenance(self, part: str, recordings: list[Recording]) -> dict[str, Any]:
        """Describe how a part of the model (a config section's name) is being trained."""
        config = self.plan.config
        blocks = {r.name: r.training_steps(config.model.train_share) for r in recordings}
        return {
            "settings": config.frozen_settings(part),
            "trained_on": {name: [block.start, block.stop] for name, block in blocks.items()},
        }


def run(main: Callable[[Job], None], outcome: str = EXCLUDED) -> None:
    """Run a script. Everything is logged to stderr, and progress goes to stdout as well.

    ``outcome`` is what becomes of a recording in which it finds a fault.
    """
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("args", nargs="*", metavar="key=value")
    options = parser.parse_args()
    threads, args = _set_up(options.threads), dict(arg.split("=", 1) for arg in options.args)
    note = note_file(Path(sys.argv[0]).stem, args)
    for file in (note, stop_file(note)):
        file.unlink(missing_ok=True)
    started = time.monotonic()
    try:
        main(Job(args, options.device, threads))
    except Exception as error:
        _fail(error, note, outcome)
    log.info("done in %.1f s, with at most %.0f MB", time.monotonic() - started, _peak_mb())
    sys.stdout.flush()
    os._exit(0)  # Unloading PyTorch in good order would take a second.


def _set_up(threads: int) -> int:
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    progress.log.addHandler(logging.StreamHandler(sys.stdout))
    threading.Thread(target=_die_with_parent, args=(os.getppid(),), daemon=True).start()
    return limit_threads(threads)


def _peak_mb() -> float:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # Linux's own `ru_maxrss` begins at that of the workflow that started the job.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _fail(error: Exception, note: Path, outcome: str) -> NoReturn:
    """End the job. If it leaves the workflow no note, the cause is taken to be the machine."""
    message = str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        message = (
            f"{Path.cwd()} is out of space or over its quota ({error.strerror}). Make room, "
            "and give the same command again. Finished work is kept."
        )
    elif not isinstance(error, InputError):
        log.error("failed with %.200s", f"{type(error).__name__}: {error}".splitlines()[0])
        raise error
    elif isinstance(error, RecordingError) and (fault := machine_fault(message)):
        log.error("failed with the error: %s", fault)
        sys.exit(1)
    with suppress(OSError):
        if isinstance(error, RecordingError):
            blamed = {"recordings": error.recordings, "problem": message, "outcome": outcome}
            write_json(note, blamed)
        else:
            write_json(stop_file(note), message)
    sys.exit(message)


def _die_with_parent(parent: int) -> None:
    """Stop when the workflow is killed, or the next one would run this job a second time."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def limit_threads(asked: int) -> int:
    """Hold the libraries that the script has loaded to its threads, and to the cores there are."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    threads = min(asked, cores or 1)
    if numba := sys.modules.get("numba"):
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    threadpool_limits(threads, "blas")
    if cv2 := sys.modules.get("cv2"):
        cv2.setNumThreads(1)  # Its images are too small to share out.
    return threads
