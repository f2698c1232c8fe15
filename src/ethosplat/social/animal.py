"""What is read of each animal of a group."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ethosplat.behavior.bouts import durations
from ethosplat.behavior.windows import window_mean
from ethosplat.social.skin import skin_of
from ethosplat.splat.body import DEPTH
from ethosplat.splat.implant import is_crouched
from ethosplat.store.arrays import Store

_VELOCITY_S = 0.2  # over which it is averaged, so that noise weighs the same at any frame rate
_HIDDEN_S = 1.0  # for up to which a hidden nose or spine is carried along with the body


@dataclass(frozen=True)
class Animal:
    """One animal's way through a recording, in the floor frame. It is NaN at invalid steps.

    Attributes
    ----------
    center, velocity
        (T, 3) in mm, and (T, 2) along the floor in mm/s.
    heading
        (T, 2) unit vectors along the floor.
    pose
        (T, 4, 4) from the body frame.
    nose, spine
        (T, 3) and (T, P, 3) from the tail's base to the nose, in the body frame.
    size_mm
        The side of a cube of its volume, which is NaN if it never shows a body.
    tailed
        Whether it keeps as low as a rodent. The long, thin parts of another animal are its limbs.
    """

    center: np.ndarray
    velocity: np.ndarray
    heading: np.ndarray
    pose: np.ndarray
    nose: np.ndarray
    spine: np.ndarray
    size_mm: float
    tailed: bool
    splats: Store

    @classmethod
    def of(cls, track: Store, kinematics: Store, splats: Store, fps: float) -> Animal:
        """Read an animal's finished stores."""
        valid, time_s = track.read("valid"), track.read("time_s")
        pose = np.float32(track.attributes["world_to_floor"]) @ track.read("body_to_world")
        pose[~valid] = np.nan
        center = np.where(valid[:, None], track.read("floor_position"), np.nan)
        moves = np.diff(center[:, :2], axis=0, append=np.nan) / np.diff(time_s, append=1e9)[:, None]
        velocity = window_mean(moves, time_s, max(_VELOCITY_S, 2.5 / fps)) + 0 * center[:, :2]
        points = np.concatenate([kinematics.read("spine"), kinematics.read("nose")[:, None]], 1)
        points = (points - pose[:, None, :3, 3]) @ pose[:, :3, :3]
        spine, nose = (_carried(own, time_s, fps) for own in (points[:, :-1], points[:, -1]))
        size_mm = kinematics.attributes["body_size_mm"] or np.nan
        tailed = bool(valid.any()) and is_crouched(center[valid, 2], size_mm)
        return cls(center, velocity, pose[:, :2, 0], pose, nose, spine, size_mm, tailed, splats)

    @property
    def valid(self) -> np.ndarray:
        """(T,) Whether each step was reconstructed."""
        return np.isfinite(self.center[:, 0])

    @property
    def depth_mm(self) -> float:
        """How far under its true skin the points of `skins` lie."""
        return DEPTH * self.splats.attributes["voxel_mm"]

    def on_floor(self, points: np.ndarray) -> np.ndarray:
        """Take a (T, 3) point from the body frame to the floor frame."""
        return (self.pose[:, :3, :3] @ points[..., None])[..., 0] + self.pose[:, :3, 3]

    def skins(self, rows: np.ndarray) -> dict[int, np.ndarray | None]:
        """Return the `skin_of` each of some rows, which ascend and lie close together."""
        if not len(rows):
            return {}
        block = slice(rows[0], rows[-1] + 1)
        means, opacities = (
            self.splats.read(name, block)[rows - rows[0]].astype(np.float32)
            for name in ("means", "opacities")
        )
        return {
            row: skin_of(own, shown, self.pose[row], self.size_mm, self.tailed)
            for row, own, shown in zip(rows.tolist(), means, opacities, strict=True)
        }


def _carried(points: np.ndarray, time_s: np.ndarray, fps: float) -> np.ndarray:
    """Fill brief gaps in (T, ..., 3) points. A partner hides a snout just when it matters."""
    flat = points.reshape(len(points), -1).copy()
    seen = np.isfinite(flat).all(1)
    ended = np.maximum.accumulate(np.where(seen, time_s + durations(time_s, fps), -np.inf))
    resumed = np.minimum.accumulate(np.where(seen, time_s, np.inf)[::-1])[::-1]
    brief = ~seen & (resumed - ended <= _HIDDEN_S)
    for column in flat.T if brief.any() else ():
        column[brief] = np.interp(time_s[brief], time_s[seen], column[seen])
    return flat.reshape(points.shape)
