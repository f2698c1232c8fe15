"""A finished group against its truth: identities, contact, and silhouettes in a held-out camera."""

from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from support import projects
from support.group_clips import Clip
from support.plain_tracking import cluster_tracks, f1

from ethosplat.project.paths import Project
from ethosplat.render.gaussians import Gaussians
from ethosplat.splat.metrics import iou
from ethosplat.splat.realframe import render_in_camera
from ethosplat.store.arrays import Store, is_finished
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.cohort import STANDARD
from ethosplat.synthetic.group import CONTACT_MM
from ethosplat.synthetic.raster import draw_mesh

_SWAP_STEPS = 3  # so many wrong valid steps in a row are a swap
_IOU_EVERY = 5  # steps
_CONFIDENCES = [0, 0.5, 0.8, 0.9, 0.95, 0.99, 1]
_HELD_OUT = [camera.name for camera in STANDARD.cameras].index(projects.SYNTHETIC_HOLDOUT)


def read(project: Path, name: str, store: str, variable: str, shape: tuple[int, ...]) -> np.ndarray:
    """Read a variable, which is all NaN if the pipeline refused the recording."""
    path = Project(project).store(name, store)
    return Store(path).read(variable).astype(float) if is_finished(path) else np.full(shape, np.nan)


def centers(project: Path, names: list[str], steps: int) -> np.ndarray:
    """Return the (T, N, 3) tracks in mm, with NaN at invalid steps."""
    found = np.stack([read(project, n, "track", "center", (steps, 3)) for n in names], 1)
    valid = np.stack([read(project, n, "track", "valid", (steps,)) for n in names], 1) == 1
    return np.where(valid[..., None], found, np.nan)


