"""A rig's sample of steps, and a recording's stores, as the detector's input."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from ethosplat.keypoints.hiding import hidden_shares
from ethosplat.keypoints.patches import SIZE, Box, cut_patch
from ethosplat.keypoints.source import Target
from ethosplat.rig.pinhole import ANIMAL
from ethosplat.store.arrays import Store

_CLEAR = 0.1  # the hidden share of a view, up to which it shows what the animal looks like


def patches_of(rows: Mapping[str, np.ndarray]) -> tuple[np.ndarray, dict[tuple, Box]]:
    """Return (steps, cameras, ...) patches, empty where a view has no vote, and their boxes."""
    used = rows["view_used"]
    patches, boxes = np.zeros((*used.shape, SIZE, SIZE, 4), np.uint8), {}
    for view in zip(*np.nonzero(used), strict=True):
        patches[view], boxes[view] = cut_patch(rows["crop"][view], rows["mask"][view] == ANIMAL)
    return patches, boxes


def unhidden(rows: Mapping[str, np.ndarray], most_hidden: float) -> dict[str, np.ndarray]:
    """Take the vote from the views in which other animals hide more than a share of this one."""
    return {**rows, "view_used": rows["view_used"] & (hidden_shares(rows["mask"]) <= most_hidden)}


def rotations_of(rows: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return (steps, cameras, 3, 3) turns from the body frame into the crops' cameras."""
    return rows["viewmat"][..., :3, :3] @ rows["body_to_world"][:, None, :3, :3]


def read_target(path: Path) -> Target:
    """Read a rig's ``sample.zarr``."""
    store = Store(path)
    return target_of(store.blocks(store.names, 32))


def target_of(blocks: Iterable[Mapping[str, np.ndarray]]) -> Target:
    """Gather blocks of steps."""
    parts = [
        (
            patches_of(unhidden(rows, _CLEAR))[0],
            rotations_of(rows),
            rows["intrinsics"][..., 0, 0] / rows["mask"].shape[-1],
        )
        for rows in blocks
    ]
    patches, rotations, distances = map(np.concatenate, zip(*parts, strict=True))
    return Target(patches, rotations, distances)
