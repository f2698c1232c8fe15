"""The test of whole postures on the mutants, and whether its map marks the right part."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ethosplat.compare.columns import compare_columns
from ethosplat.compare.relabeling import Relabeling
from ethosplat.compare.shape_difference import MARKED
from ethosplat.kinematics.shapes import Shapes
from ethosplat.kinematics.tube import ANGLES, STATIONS, Tube
from ethosplat.measurements.table import measure_cohort
from ethosplat.project.plan import Plan
from ethosplat.report.difference import PostureDifference, open_shapes
from ethosplat.sampling import evenly
from ethosplat.synthetic import anatomy

# Each effect's part of the true mesh, by its bones, and the words that are right for it.
TARGETS = {
    "hunch": ([anatomy.PELVIS, anatomy.LUMBAR, anatomy.CHEST], "the back arches higher"),
    "head_tilt": ([anatomy.HEAD, *anatomy.EARS], "the head is rolled to the right"),
}
NO_EFFECT = ("size", "coat")
_STEPS = 4  # of each recording, on which the tube is laid over the true mesh


def score(project: Path) -> dict[str, float]:
    """Return figures for each of those columns that the project's sheet has.

    ``_p`` is the test's own, and ``_embedding_p`` that of the same relabelings of each recording's
    mean embedding. ``_on_target`` is the share of the marked skin that the true mesh gives to the
    effect's bones, and ``_by_chance`` that share of all the skin. ``_named`` is 1 if the sentence
    begins with the effect.
    """
    plan, figures = Plan.of_last_run(project), dict[str, float]()
    summaries = open_shapes(plan)
    for comparison in compare_columns(plan, measure_cohort(plan)):
        if (column := comparison.column) not in (*TARGETS, *NO_EFFECT) or not comparison.designs:
            continue
        (design,) = comparison.designs
        found = PostureDifference.of(comparison, design, summaries)
        assert found is not None
        marked = found.shape.place_p <= MARKED
        own = {"p": found.p, "p_all_columns": found.p_all_columns, "finding": found.finding}
        own |= {"embedding_p": _embedding_p(plan, design), "marked_share": marked.mean()}
        if column in TARGETS:
            bones, words = TARGETS[column]
            on_target = true_bones(plan, design.recordings, found.shape.motif)[..., bones].sum(-1)
            own["on_target"] = on_target[marked].mean() if marked.any() else 0
            own["by_chance"] = on_target.mean()
            own["named"] = found.description.partition(": ")[2].startswith(words)
        figures |= {f"whole_{column}_{key}": float(value) for key, value in own.items()}
    return figures


def _embedding_p(plan: Plan, design: Relabeling) -> float:
    """Return the p of the largest t among the embedding's components."""
    stores = (plan.recordings[name].open("embedding") for name in design.recordings)
    means = [np.nanmean(store.read("embedding"), axis=0) for store in stores]
    resampled = design.resample(pd.DataFrame(means, design.recordings))
    assert resampled is not None
    largest = np.abs(resampled[1]).max(1)
    return float(np.mean(largest >= largest[0] - 1e-6))


def true_bones(plan: Plan, names: list[str], motif: int) -> np.ndarray:
    """Return (STATIONS, ANGLES, bones): how often each is nearest to a place, in one motif."""
    bones, nearest = anatomy.skin().weights[anatomy.skin().landmarks].argmax(1), []
    for name in names:
        shapes, track = Shapes.load(plan.project.shapes(name)), plan.recordings[name].open("track")
        shown = plan.recordings[name].open("behavior").read("motif")[shapes.rows] == motif
        points = np.load(plan.project / f"synthetic/truth/{name}/truth.npz")["points"]
        poses, floor = track.read("body_to_world"), track.read("floor_position")
        for k in evenly(np.flatnonzero(shown), _STEPS):
            row = shapes.rows[k]
            true = (points[row] - poses[row, :3, 3]) @ poses[row, :3, :3] + [0, 0, floor[row, 2]]
            skin = Tube(shapes.midline[k], shapes.radii[k]).skin() * shapes.size_mm[k]
            nearest.append(bones[KDTree(true).query(skin)[1]])
    return np.eye(len(anatomy.JOINTS))[np.reshape(nearest, (-1, STATIONS, ANGLES))].mean(0)
