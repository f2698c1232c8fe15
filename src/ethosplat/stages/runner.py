"""The process of one job: its arguments, its log and how it fails."""

from __future__ import annotations

import argparse
import errno
import json
import logging
import os
import resource
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from ethosplat import progress
from ethosplat.errors import InputError, RecordingError
from ethosplat.project.paths import Project
from ethosplat.stages.cards import take_card
from ethosplat.stages.failures import machine_fault, note_file, outcome_of_fault, stop_file
from ethosplat.stages.runs import Run
from ethosplat.stages.table import SEAL, STAGES
from ethosplat.store.files import read_json, write_json
from ethosplat.threads import limit_threads, usable_cores

log = logging.getLogger("ethosplat")


class _Tell(logging.Handler):
    """Passes warnings on to the command that the user watches."""

    def __init__(self, run: Run) -> None:
        super().__init__(logging.WARNING)
        self._run = run

    def emit(self, record: logging.LogRecord) -> None:
        self._run.tell(record.getMessage())


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Read the arguments that a rule gives its job."""
    parser = argparse.ArgumentParser(description=main.__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("run")
    parser.add_argument("threads", type=int)
    parser.add_argument("job")
    parser.add_argument("arguments", type=json.loads)
    return parser.parse_args(words)


def main() -> None:
    """Run the job that a rule names. All is logged to stderr, and progress to stdout as well."""
    options = parse(sys.argv[1:])
    run, name = Run(Project(options.project), options.run), options.job
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    progress.log.addHandler(logging.StreamHandler(sys.stdout))
    progress.log.addHandler(_Tell(run))
    threading.Thread(target=_die_with_parent, args=(os.getppid(),), daemon=True).start()
    started, inherited = time.monotonic(), _peak_mb()
    attempt(run, name, min(options.threads, usable_cores()), options.arguments)
    log.info(
        f"done in {time.monotonic() - started:.1f} s, with at most {_peak_mb():.0f} MB "
        f"({inherited:.0f} MB at its start), and {time.process_time():.1f} s of CPU time"
    )
    sys.stdout.flush()
    os._exit(0)  # Unloading PyTorch in good order would take a second.


def attempt(run: Run, name: str, threads: int, arguments: dict[str, Any]) -> None:
    """Do a job. If it fails and leaves no note, the machine is taken to be the cause."""
    note = note_file(run.project, name)
    for file in (note, stop_file(note)):
        file.unlink(missing_ok=True)
    try:
        write_json(run.started(name), time.time())
        dispatch(run, name, threads, arguments)
    except Exception as error:
        _fail(error, run, name)
    finally:
        run.started(name).unlink(missing_ok=True)


def dispatch(run: Run, name: str, threads: int, arguments: dict[str, Any]) -> None:
    """Do a job of the table, or one of those around it."""
    rule = name.partition("/")[0]
    if rule in ("check", "admit", "excluded_recordings"):
        from ethosplat.stages import gates

        limit_threads(threads)
        return getattr(gates, rule)(run, **arguments)
    if rule not in (*STAGES, SEAL.name):
        from ethosplat.stages import setup

        return getattr(setup, rule)(run.project, **arguments)
    from ethosplat.project.plan import Plan
    from ethosplat.stages.execute import execute
    from ethosplat.stages.job import Job

    if Run.latest(run.project) != run:
        raise InputError("A later run has taken the project over.")
    project, early = run.project, STAGES.get(rule, SEAL).early
    plan = Plan.load(project, project.candidates if early else project.plan)
    checked = read_json(run.schedule("check")) if arguments.get("gpu") else {}
    job = Job(plan, name, threads, checked.get("device", "cpu"))
    if "cards" in checked:
        log.info(f"It runs on GPU {take_card(run, checked['cards']['names'])}.")
    if not execute(job, arguments.get("forced", False)):
        log.info("Its result is current.")


def _peak_mb() -> float:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # Linux's own `ru_maxrss` begins at that of the workflow that started the job.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _fail(error: Exception, run: Run, name: str) -> NoReturn:
    message, note = str(error), note_file(run.project, name)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        message = (
            f"{run.project.root.resolve()} is out of space or over its quota ({error.strerror}). "
            "Make room, and give the same command again. Finished work is kept."
        )
    elif not isinstance(error, InputError):
        log.error("failed with %.200s", f"{type(error).__name__}: {error}".splitlines()[0])
        raise error
    elif isinstance(error, RecordingError) and (fault := machine_fault(message)):
        log.error("failed with the error: %s", fault)
        sys.exit(1)
    with suppress(OSError):
        if isinstance(error, RecordingError):
            outcome = outcome_of_fault(name.partition("/")[0])
            write_json(
                note, {"recordings": error.recordings, "problem": message, "outcome": outcome}
            )
        else:
            run.tell(message, fatal=True)
            write_json(stop_file(note), message)
    sys.exit(message)


def _die_with_parent(parent: int) -> None:
    """Stop when the workflow is killed, or the next one would have to wait for this job."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
