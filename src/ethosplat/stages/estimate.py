"""What a run will cost. ``benchmarks/scale.py`` prints the estimate beside the real cost."""

from __future__ import annotations

import math
import shutil
from typing import NamedTuple

import numpy as np

from ethosplat.project.plan import Plan, Recording
from ethosplat.stages.job import Job, all_jobs

# Seconds of one core with bfloat16. An older one takes about half as long again.
_PER_JOB_S = {"calibrate": 0.1, "seal": 0.1, "screen": 9, "floor": 2, "score": 2, "pictures": 5}
_PER_JOB_S |= {"gallery": 5, "report": 2, "keypoints": 2, "animate": 25, "neural": 10}
_PER_JOB_S |= {"fit_morphology": 100, "train_detector": 30, "validate": 5}
_OTHER_JOBS_S = 1
_PER_STEP_S = {
    "masks": 0.002,
    "identify": 0.0002,
    "social": 0.0015,  # for each partner
    "splat": 0.0045,
    "measure": 0.0004,
    "kinematics": 0.0008,
    "embed": 0.0002,
    "morphology": 0.003,
    "skeleton": 0.002,
    "neural": 0.001,
}
_PER_VIEW_S = {"masks": 0.0025, "detect": 0.003}
_PER_MEGAPIXEL_S = 0.0007
_COPY_PER_VIEW_S = 0.0002
_TRACKER_PER_VIEW_S = 1.2
_PER_KEYFRAME_VIEW_S = 0.35

_BYTES_PER_STEP = 40_000
_BYTES_PER_VIEW = 600
_FILES_PER_RECORDING = 202
_FILES_PER_CHUNK = 40
_MASK_PIXELS_PER_FILE = 75e6

# The sizes for which profiles/slurm/resources.yaml is written.
_USUAL_VIEWS = 6
_USUAL_CROP_PX = 192
_USUAL_MEGAPIXELS = 6 * 2048 * 1536 / 1e6
_USUAL_CHUNK_STEPS = 3400
_USUAL_STEPS = 54_000
_USUAL_ANIMALS = 2  # of a group


class Cost(NamedTuple):
    """CPU time, and what stays on disk."""

    core_hours: float
    gigabytes: float
    files: int


def seconds_of(job: Job) -> float:
    """Estimate how long a job takes on one core."""
    name, config = job.stage.name, job.config
    recording = job.plan.recordings[job.recordings[0]] if job.scope else None
    views = len(recording.input_cameras) if recording else 0
    sampled = min(
        config.embedding.sample_steps, sum(len(r.steps) for r in job.plan.recordings.values())
    )
    training = {
        "teach": (config.masks.method != "import")
        * (_PER_KEYFRAME_VIEW_S * views * config.masks.keyframes + 0.04 * config.masks.iterations),
        "survey": 0.04 * config.splat.sample_steps,
        "train": 0.3 * config.splat.iterations,
        "fit_basis": 0.0005 * sampled,
        "train_detector": 0.1 * config.keypoints.iterations,
        "learn_skin": 0.025 * config.skinning.iterations * (1 + 2 * config.skinning.invertible),
    }
    seconds = _PER_JOB_S.get(name, _OTHER_JOBS_S) + training.get(name, 0)
    if recording is None:
        return seconds
    name, crops = "masks" if name == "separate" else name, _crops(job.plan, recording)
    step_s = _PER_STEP_S.get(name, 0) + _PER_VIEW_S.get(name, 0) * crops
    if job.copies:
        step_s = _COPY_PER_VIEW_S * crops
    elif name == "social":
        step_s *= len(recording.members) - 1
    elif name == "masks":  # A group's animals share only the decoding.
        step_s += _TRACKER_PER_VIEW_S * views * (config.masks.method == "sam2")
        step_s = step_s * len(recording.filmed) + _PER_MEGAPIXEL_S * _megapixels(recording)
    return seconds + step_s * len(job.steps if job.stage.store else recording.steps)


def cost_of(recording: Recording, plan: Plan) -> Cost:
    """Estimate the cost of one recording, training left out. A first member bears its group's."""
    group = {name: plan.recordings[name] for name in recording.members}
    jobs = all_jobs(plan.model_copy(update={"recordings": group | {recording.name: recording}}))
    own = [job for job in jobs if "recording" in job.stage.per and not job.stage.frozen]
    own = [job for job in own if not group or job.scope[0] == recording.name]
    # A member's masks are kept twice: in its group's store, and in its own.
    views = len(recording.steps) * _crops(plan, recording) * (2 if group else 1)
    mask_files = round(views * _USUAL_CROP_PX**2 / _MASK_PIXELS_PER_FILE)
    return Cost(
        sum(map(seconds_of, own)) / 3600,
        (len(recording.steps) * _BYTES_PER_STEP + views * _BYTES_PER_VIEW) / 1e9,
        _FILES_PER_RECORDING + _FILES_PER_CHUNK * recording.chunk_count + mask_files,
    )


def describe_cost(plan: Plan) -> list[str]:
    """Say what the recordings that have no results yet will take, with any training."""
    new = [r for n, r in plan.recordings.items() if not plan.project.store(n, "embedding").exists()]
    if not new:
        return []
    hours, gigabytes, files = np.sum([cost_of(own, plan) for own in new], axis=0)
    trained = [job for job in all_jobs(plan) if job.stage.frozen and not job.writes[0].exists()]
    hours += sum(map(seconds_of, trained)) / 3600
    time = f"{hours:.1f} core-hours" if hours >= 1 else f"{60 * hours:.0f} core-minutes"
    lines = [
        f"Estimate for {len(new)} of {len(plan.recordings)} recordings: {time} on a recent CPU, "
        f"{gigabytes:.3g} GB in {files:,.0f} files, and up to "
        f"{min(plan.config.scratch_gb, gigabytes):.3g} GB of temporary data."
    ]
    if (free := shutil.disk_usage(plan.project.root).free / 1e9) < gigabytes:
        lines.append(f"Only {free:.3g} GB are free in {plan.project.root.resolve()}.")
    return lines


def relative_sizes(plan: Plan, recording: Recording) -> dict[str, float]:
    """Return the sizes that a job's memory and time grow with, relative to the usual ones."""
    steps, crops = len(recording.chunk(0)), _crops(plan, recording)
    tracked = sum(fix.stop - fix.start for fix in recording.fixes if fix.prompt)
    tracked += len(recording.input_cameras) * steps * (plan.config.masks.method == "sam2")
    return {
        "views": max(crops / _USUAL_VIEWS, _megapixels(recording) / _USUAL_MEGAPIXELS),
        "chunk": steps / _USUAL_CHUNK_STEPS,
        "length": len(recording.steps) / _USUAL_STEPS,
        "tracked": tracked,
        "animals": len(recording.filmed) / _USUAL_ANIMALS,
    }


def _crops(plan: Plan, recording: Recording) -> float:
    return len(recording.input_cameras) * (plan.config.masks.crop_size / _USUAL_CROP_PX) ** 2


def _megapixels(recording: Recording) -> float:
    return sum(math.prod(recording.videos[name].size) for name in recording.input_cameras) / 1e6
