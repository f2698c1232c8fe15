"""Check every input, and write the plan that all other jobs follow."""

import json
from pathlib import Path

from ethosplat import progress
from ethosplat.errors import InputError
from ethosplat.job import Job, run
from ethosplat.project.check import check_project
from ethosplat.project.handover import hand_over


def main(job: Job) -> None:
    """Take ``overrides=``: Snakemake's ``--config`` values, as JSON."""
    overrides = json.loads(job.args["overrides"])
    findings = check_project(Path(), overrides)
    if findings.plan is None:
        raise InputError("\n".join(findings.lines()))
    for line in findings.lines():
        progress.log.warning(line)
    hand_over(findings.plan, findings, overrides)


if __name__ == "__main__":
    run(main)
