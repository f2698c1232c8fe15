"""What every workflow script shares: its arguments, its log and how it fails."""

from __future__ import annotations

import argparse
import logging
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from ethosplat import progress
from ethosplat.errors import InputError
from ethosplat.project.plan import Plan, Recording

if TYPE_CHECKING:
    import torch


@dataclass
class Job:
    """One run of a script, in the project folder. ``args`` holds the rule's ``key=value`` words."""

    args: dict[str, str]
    device_name: str
    threads: int

    @cached_property
    def plan(self) -> Plan:
        """The checked project."""
        return Plan.load()

    @cached_property
    def device(self) -> torch.device:
        """Where to compute."""
        from ethosplat.compute import pick_device

        return pick_device(self.device_name)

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
        return self.recording.chunk(self.chunk, self.plan.config.chunk_steps)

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
        """Describe how a part of the model (masks, splat or embedding) is being trained."""
        config = self.plan.config
        blocks = {r.name: r.training_steps(config.model.train_share) for r in recordings}
        return {
            "settings": config.frozen_settings(part),
            "trained_on": {name: [block.start, block.stop] for name, block in blocks.items()},
        }


def run(main: Callable[[Job], None]) -> None:
    """Run a script. Everything is logged to stderr, and progress goes to stdout as well."""
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("args", nargs="*", metavar="key=value")
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    log = logging.getLogger("ethosplat")
    log.setLevel(logging.INFO)
    progress.log.addHandler(logging.StreamHandler(sys.stdout))
    threads = limit_threads(options.threads)
    started = time.monotonic()
    try:
        main(Job(dict(arg.split("=", 1) for arg in options.args), options.device, threads))
    except InputError as error:
        sys.exit(str(error))
    log.info("done in %.1f s", time.monotonic() - started)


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
