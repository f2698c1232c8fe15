"""How far a stage's results on two devices lie apart, and how far they may.

Rounding sends two trainings down different paths. So a trained model is judged by a later stage,
its witness, which runs on the CPU with each of the two models.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from ethosplat.gpucheck.study import DETECTED, SKINNED
from ethosplat.rig.pinhole import ANIMAL
from ethosplat.sampling import evenly
from ethosplat.splat.model import PRETRAINED
from ethosplat.stages.job import Job
from ethosplat.store.arrays import Store
from ethosplat.store.files import read_json
from ethosplat.store.schema import SLOT
from ethosplat.store.weights import load_weights

Difference = Callable[[np.ndarray, np.ndarray], float]

_CLOUDS = 16  # steps, in which splats or meshes are compared
_OPAQUE = 0.5  # the opacity from which a Gaussian counts for the body's surface
_LEAST_SCORE = 0.3  # of a detection that is used


class Measure(NamedTuple):
    """A difference between a job's results on the CPU and on the device, and its limit."""

    of: Callable[[Job, Job], float]
    limit: float


class Comparison(NamedTuple):
    """A stage's measures by name. They are taken on its own jobs, or on one ``witness``."""

    measures: dict[str, Measure]
    witness: str = ""


def _stored(store: str, name: str, difference: Difference, limit: float) -> Measure:
    return Measure(lambda a, b: difference(*(j.open(store).read(name) for j in (a, b))), limit)


def _unshared(a: np.ndarray, b: np.ndarray) -> float:
    """One less the IoU of two masks."""
    a, b = a == ANIMAL, b == ANIMAL
    return float((a ^ b).sum() / max((a | b).sum(), 1))


def _resized(a: np.ndarray, b: np.ndarray) -> float:
    """How the masks' areas differ, against their mean."""
    ours, theirs = (np.count_nonzero(masks == ANIMAL, axis=(-2, -1)) for masks in (a, b))
    return float(abs(ours - theirs).sum() / max(ours.sum(), 1))


def _missing(a: np.ndarray, b: np.ndarray) -> float:
    """The share of the values that only one of the two has. The other measures pass over them."""
    return float(np.mean(np.isfinite(a) != np.isfinite(b)))


def _distance(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.nanmean(np.linalg.norm(a - b, axis=-1)))


def _ratio(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.nanmean(abs(b / a - 1)))


def _rearranged(a: np.ndarray, b: np.ndarray) -> float:
    """How the distances between steps differ. Two fits may turn or flip the axes of their codes."""
    return float(np.nanmean(abs(pdist(a) - pdist(b))) / np.nanmean(pdist(a)))


def _surveyed(name: str, difference: Difference, limit: float) -> Measure:
    def read(job: Job) -> np.ndarray:
        if name == "up":
            return np.array(read_json(job.writes[0])[name])
        return Store(job.writes[0].with_name("sample.zarr")).read(name)

    return Measure(lambda a, b: difference(read(a), read(b)), limit)


def _gaussians(name: str, limit: float) -> Measure:
    """Compare each Gaussian with the nearest, since one more voxel shifts all later slots."""

    def difference(*jobs: Job) -> float:
        stores, gaps = [job.open("splats") for job in jobs], []
        for row in evenly(np.flatnonzero(jobs[0].open("track").read("valid")), _CLOUDS)[:, None]:
            (here, ours), (there, theirs) = (
                [s.read(n, row)[s.read("opacities", row) > _OPAQUE] for n in ("means", name)]
                for s in stores
            )
            if not len(here) or not len(there):
                return np.inf
            gaps.append(_distance(ours, theirs[KDTree(there).query(here)[1]].astype(float)))
            gaps.append(_distance(theirs, ours[KDTree(here).query(there)[1]].astype(float)))
        return float(np.mean(gaps))

    return Measure(difference, limit)


def _keypoints(a: Job, b: Job) -> float:
    """The median, since a heatmap with two peaks may give either."""
    ours, theirs = (job.open("detections").read("keypoint_pixels") for job in (a, b))
    sure = a.open("detections").read("keypoint_score") > _LEAST_SCORE
    return float(np.nanmedian(np.linalg.norm(ours - theirs, axis=-1)[sure]))


