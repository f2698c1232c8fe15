"""The rows of ``morphology.zarr``."""

from collections.abc import Sequence

import numpy as np

from ethosplat.morphology.model import Model
from ethosplat.morphology.surface import MEASURES, Surface
from ethosplat.morphology.vae import BUILD, POSE


def encode_surfaces(model: Model, surfaces: Sequence[Surface | None]) -> dict[str, np.ndarray]:
    """Return each step's codes and measures, which are NaN where it has no surface."""
    poses, builds, measures = (
        np.full((len(surfaces), width), np.nan) for width in (POSE, BUILD, len(MEASURES))
    )
    errors = np.full(len(surfaces), np.nan)
    if found := {row: surface for row, surface in enumerate(surfaces) if surface}:
        rows, points = list(found), np.stack([surface.points for surface in found.values()])
        poses[rows], builds[rows] = model.encode(points)
        errors[rows] = model.error_mm(points, poses[rows], builds[rows])
        measures[rows] = [surface.measures for surface in found.values()]
    codes = {"pose_code": poses, "build_code": builds, "surface_error_mm": errors}
    return codes | dict(zip(MEASURES, measures.T, strict=True))
