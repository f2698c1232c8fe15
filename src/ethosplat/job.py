"""What every workflow script shares: its arguments, its log and how it fails."""

from __future__ import annotations

import argparse
import logging
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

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
    started = time.monotonic()
    try:
        main(Job(dict(arg.split("=", 1) for arg in options.args), options.device, options.threads))
    except InputError as error:
        sys.exit(str(error))
    log.info("done in %.1f s", time.monotonic() - started)
