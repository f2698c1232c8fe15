"""Check every input and the device, fetch missing weights, and write the first jobs' plan."""

import json
from pathlib import Path

from ethosplat import pretrained, progress
from ethosplat.checks.frozen import needed_weights
from ethosplat.checks.project import Findings, check_project
from ethosplat.devices import choose_device, choose_for_cluster
from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.stages import failures
from ethosplat.stages.estimate import describe_cost
from ethosplat.stages.handover import hand_over
from ethosplat.stages.provisional import retire_provisional
from ethosplat.stages.runner import Job, run


def main(job: Job) -> None:
    """Take ``overrides=``: Snakemake's ``--config`` values, as JSON. And ``cluster=``: 0 or 1."""
    overrides = json.loads(job.args["overrides"])
    findings = _check_after_failures(overrides)
    if (plan := findings.plan) is None:
        failures.forget_failures()
        raise InputError("\n".join(findings.lines()))
    choose = choose_for_cluster if job.args.get("cluster") == "1" else choose_device
    device = choose(plan.config.device)
    for line in [*findings.lines(), *describe_cost(Path(), plan)]:
        progress.log.warning(line)
    # If weights vanish from the cache, the check runs again and fetches them.
    names = needed_weights(plan.project, plan)
    for name in names:
        pretrained.folder(name, Path())
    hand_over(plan, findings, overrides, device)


def _check_after_failures(overrides: dict) -> Findings:
    """Check the project, less what this run's failed jobs have cost."""
    blamed, skinless, noted, skipped = (
        failures.read_failures(outcome=outcome)
        for outcome in (failures.EXCLUDED, failures.SKINLESS, failures.UNFINISHED, failures.SKIPPED)
    )
    retire_provisional(noted.keys() - blamed)
    findings = check_project(
        Project(Path()), failures.settings_without(skipped, overrides), noted | blamed
    )
    findings.excluded |= (unfinished := failures.unfinished_among(findings.excluded, noted))
    if plan := findings.plan:
        plan.excluded, plan.skinless, plan.unfinished = findings.excluded, skinless, [*unfinished]
        plan.skipped = {s: f"{failures.OPTIONAL[s][0]} {why[0]}" for s, why in skipped.items()}
    return findings


if __name__ == "__main__":
    run(main)
