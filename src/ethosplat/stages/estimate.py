"""What a run will cost. ``benchmarks/scale.py`` prints the estimate beside the real cost."""

import math
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ethosplat.checks.frozen import is_trained
from ethosplat.project.plan import Plan, Recording
from ethosplat.project.skins import choose_skins
from ethosplat.store import paths

# Seconds of one core with bfloat16. An older one takes about half as long again.
_PER_STEP_S, _PER_VIEW_S, _PER_MEGAPIXEL_S, _PER_RECORDING_S = 0.018, 0.005, 0.002, 60
_TRACKER_PER_VIEW_S, _PER_RIG_S, _PER_MODEL_S = 1.2, 260, 180
_DETECTION_PER_VIEW_S, _POSING_PER_STEP_S, _PER_SKIN_ITERATION_S = 0.003, 0.002, 0.025
_CODING_PER_STEP_S, _PER_MORPHOLOGY_S = 0.003, 100
_BYTES_PER_STEP, _BYTES_PER_VIEW = 91_000, 600
_FILES_PER_RECORDING, _FILES_PER_CHUNK, _MASK_PIXELS_PER_FILE = 180, 40, 75e6


class Cost(NamedTuple):
    """CPU time, and what stays on disk."""

    core_hours: float
    gigabytes: float
    files: int


def cost_of(recording: Recording, plan: Plan) -> Cost:
    """Estimate the cost of one recording, training left out."""
    masks, steps, views = plan.config.masks, len(recording.steps), len(recording.input_cameras)
    crops = views * (masks.crop_size / 192) ** 2
    megapixels = sum(math.prod(recording.videos[n].size) for n in recording.input_cameras) / 1e6
    step_s = _PER_STEP_S + _PER_VIEW_S * crops + _PER_MEGAPIXEL_S * megapixels
    step_s += _TRACKER_PER_VIEW_S * views * (masks.method == "sam2")
    step_s += _DETECTION_PER_VIEW_S * views * plan.config.keypoints.detect
    step_s += _POSING_PER_STEP_S * plan.config.skinning.enabled
    step_s += _CODING_PER_STEP_S * plan.config.morphology.enabled
    mask_files = round(steps * views * masks.crop_size**2 / _MASK_PIXELS_PER_FILE)
    return Cost(
        (_PER_RECORDING_S + steps * step_s) / 3600,
        steps * (_BYTES_PER_STEP + _BYTES_PER_VIEW * crops) / 1e9,
        _FILES_PER_RECORDING + _FILES_PER_CHUNK * recording.chunk_count + mask_files,
    )


def describe_cost(project: Path, plan: Plan) -> list[str]:
    """Say what the recordings that have no results yet will take."""
    config = plan.config
    new = [
        recording
        for name, recording in plan.recordings.items()
        if not (project / paths.store(name, "embedding") / "zarr.json").exists()
    ]
    if not new:
        return []
    hours, gigabytes, files = np.sum([cost_of(r, plan) for r in new], axis=0)
    rigs = {
        r.rig for r in new if not (project / paths.segmenter(config.model.name, r.rig)).exists()
    }
    hours += (_PER_RIG_S * len(rigs) + _PER_MODEL_S * (not is_trained(plan.project, config))) / 3600
    skins = {
        s for s in choose_skins(plan.project, plan).values() if not (project / s.path).exists()
    }
    iterations = len(skins) * config.skinning.iterations * (3 if config.skinning.invertible else 1)
    hours += _PER_SKIN_ITERATION_S * iterations / 3600
    fitted = (project / paths.morphology(config.model.name, config.morphology_digest)).exists()
    hours += _PER_MORPHOLOGY_S * (config.morphology.enabled and not fitted) / 3600
    time = f"{hours:.1f} core-hours" if hours >= 1 else f"{60 * hours:.0f} core-minutes"
    lines = [
        f"Estimate for {len(new)} of {len(plan.recordings)} recordings: {time} on a recent CPU, "
        f"{gigabytes:.3g} GB in {files:,.0f} files, and up to "
        f"{min(config.scratch_gb, gigabytes):.3g} GB of temporary data."
    ]
    if (free := shutil.disk_usage(project).free / 1e9) < gigabytes:
        lines.append(f"Only {free:.3g} GB are free in {project.resolve()}.")
    return lines
