"""The plain baselines for a group: k-means of its hull, and a threshold on centers' distance."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from support import projects
from support.group_clips import Clip

from ethosplat.synthetic.cohort import STANDARD
from ethosplat.synthetic.group import CONTACT_MM, surface_gaps
from ethosplat.synthetic.motion import ARENA_RADIUS_MM
from ethosplat.video.reader import read_frames

_VOXEL_MM = 4.0
_HEIGHT_MM = 92.0  # above a mouse that rears


def cluster_tracks(films: Path, clip: Clip) -> np.ndarray:
    """Return (T, N, 3) centers in the calibration's frame, by k-means of all animals' hull.

    Each step does one round from the last step's centers. On the tuning clips, that kept identities
    better than more rounds or a predicted motion did. It is given the true silhouettes of the input
    cameras, and the true centers at the first step.
    """
    across = np.arange(-ARENA_RADIUS_MM, ARENA_RADIUS_MM, _VOXEL_MM)
    grid = np.stack(np.meshgrid(across, across, np.arange(2, _HEIGHT_MM, _VOXEL_MM)), -1)
    voxels = grid[np.hypot(grid[..., 0], grid[..., 1]) < ARENA_RADIUS_MM]
    cameras = [c for c in STANDARD.cameras if c.name != projects.SYNTHETIC_HOLDOUT]
    last = np.subtract(STANDARD.size, 1)
    pixels = [np.rint(c.project(voxels)).clip(0, last).astype(int).T for c in cameras]
    files = [films / "truth" / clip.name / f"{camera.name}.mp4" for camera in cameras]
    videos = [read_frames([file], [clip.steps], range(clip.steps)) for file in files]
    centers, tracks = np.array([pose.center for pose in clip.group().poses(0)]), []
    for frames in zip(*videos, strict=True):
        inside = np.arange(len(voxels))
        for frame, (x, y) in zip(frames, pixels, strict=True):
            inside = inside[frame.rgb()[y[inside], x[inside], 0] > 127]
        nearest = cdist(voxels[inside], centers).argmin(1)
        for k in np.unique(nearest):
            centers[k] = voxels[inside[nearest == k]].mean(0)
        tracks.append(centers @ STANDARD.cameras[0].rotation.T + STANDARD.cameras[0].translation)
    return np.array(tracks)


def f1(found: np.ndarray, true: np.ndarray) -> float:
    """Return the F1 of two boolean arrays."""
    return 2 * (found & true).sum() / max(found.sum() + true.sum(), 1)


def contact_distance(clips: Iterable[Clip]) -> float:
    """Return the distance between true centers, in mm, that best tells contact in some pairs."""
    distances, touching = [], []
    for clip in clips:
        group = clip.group()
        for step in range(0, clip.steps, 3):
            a, b = poses = group.poses(step / STANDARD.fps)
            distances.append(np.linalg.norm(a.center - b.center))
            touching.append(surface_gaps(poses)[0, 1] <= CONTACT_MM)
    return max(range(20, 120), key=lambda mm: f1(np.less(distances, mm), np.array(touching)))
