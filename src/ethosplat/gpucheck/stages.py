"""Every stage of a small project on the CPU, and again on a device if it can use one.

The CPU takes the project from its videos to its report. The device starts each stage from a copy
of the project as the CPU found it, so an early difference hides no later one.
"""

import math
import shutil
import traceback
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch

from ethosplat.gpucheck.agreement import COMPARISONS
from ethosplat.gpucheck.running import Cost, admit, apart, check_inputs, leading_to, run_jobs
from ethosplat.gpucheck.study import write_study
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.stages.job import Job, jobs_of, with_seals
from ethosplat.stages.stage import Stage
from ethosplat.stages.table import STAGES
from ethosplat.stages.warmup import compile_kernels
from ethosplat.store.files import read_json, write_json

_THREADS = 4  # as many as the workflow gives a chunk's job beside a GPU
_COLUMNS = {
    "CPU s": ("cpu", "seconds"),
    "host GB": ("cpu", "host_gb"),
    "device s": ("device", "seconds"),
    "its host GB": ("device", "host_gb"),
    "GPU GB": ("device", "gpu_gb"),
}


def check_stages(
    folder: Path, device: str, only: Collection[str], imported: bool, segmenter: Path | None
) -> dict[str, dict[str, Any] | None]:
    """Return each stage's costs and differences, or None if the project has no job of it.

    If ``only`` names stages, only those and what they need are run. The CPU's finished
    stages in ``folder`` are kept. `write_study` explains the last two arguments.
    """
    project, rows = Project(folder / "cpu"), dict[str, dict[str, Any] | None]()
    if not project.config.exists():
        print("Filming two mice, alone and together.", flush=True)
        write_study(project, imported, segmenter)
    apart(compile_kernels, torch.device("cpu"))
    costs = _run_on_cpu(project, only)
    print(f"\n{'stage':16}", *(f"{title:>11}" for title in _COLUMNS))
    for name in filter(lambda name: not only or name in only, STAGES):
        rows[name] = row = {"cpu": costs[name], "ok": True} if name in costs else None
        if row and name in COMPARISONS:
            row |= compare_stage(Plan.load(project), STAGES[name], device)
        _print_row(name, row)
    return rows


def compare_stage(plan: Plan, stage: Stage, device: str) -> dict[str, Any]:
    """Run a stage on a device, from its inputs as they were kept, and compare with the CPU's."""
    copy = Project(plan.project.root.with_name(f"device-{stage.name}"))
    shutil.rmtree(copy.root, ignore_errors=True)
    shutil.copytree(_inputs(plan.project, stage), copy.root)
    twin, (measures, witness) = Plan.load(copy, plan.project.plan), COMPARISONS[stage.name]
    jobs, row, checks = _jobs(plan, stage), dict[str, Any](), {}
    try:
        row["device"] = apart(run_jobs, twin, [job.name for job in jobs], _THREADS, device)
        if witness:
            apart(run_jobs, twin, leading_to(twin, [witness]), _THREADS, "cpu")
        judged = [Job(plan, witness)] if witness else [job for job in jobs if job.stage is stage]
        for name, (difference, limit) in measures.items():
            errors = [difference(job, Job(twin, job.name)) for job in judged]
            error = max(errors) if all(map(math.isfinite, errors)) else None
            checks[name] = {"error": error, "limit": limit}
            checks[name]["ok"] = error is not None and error <= limit
    except Exception as error:  # Whatever it is, the other stages are still to be tried.
        traceback.print_exc()
        return row | {"ok": False, "failure": f"{type(error).__name__}: {error}".splitlines()[0]}
    return row | {"ok": all(check["ok"] for check in checks.values()), "checks": checks}


def keep_inputs(project: Project, stage: Stage) -> None:
    """Copy a project as a stage is about to find it, unless an earlier try has."""
    if not (kept := _inputs(project, stage)).exists():
        unread = shutil.ignore_patterns(*[] if stage.uses_up else ["scratch"])
        draft = kept.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(project.root, draft, ignore=unread).rename(kept)


def _run_on_cpu(project: Project, only: Collection[str]) -> dict[str, Cost]:
    """Run the stages that have not run, and return the costs of all that have."""
    file = project.root.with_name("cpu.json")
    costs: dict[str, Cost] = read_json(file) if file.exists() else {}
    if not project.candidates.exists():
        apart(check_inputs, project)
    for stage in STAGES.values():
        if not stage.early and not project.plan.exists():
            apart(admit, project)
        plan = Plan.load(project, project.candidates if stage.early else project.plan)
        jobs = _jobs(plan, stage)
        if stage.name == "teach" and not _inputs(project, stage).exists():  # It may be lent.
            jobs = [job for job in jobs if not job.writes[0].exists()]
        if stage.name in costs or not any(_is_needed(plan, job, only) for job in jobs):
            continue
        print(f"Running `{stage.name}` on the CPU.", flush=True)
        if stage.name in COMPARISONS:
            keep_inputs(project, stage)
        costs[stage.name] = apart(run_jobs, plan, [job.name for job in jobs], _THREADS, "cpu")
        write_json(file, costs)
    return costs


def _is_needed(plan: Plan, job: Job, only: Collection[str]) -> bool:
    """Tell whether a job leads to the named stages or to their witnesses, if any are named."""
    wanted = [own.name for name in only for own in _jobs(plan, STAGES[name])]
    wanted += [COMPARISONS[name].witness for name in only if name in COMPARISONS]
    return not only or job.stage.early or job.name in leading_to(plan, wanted)


def _jobs(plan: Plan, stage: Stage) -> list[Job]:
    return with_seals(jobs_of(plan, stage, plan.recordings))


def _inputs(project: Project, stage: Stage) -> Path:
    return project.root.with_name(f"before-{stage.name}")


def _print_row(name: str, row: dict[str, Any] | None) -> None:
    if row is None:
        print(f"{name:16} not run")
        return
    values = (row.get(side, {}).get(key) for side, key in _COLUMNS.values())
    print(f"{name:16}", *(f"{'-' if v is None else f'{v:.2f}':>11}" for v in values), flush=True)
    if "failure" in row:
        print(f"  FAILED: {row['failure']}")
    for title, check in row.get("checks", {}).items():
        error = math.nan if check["error"] is None else check["error"]
        verdict = "ok" if check["ok"] else "MISMATCH"
        print(f"  {title:28} error {error:.1e}, limit {check['limit']:.1e}: {verdict}")
