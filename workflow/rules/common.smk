"""What the job graph knows of the project.

The graph needs only Snakemake and the standard library. The check and the admission tell it which
jobs are to run, and which of them wait for which.
"""

import contextlib
import functools
import json
import re

import yaml
from snakemake.settings.types import DeploymentMethod

# Our package need not be installed. Its neighbors may be another Python's, and are left alone.
sys.path.insert(0, str(PACKAGE.parent))
import ethosplat

sys.path.pop(0)

from ethosplat.errors import InputError
from ethosplat.project import nesting
from ethosplat.project.paths import Project
from ethosplat.stages.runs import Run, lock_project
from ethosplat.stages.table import SEAL, STAGES
from ethosplat.store.files import read_json

PROJECT = Project(Path())
RUN = Run.of_this_process(PROJECT) if workflow.is_main_process else Run.latest(PROJECT)
OVERRIDES = dict(config)
USE_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method


def forced():
    """The stages that the command line forces. That is known only once the rules are read."""
    asked = workflow.dag_settings
    return [name for name in (*STAGES, SEAL.name) if asked.forceall or name in asked.forcerun]


@functools.cache
def peek(key):
    """Read a top-level setting before the check has run. The check reports a faulty file."""
    with contextlib.suppress(Exception):
        if key not in config and PROJECT.config.stat().st_size <= nesting.MAX_MB * 1e6:
            text = PROJECT.config.read_text("utf-8-sig").replace("\xa0", " ")
            nesting.limit_nesting(text)
            return yaml.safe_load(text)[key]
    return config.get(key)


@functools.cache
def foreseen():
    """A dry run starts no check. If it can, it does that here, on a project that has run before."""
    if workflow.output_settings.dryrun and PROJECT.plan.exists() and not USE_CONDA:
        from ethosplat.stages.schedule import Schedule, examine

        if plan := examine(PROJECT, OVERRIDES, write=False).plan:
            return Schedule.foreseen(plan, forced(), forecast=True).for_snakemake("cpu")


@functools.cache
def schedule(gate):
    """Read what a checkpoint wrote, or raise until it has passed. It passes once in a run."""
    if workflow.is_main_process:
        if foreseen():
            return foreseen()
        checkpoints.check.get()
        getattr(checkpoints, gate).get()
    return read_json(RUN.schedule(gate))


def gate_of(stage):
    """Only the screen and what leads up to it run before the admission."""
    return "check" if stage.early else "admit"


def schedule_of(job):
    return schedule(gate_of(STAGES.get(job.partition("/")[0], SEAL)))


wildcard_constraints:
    recording="[^/]+",
    rig="[^/]+",
    chunk=r"\d+",
