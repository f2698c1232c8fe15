"""Starting Snakemake on a project."""

import os
import re
import select
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from ethosplat.cli.display import Display
from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.stages.failures import forget_failures, given_up, tried_once
from ethosplat.stages.processes import start_server, stop_server
from ethosplat.stages.runs import Run, lock_project
from ethosplat.stages.table import SEAL, STAGES
from ethosplat.store.files import read_json

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package. A clone has it at the top.
PIPELINE = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]

_SIZING = r"(-[cje].*|--(cores|jobs|profile|executor)(=.*)?)"
_ELSEWHERE = r"conda|^-e|^--(profile|executor)"  # Jobs may not run here, or not in this Python.
_DRY = r"--dry-?run|-[pqkF]*n[pqkF]*"
_QUERY = r"--(dag|rulegraph|filegraph|list.*|.*summary|unlock)(=.*)?"
_LOG_TAIL = 40  # lines that are shown if the workflow fails and no job has said why


def is_dry(arguments: list[str]) -> bool:
    """Tell whether Snakemake's arguments ask only what would run."""
    return any(re.fullmatch(_DRY, word) for word in arguments)


def dry_settings(arguments: list[str]) -> tuple[dict[str, Any], list[str], bool]:
    """Return the config's overrides, the forced stages, and whether only Snakemake can say more."""
    from snakemake.cli import parse_args, parse_config
    from snakemake.common.configfile import load_configfile
    from snakemake.exceptions import WorkflowError
    from snakemake.utils import update_config

    _, options = parse_args([*_with_profiles(arguments), "--workflow-profile", "none"])
    overrides: dict[str, Any] = {}
    try:
        for given in (
            *map(load_configfile, options.configfile or ()),
            parse_config(options.config),
        ):
            update_config(overrides, given)
    except (ValueError, WorkflowError) as error:
        raise InputError(str(error)) from None
    forced = [n for n in (*STAGES, SEAL.name) if options.forceall or n in (options.forcerun or ())]
    narrowed = options.targets or options.until or options.omit_from or options.printshellcmds
    return overrides, forced, bool(narrowed or {*(options.forcerun or ())} - {*forced})


def _run_snakemake(project: Project, arguments: list[str]) -> int:
    """Run Snakemake in this process, so that whatever stops the command stops the workflow too."""
    from snakemake.cli import main

    words = [*_with_profiles(arguments), "--snakefile", str(PIPELINE / "Snakefile")]
    words += ["--directory", str(project.root.resolve())]
    if not any(re.fullmatch(_SIZING, word) for word in arguments):
        words += ["--cores", "all"]
    with chdir(Path.cwd()):  # Snakemake changes it.
        try:
            main(words)
        except SystemExit as stop:
            return int(bool(stop.code))
    return 0


def run_workflow(shown: Project, arguments: list[str]) -> int:
    """Run the workflow with a display of its progress, and return its exit status.

    If jobs fail, the command starts over, to try them once more or to finish without them.
    """
    project = Project(shown.root.resolve())
    if is_dry(arguments) or any(re.fullmatch(_QUERY, word) for word in arguments):
        return _run_snakemake(project, arguments)
    lock_project(project.root)
    failed, tried, run = given_up(project), tried_once(project), Run.of_this_process(project)
    before = project.report.exists() and project.report.stat().st_mtime_ns
    # Snakemake handles Ctrl-C itself, and then fails as it would for a job. This notes signals.
    signals, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno())
    log = project.log("workflow")
    with _output_to(log, append=bool(failed or tried)) as output, Display(run, output):
        if not any(re.search(_ELSEWHERE, word) for word in arguments):
            start_server(run)  # It loads while Snakemake does.
        status = _run_snakemake(project, arguments)
        stop_server()
    stopped = bool(select.select([signals], [], [], 0)[0])
    lost, again = sorted(given_up(project) - failed), tried_once(project) - tried
    if status and not stopped and (lost or again):
        if lost:
            print(f"Going on without {', '.join(lost)}.", file=sys.stderr)
        if again:
            print("Trying the jobs that did not finish once more.", file=sys.stderr)
        os.execv(sys.executable, [sys.executable, "-m", "ethosplat", *sys.argv[1:]])
    forget_failures(project)

    lines = log.read_text(errors="replace").splitlines(keepends=True)
    if stopped:
        print("Stopped. Give the same command again to go on.", file=sys.stderr)
    elif not run.folder.exists():  # No job has run, so Snakemake's own answer is the answer.
        print(*lines, sep="", end="", file=sys.stderr if status else sys.stdout)
    elif status:
        tail = [] if run.explained.exists() else lines[-_LOG_TAIL:]
        print(*tail, f"The whole log is {shown.log('workflow')}", sep="", file=sys.stderr)
    elif run.schedule("admit").exists() and not read_json(run.schedule("admit"))["jobs"]:
        print("Nothing to be done.")
    if project.report.exists() and project.report.stat().st_mtime_ns != before:
        print(f"Open {shown.report}")
    return status


@contextmanager
def _output_to(log: Path, append: bool) -> Iterator[TextIO]:
    """Send all that this process and its children print to a log, and yield the former stdout."""
    log.parent.mkdir(parents=True, exist_ok=True)
    former = {1: os.dup(1), 2: os.dup(2)}
    with (
        log.open("a" if append else "w") as file,
        os.fdopen(former[1], "w", closefd=False) as output,
    ):
        for number in former:
            os.dup2(file.fileno(), number)
        try:
            yield output
        finally:
            with suppress(OSError):  # The disk may be full.
                sys.stdout.flush()
            for number, kept in former.items():
                os.dup2(kept, number)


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
