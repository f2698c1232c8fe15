"""Check every input, fetch missing weights, and write the plan that the first jobs follow."""

import json
from pathlib import Path

from ethosplat import pretrained, progress
from ethosplat.errors import InputError
from ethosplat.job import Job, run
from ethosplat.project.check import check_project
from ethosplat.project.estimate import describe_cost
from ethosplat.project.failures import SKINLESS, forget_failures, read_failures
from ethosplat.project.frozen import needed_weights
from ethosplat.project.handover import hand_over
from ethosplat.project.watching import stamps


def main(job: Job) -> None:
    """Take ``overrides=``: Snakemake's ``--config`` values, as JSON."""
    overrides = json.loads(job.args["overrides"])
    findings = check_project(Path(), overrides, read_failures())
    if findings.plan is None:
        forget_failures()
        raise InputError("\n".join(findings.lines()))
    findings.plan.skinless = read_failures(outcome=SKINLESS)
    for line in [*findings.lines(), *describe_cost(Path(), findings.plan)]:
        progress.log.warning(line)
    # If weights vanish from the cache, the check runs again and fetches them.
    names = needed_weights(Path(), findings.plan)
    weights = [str(pretrained.folder(name) / pretrained.FILES[-1]) for name in names]
    findings.watched += weights
    findings.stamps |= stamps(weights)
    hand_over(findings.plan, findings, overrides)


if __name__ == "__main__":
    run(main)
