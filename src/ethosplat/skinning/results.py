"""A recording's fitted skeleton, as a store and as a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ethosplat.skinning.angles import Motion
from ethosplat.skinning.skeleton import Skeleton
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.tables import write_csv


def write_motion(
    folder: Path, skeleton: Skeleton, motion: Motion, track: Store, attributes: Mapping[str, Any]
) -> None:
    """Write ``joint_angles.csv``, and last ``skeleton.zarr``."""
    degrees, bends = np.degrees(motion.angles), _bends(skeleton, motion.joints)
    table = {"step": track.steps, "time_s": track.read("time_s").round(6)}
    table["error_mm"] = motion.errors.round(2)
    # The table holds what was measured, and not the guesses that the mesh needs.
    measured = motion.seen & motion.seen[:, skeleton.parents.clip(0)]
    for bone, (name, bend) in enumerate(zip(skeleton.names, _bend_names(skeleton), strict=True)):
        values = np.column_stack([bends[:, bone], degrees[:, bone]]).round(2)
        values[~measured[:, bone]] = np.nan
        columns = [f"{bend}_deg", *(f"{name}_{axis}_deg" for axis in "xyz")]
        table |= dict(zip(columns, values.T, strict=True))
    write_csv(folder / "joint_angles.csv", pd.DataFrame(table))
    store = StoreWriter(folder / "skeleton.zarr", track.steps)
    store.append(
        joints=motion.joints,
        joint_angles=degrees,
        bone_seen=motion.seen,
        skeleton_error_mm=motion.errors,
    )
    store.finish(
        **attributes,
        joint_names=skeleton.keypoints,
        bone_names=skeleton.names,
        bone_starts=[skeleton.keypoints[start] for start in skeleton.starts],
    )


def _bend_names(skeleton: Skeleton) -> list[str]:
    """Name each angle by its keypoints, so that it means the same in every animal's table."""
    names = skeleton.keypoints
    return [f"pitch_{names[0]}_{names[1]}"] + [
        f"bend_{names[skeleton.starts[start - 1] if start else 1]}_{names[start]}_{end}"
        for start, end in zip(skeleton.starts[1:], names[2:], strict=True)
    ]


def _bends(skeleton: Skeleton, joints: np.ndarray) -> np.ndarray:
    """Return (T, J) degrees from going straight on. For the root, those above the horizontal."""
    spans = joints[:, 1:] - joints[:, skeleton.starts]
    spans /= np.linalg.norm(spans, axis=-1, keepdims=True).clip(1e-9)
    # A bone that starts with the root goes straight on if it points the other way.
    onward = spans[:, skeleton.parents] * np.where(skeleton.starts == 0, -1, 1)[:, None]
    bends = np.arccos((spans * onward).sum(-1).clip(-1, 1))
    bends[:, 0] = np.arcsin(spans[:, 0, 2].clip(-1, 1))
    return np.degrees(bends)
