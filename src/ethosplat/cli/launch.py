"""Starting Snakemake on a project."""

import os
import re
import select
import signal
import socket
import sys
from pathlib import Path

from ethosplat.stages.failures import forget_failures, given_up, tried_once
from ethosplat.store import paths

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package. A clone has it at the top.
PIPELINE = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]

_SIZING = r"(-[cje].*|--(cores|jobs|profile|executor)(=.*)?)"


def is_dry(arguments: list[str]) -> bool:
    """Tell whether Snakemake's arguments ask only what would run."""
    return any(re.fullmatch(r"--dry-?run|-[pqkF]*n[pqkF]*", word) for word in arguments)


def run_workflow(directory: Path, arguments: list[str]) -> int:
    """Run Snakemake and return its exit status.

    It runs in this process, so that whatever stops the command stops the workflow too. If jobs
    fail, the command starts over, to try them once more or to finish without them.
    """
    from snakemake.cli import main

    home, project, report = Path.cwd(), directory.resolve(), directory.resolve() / paths.REPORT
    words = [*_with_profiles(arguments), "--snakefile", str(PIPELINE / "Snakefile")]
    words += ["--directory", str(project)]
    if not any(re.fullmatch(_SIZING, word) for word in arguments):
        words += ["--cores", "all"]
    failed, tried = given_up(project), tried_once(project)
    before = report.exists() and report.stat().st_mtime_ns
    # Snakemake handles Ctrl-C itself, and then fails as it would for a job. This notes signals.
    signals, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno())
    status = 0
    try:
        main(words)
    except SystemExit as stop:
        status = int(bool(stop.code))
    os.chdir(home)
    if is_dry(arguments):
        return status
    stopped = bool(select.select([signals], [], [], 0)[0])
    lost, again = sorted(given_up(project) - failed), tried_once(project) - tried
    if status and not stopped and (lost or again):
        if lost:
            print(f"Going on without {', '.join(lost)}.", file=sys.stderr)
        if again:
            print("Trying the jobs that did not finish once more.", file=sys.stderr)
        sys.stdout.flush()
        os.execv(sys.executable, [sys.executable, "-m", "ethosplat", *sys.argv[1:]])
    forget_failures(project)
    if report.exists() and report.stat().st_mtime_ns != before:
        print(f"Open {directory / paths.REPORT}")
    return status


def _with_profiles(arguments: list[str]) -> list[str]:
    """Let ``--profile slurm`` mean the shipped profile, unless there is a folder of that name."""
    words = [
        part
        for word in arguments
        for part in (word.split("=", 1) if word.startswith("--profile=") else [word])
    ]
    for place in (k + 1 for k, word in enumerate(words[:-1]) if word == "--profile"):
        shipped = PIPELINE / "profiles" / words[place].removeprefix("profiles/")
        if not Path(words[place]).exists() and shipped.is_dir():
            words[place] = str(shipped)
    return words
