"""What the pages say of each recording."""

from contextlib import suppress
from typing import Any

import numpy as np

from ethosplat.behavior.suggestions import candidates
from ethosplat.io.labels import Bout
from ethosplat.measurements.tally import Tally
from ethosplat.project.naming import is_named
from ethosplat.project.plan import Plan, Recording
from ethosplat.report.pages.quality import flaws, worst_scores
from ethosplat.store.files import read_json

_TIMELINE_STEPS = 4000  # that are kept of a recording, for the cohort's ethograms


def describe(plan: Plan, recording: Recording, scored: list[Bout], own: Tally) -> dict[str, Any]:
    """Gather a recording's scores, pictures and behavior."""
    name, annotations = recording.name, plan.annotations[recording.name]
    metrics = read_json(plan.project.folder(name) / "metrics.json")
    track, behavior = map(recording.open, ("track", "behavior"))
    found, motif = behavior.read("behavior"), behavior.read("motif")
    overlap = np.zeros((len(own.motif_seconds), len(own.seconds)))
    np.add.at(overlap, (motif[found >= 0], found[found >= 0]), 1)
    stride = -(-len(found) // _TIMELINE_STEPS)
    scores = worst_scores(metrics)
    held_out = scores.get("held_out_iou")
    pictures = read_json(plan.project.folder(name) / "report/pictures.json")
    return {
        "without_video": False,
        **pictures,
        "name": name,
        "rig": recording.rig_label,
        "fps": recording.fps,
        "animal": "" if annotations.anonymous else annotations.animal,
        "metadata": annotations.metadata,
        "metrics": metrics,
        "notes": recording.notes,
        "fixes": recording.fixes,
        "miss_mm": _misses(plan, name),
        "input_count": len(recording.input_cameras),
        "holdout": recording.holdout,
        "scores": scores,
        "flaws": flaws(metrics),
        "held_out": metrics["cameras"][held_out.subject] if held_out else {},
        "labeled": bool(scored),
        "tally": own,
        "overlap": overlap,
        "timeline": (track.read("time_s")[::stride].copy(), found[::stride].copy()),
        "clips": list(candidates(name, track, behavior, scored)) if is_named(recording) else [],
    }


def _misses(plan: Plan, name: str) -> dict[str, float]:
    """An archived recording is not screened again if it has lost that result."""
    with suppress(FileNotFoundError, ValueError):
        return read_json(plan.project.screening(name))["miss_mm"]
    return {}
