"""Timing the job graph of a large cohort."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from support import projects
from support.relative import HERE

from ethosplat.cli.launch import PIPELINE
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan


def time_graph(finished: Path, project: Path, count: int) -> dict[str, float]:
    """List a finished project's recording ``count`` times, and time a dry run of all their jobs.

    The check and the admission really run. The rows share their videos, so the finished
    recording's manifest and screening stand for each, and its segmenter for the rig's.
    """
    shutil.rmtree(project, ignore_errors=True)
    shutil.copytree(finished / "config", project / "config")
    (project / "videos").symlink_to(finished / "videos")
    ((name, recording),) = Plan.load(Project(finished)).recordings.items()
    header, row = (finished / HERE.sheet).read_text().split()
    names = [f"copy{number}" for number in range(count)]
    (project / HERE.sheet).write_text(
        "\n".join([header, *(row.replace(name, n, 1) for n in names)])
    )

    def carry(source: Path, *targets: Path) -> None:
        for target in targets:
            (project / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(finished / source, project / target)

    segmenter = HERE.segmenter("default", recording.rig)
    carry(segmenter, segmenter)
    carry(HERE.manifest(name), *map(HERE.manifest, names))
    # The screen is not timed, so each copy is given the record of the one that it stands for.
    for own in (HERE.screening(name), HERE.folder(name) / "records/screen.json"):
        carry(own, *(HERE.folder(n) / own.relative_to(HERE.folder(name)) for n in names))
    projects.run(project, "admit")

    command = [sys.executable, "-m", "snakemake", "--dry-run", "-s", PIPELINE / "Snakefile"]
    started = time.perf_counter()
    output = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - started
    return {
        "graph_jobs": int(re.findall(r"total +(\d+)", output.stdout)[-1]),
        "graph_seconds": seconds,
    }