def is_own(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Tell (T, N) whether each of (T, N, 3) centers is nearer its own true one than any other."""
    distances = np.linalg.norm(found[:, :, None] - true[:, None], axis=-1)
    return (distances.argmin(2) == np.arange(found.shape[1])) & np.isfinite(found[..., 0])


def touching(films: Path, clip: Clip) -> np.ndarray:
    """Tell (T, N) whether each animal is truly in contact with any other."""
    return _truth(films, clip, "gap").min(2) <= CONTACT_MM


def animal_steps(project: Path, films: Path, clip: Clip) -> pd.DataFrame:
    """Return a row for each animal and step.

    ``right`` judges the track. ``slot_right`` judges the chain that the animal was given, which
    steps in doubt have too, and is missing while that is lost.
    """
    shape, first = (clip.steps, clip.count), clip.animals[0]
    true, found = _truth(films, clip, "center"), centers(project, clip.animals, clip.steps)
    slots = np.nan_to_num(read(project, first, "identities", "member_slot", shape)).astype(int)
    chains = read(project, first, "group", "chain", (*shape, 1, 4))[..., :3].mean(2)
    chains = np.take_along_axis(chains, slots[..., None], 1)
    confidences = [
        read(project, n, "track", "identity_confidence", shape[:1]) for n in clip.animals
    ]
    columns = {
        "valid": np.isfinite(found[..., 0]),
        "right": is_own(found, true),
        "error_mm": np.linalg.norm(found - true, axis=-1),
        "plain_right": is_own(cluster_tracks(films, clip), true),
        "confidence": np.stack(confidences, 1),
        "slot_right": np.where(np.isfinite(chains[..., 0]), is_own(chains, true), np.nan),
        "touching": touching(films, clip),
    }
    index = pd.MultiIndex.from_product([range(clip.steps), clip.animals], names=["step", "animal"])
    return pd.DataFrame({k: v.ravel() for k, v in columns.items()}, index).reset_index()


def identity_figures(steps: pd.DataFrame) -> dict[str, float]:
    """Sum up rows of `animal_steps`."""
    valid = steps[steps.valid]
    runs = (run for _, own in valid.groupby("animal") for run in groupby(own.right))
    wrong = [len(list(run)) for right, run in runs if not right]
    return {
        "identity": valid.right.mean(),
        "plain_identity": steps.plain_right.mean(),
        "valid_share": steps.valid.mean(),
        "valid_in_contact": steps.valid[steps.touching].mean(),
        "silent_swaps": sum(length >= _SWAP_STEPS for length in wrong),
        "longest_wrong_s": max(wrong, default=0) / STANDARD.fps,
        "center_error_mm": valid.error_mm.median(),
        "contact_share": steps.touching.mean(),
    }


def calibration(steps: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """Return how often each band of confidence is right, and the mean gap between the two."""
    known = steps.dropna(subset=["confidence", "slot_right"])
    bands = known.groupby(
        pd.cut(known.confidence, _CONFIDENCES, include_lowest=True), observed=True
    )
    table = bands.agg(
        steps=("step", "size"), confidence=("confidence", "mean"), right=("slot_right", "mean")
    )
    return table, ((table.confidence - table.right).abs() * table.steps / len(known)).sum()


def pair_steps(project: Path, films: Path, clip: Clip) -> pd.DataFrame:
    """Return a row for each two animals and step, with what was measured and the true gap."""
    gaps, shape, rows = _truth(films, clip, "gap"), (clip.steps, clip.count - 1), []
    for k, name in enumerate(clip.animals):
        kept = ("contact", "center_distance_mm", "surface_distance_mm")
        found = {variable: read(project, name, "social", variable, shape) for variable in kept}
        for other in range(k + 1, clip.count):  # Its partners are the others, in order.
            columns = {variable: values[:, other - 1] for variable, values in found.items()}
            rows.append(pd.DataFrame(columns | {"gap": gaps[:, k, other]}))
    return pd.concat(rows).reset_index(names="step")


def contact_figures(steps: pd.DataFrame, plain_mm: float) -> dict[str, float]:
    """Sum up rows of `pair_steps`. Contact at an invalid step is missed, but for ``_valid``."""
    true, found, known = steps.gap <= CONTACT_MM, steps.contact == 1, steps.contact.notna()
    errors = (steps.surface_distance_mm - steps.gap.clip(0)).abs()
    return {
        "contact_f1": f1(found, true),
        "plain_contact_f1": f1(steps.center_distance_mm < plain_mm, true),
        "contact_f1_valid": f1(found[known], true[known]),
        "contact_precision": true[found].mean(),
        "contact_recall": found[true].mean(),
        "near_gap_error_mm": errors[steps.gap < 15].median(),
    }


def silhouette_ious(project: Path, name: str, mouse: Mouse, steps: int) -> pd.Series:
    """Return, by step, the IoU of a splat with the whole true silhouette. NaN where invalid."""
    scores, folder = pd.Series(np.nan, range(0, steps, _IOU_EVERY)), Project(project)
    if not is_finished(folder.store(name, "splats")):
        return scores
    track, splats = (Store(folder.store(name, kind)) for kind in ("track", "splats"))
    poses, valid = track.read("body_to_world"), track.read("valid")
    for step in scores.index[valid[scores.index]]:
        pose, true = mouse.pose(step / STANDARD.fps), np.zeros(STANDARD.size[::-1], bool)
        box, rgba = draw_mesh(STANDARD.cameras[_HELD_OUT], pose.vertices, pose.faces, pose.colors)
        true[box] = rgba[..., 3] > 127
        row = {field: splats.read(field, slice(step, step + 1))[0] for field in Gaussians._fields}
        world = Gaussians.from_arrays(row).transformed(poses[step])
        scores[step] = iou(render_in_camera(world, STANDARD.calibrated[_HELD_OUT])[1] > 0.5, true)
    return scores


def losses(together: pd.Series, alone: pd.Series, contact: np.ndarray) -> dict[str, float]:
    """Compare two `silhouette_ious` of one animal at the steps that are valid in both.

    In ``_all``, every step counts, and an invalid one scores 0.
    """
    figures, both = {}, together.notna() & alone.notna()
    for state, chosen in (("apart", ~contact[both.index]), ("contact", contact[both.index])):
        figures[f"{state}_iou"] = together[chosen & both].mean()
        figures[f"{state}_lone_iou"] = alone[chosen & both].mean()
        figures[f"{state}_loss"] = (alone - together)[chosen & both].mean()
        figures[f"{state}_loss_all"] = (alone.fillna(0) - together.fillna(0))[chosen].mean()
    return figures


def _truth(films: Path, clip: Clip, key: str) -> np.ndarray:
    return np.stack([np.load(films / "truth" / n / "truth.npz")[key] for n in clip.animals], 1)
