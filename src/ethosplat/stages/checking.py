"""The whole input check, with the part that must know what later stages will measure."""

from collections.abc import Mapping
from typing import Any

from ethosplat.checks.findings import Findings
from ethosplat.checks.project import check_project
from ethosplat.project.paths import Project


def check_inputs(
    project: Project,
    overrides: Mapping[str, Any] | None = None,
    failed: Mapping[str, list[str]] | None = None,
    write: bool = True,
) -> Findings:
    """Like `check_project`, but also refuse a primary measure that the project cannot have."""
    findings = check_project(project, overrides, failed, write)
    if (plan := findings.plan) and plan.config.comparisons.primary:
        from ethosplat.compare.primary import primary_of  # It takes a second to load.

        findings.attempt(lambda: primary_of(plan), None)
        findings.plan = None if findings.fatal else plan
    return findings
