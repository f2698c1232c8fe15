"""Plainer descriptions of the animal, for the same classifier to be tried on."""

from collections.abc import Sequence

import numpy as np

from ethosplat.behavior.features import Features
from ethosplat.embedding.nuisances import body_size
from ethosplat.project.paths import Project
from ethosplat.sampling import evenly
from ethosplat.store.arrays import Store

_MOST_PAIRS = 66  # of keypoints, which are all the pairs of twelve


def motion_features(project: Project, recording: str, window_s: float) -> Features:
    """Position, speed and height alone."""
    track = Store(project.store(recording, "track"))
    return Features(
        track, lambda rows: track.read("floor_position", rows)[:, :2], window_s, turns=False
    )


def hull_features(project: Project, recording: str, window_s: float) -> Features:
    """The track, and how the plain hull's surface is spread over coarse cells."""
    track, splats = (Store(project.store(recording, name)) for name in ("track", "splats"))

    def posture(rows: slice) -> np.ndarray:
        counts = splats.read("hull", rows)
        return np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(min=1))

    return Features(track, posture, window_s)


def shared_keypoints(project: Project, recordings: Sequence[str]) -> list[str]:
    """Return the names that all the recordings' keypoints have."""
    lists = [Store(project.store(n, "keypoints")).attributes["keypoint_names"] for n in recordings]
    return [name for name in lists[0] if all(name in others for others in lists)] if lists else []


def keypoint_posture(points: np.ndarray) -> np.ndarray:
    """Describe (steps, keypoints, 3) places in the body frame by heights and mutual distances.

    Unlike the places themselves, these do not shake with the heading.
    """
    pairs = evenly(np.transpose(np.triu_indices(points.shape[1], 1)), _MOST_PAIRS)
    distances = np.linalg.norm(points[:, pairs[:, 0]] - points[:, pairs[:, 1]], axis=2)
    return np.hstack([points[..., 2], distances])


def keypoint_features(
    project: Project, recording: str, window_s: float, names: Sequence[str]
) -> Features:
    """The track, and the `keypoint_posture` of the named keypoints."""
    track, points = (Store(project.store(recording, name)) for name in ("track", "keypoints"))
    chosen, size = [points.attributes["keypoint_names"].index(n) for n in names], body_size(track)

    def posture(rows: slice) -> np.ndarray:
        pose = track.read("body_to_world", rows)
        offsets = points.read("keypoints", rows)[:, chosen] - pose[:, None, :3, 3]
        return keypoint_posture(offsets @ pose[:, :3, :3] / size)

    return Features(track, posture, window_s)
