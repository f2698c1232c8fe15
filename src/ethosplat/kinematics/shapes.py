"""A recording's body shapes: the tubes of a sample of its steps, and their file."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from ethosplat.kinematics.tube import ANGLES, STATIONS, fit_tube
from ethosplat.sampling import evenly
from ethosplat.splat.implant import implant_of, without_implant
from ethosplat.store.arrays import Store
from ethosplat.store.files import replacing
from ethosplat.store.shards import damaged

_MOST_STEPS = 1200  # in a sample. Animals and bouts then vary far more than it does.
_APART_S = 0.1  # the least mean time between them, since nearer steps add little
_SURE = 0.9  # the heading's confidence, under which head and tail may be swapped


class Shapes(NamedTuple):
    """The sampled steps that show a body.

    Attributes
    ----------
    rows
        (N,) their rows in the recording's stores.
    midline, radii
        As in `tube.Tube`, with heights from the floor.
    size_mm
        (N,) the body size that each is measured in.
    """

    rows: np.ndarray
    midline: np.ndarray
    radii: np.ndarray
    size_mm: np.ndarray

    def save(self, path: Path) -> None:
        """Write the file."""
        with replacing(path) as draft:
            np.savez(draft, **self._asdict())

    @classmethod
    def load(cls, path: Path) -> Shapes:
        """Invert `save`."""
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                return cls(*(arrays[name] for name in cls._fields))
        except (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
            raise damaged(path) from error


def sample_shapes(track: Store, splats: Store) -> Shapes:
    """Fit tubes to evenly spaced valid steps, without any head implant."""
    heights, confidence = track.read("floor_position")[:, 2], track.read("heading_confidence")
    rows, time_s = np.flatnonzero(track.read("valid") & np.isfinite(heights)), track.read("time_s")
    voxel_mm = splats.attributes["voxel_mm"]
    if not len(rows):
        return fit_shapes(rows, [], voxel_mm)
    sure = np.nan_to_num(confidence[rows])
    rows = rows[sure >= min(_SURE, np.median(sure))]
    rows = evenly(rows, min(_MOST_STEPS, 1 + int((time_s[-1] - time_s[0]) / _APART_S)))
    implant = implant_of(track, splats)

    def bare(row: int) -> tuple[np.ndarray, np.ndarray, float]:
        means, opacities = (splats.read(k, slice(row, row + 1))[0] for k in ("means", "opacities"))
        return means, without_implant(means, opacities, voxel_mm, implant), heights[row]

    return fit_shapes(rows, map(bare, rows.tolist()), voxel_mm)


def fit_shapes(
    rows: np.ndarray, steps: Iterable[tuple[np.ndarray, np.ndarray, float]], voxel_mm: float
) -> Shapes:
    """Fit a tube to each row's Gaussians, which are given as for `implant.find_implant`."""
    found = Shapes(
        rows,
        np.zeros((len(rows), STATIONS, 3), np.float32),
        np.zeros((len(rows), STATIONS, ANGLES), np.float16),
        np.full(len(rows), np.nan, np.float32),
    )
    for k, (means, opacities, height_mm) in enumerate(steps):
        if fitted := fit_tube(means, opacities, voxel_mm):
            (found.midline[k], found.radii[k]), found.size_mm[k] = fitted
            found.midline[k, :, 2] += height_mm / found.size_mm[k]
    return Shapes(*(values[np.isfinite(found.size_mm)] for values in found))