def _meshes(a: Job, b: Job) -> float:
    """The mean distance from a posed mesh's vertices to the nearest of the other's."""
    from ethosplat.skinning.animal import Animal

    animals = [Animal(job.project.folder(job.recording.name)) for job in (a, b)]
    steps = evenly(animals[0].steps[np.isfinite(animals[0].positions[:, 0])], _CLOUDS)
    meshes = [[animal.at(step) for animal in animals] for step in steps]
    gaps = [KDTree(x).query(y)[0].mean() for both in meshes for x, y in (both, both[::-1])]
    return float(np.mean(gaps))


def _animation(key: str, limit: float) -> Measure:
    def difference(*jobs: Job) -> float:
        ours, theirs = (read_json(j.project.animation(j.recording.name))[key] for j in jobs)
        return np.nan if None in (ours, theirs) else abs(ours - theirs)

    return Measure(difference, limit)


def _learned(*jobs: Job) -> float:
    """How the lengths of the weights' changes differ. Brief fine-tuning hardly shows in splats."""
    shipped = load_weights(PRETRAINED)[0]
    tuned = (load_weights(job.project.splat_network(job.config.model.name))[0] for job in jobs)
    ours, theirs = (
        math.hypot(*(np.linalg.norm(own[name] - start) for name, start in shipped.items()))
        for own in tuned
    )
    return abs(theirs - ours) / ours


_SPLATS = {
    "centers, mm": _gaussians("means", 0.1),
    "sizes, mm": _gaussians("scales", 0.1),
    "colors": _gaussians("colors", 0.03),
}

# Every stage that uses a GPU for a new model. Limits leave room for a lower precision.
COMPARISONS = {
    "teach": Comparison(
        {
            "body centers, mm": _stored("track", "center", _distance, 1.5),
            "hull volumes, relative": _stored("track", "hull_volume_mm3", _ratio, 0.15),
            "valid steps, share": _stored("track", "center", _missing, 0.05),
        },
        f"track/{DETECTED}",
    ),
    # The two samples may keep different steps, so their means are compared.
    "survey": Comparison(
        {
            "up, radians": _surveyed("up", _distance, 0.03),
            "height above the floor, mm": _surveyed(
                "floor_position", lambda a, b: abs(float(a[:, 2].mean() - b[:, 2].mean())), 1.5
            ),
            "mask area, relative": _surveyed(
                "mask", lambda a, b: _ratio(np.mean(a == ANIMAL), np.mean(b == ANIMAL)), 0.05
            ),
        }
    ),
    # A group's crops follow from the step before, so rounding shifts them by a pixel.
    "separate": Comparison(
        {
            "mask areas, relative": _stored("group", SLOT + "mask", _resized, 0.05),
            "crop centers, mm": _stored("group", SLOT + "crop_center", _distance, 2),
        }
    ),
    "masks": Comparison(
        {
            "masks, 1 - IoU": _stored("masks", "mask", _unshared, 0.05),
            "crop centers, mm": _stored("masks", "crop_center", _distance, 0.5),
        }
    ),
    "train": Comparison(
        _SPLATS | {"change of weights, relative": Measure(_learned, 0.25)},
        f"seal/{DETECTED}/splats",
    ),
    "splat": Comparison(_SPLATS),
    "fit_morphology": Comparison(
        {
            "distances, relative": _stored("morphology", "pose_code", _rearranged, 0.25),
            "surface errors, relative": _stored("morphology", "surface_error_mm", _ratio, 0.1),
        },
        f"seal/{DETECTED}/morphology",
    ),
    "train_detector": Comparison(
        {"keypoints, px": Measure(_keypoints, 3)}, f"seal/{DETECTED}/detections"
    ),
    "detect": Comparison(
        {
            "keypoints, px": Measure(_keypoints, 0.5),
            "found points, share": _stored("detections", "keypoint_pixels", _missing, 0.02),
        }
    ),
    "learn_skin": Comparison({"posed meshes, mm": Measure(_meshes, 1)}, f"skeleton/{SKINNED}"),
    "animate": Comparison(
        {
            "IoU with the masks": _animation("mask_iou", 0.005),
            "baking error, mm": _animation("baking_error_mm", 0.01),
        }
    ),
}
