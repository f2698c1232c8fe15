"""Specimens of many body plans and colors, for pretraining."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ethosplat.synthetic import body_plans
from ethosplat.synthetic.capsules import Capsule, mesh
from ethosplat.synthetic.specimens import Specimen

# Each body plan, and how often.
PLANS = {
    body_plans.quadruped: 0.5,
    body_plans.bird: 0.27,
    body_plans.biped: 0.14,
    body_plans.insect: 0.09,
}
_CELL = 0.1  # radii of the trunk: the side of the mesh's cells
_TRUNK_MM = 13.0  # that radius. Nothing that learns from a specimen is told its size.
_VARIANTS = 2  # of each mesh, which are kneaded and painted apart
_THICK = 0.3  # radii of the trunk, from which a capsule's end must lie inside the crop
_EXTENT_PER_REACH = 2.5  # times the distance to the farthest such end


def creatures(count: int, seed: int) -> Iterator[Specimen]:
    """Yield posed and painted animals of all `PLANS`."""
    rng = np.random.default_rng([7, seed])
    for index in range(count):
        if index % _VARIANTS == 0:
            parts = list(PLANS)[rng.choice(len(PLANS), p=list(PLANS.values()))](rng)
            vertices, faces = _meshed(parts)
            nearest = np.argmin([part.distance(vertices) for part in parts], axis=0)
            kinds = np.array([part.bone for part in parts])[nearest]
            thick = np.array([min(part.radii) > _THICK for part in parts])[nearest]
        points = _TRUNK_MM * _kneaded(vertices, rng)
        specimen = Specimen.standing(points, faces, _painted(vertices, kinds, rng), rng)
        reach = np.linalg.norm(specimen.vertices[thick], axis=1).max()
        extent_mm = _EXTENT_PER_REACH * reach * rng.uniform(0.9, 1.1)
        yield replace(specimen, extent_mm=max(specimen.extent_mm, float(extent_mm)))


def _meshed(parts: list[Capsule]) -> tuple[np.ndarray, np.ndarray]:
    margins = np.array([max(part.radii) + part.blend + 3 * _CELL for part in parts])[:, None, None]
    ends = np.stack([part.ends for part in parts])
    corner, far = (ends - margins).min((0, 1)), (ends + margins).max((0, 1))
    return mesh(parts, corner, np.ceil((far - corner) / _CELL).astype(int).tolist(), _CELL)


def _waves(points: np.ndarray, length: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return ``count`` smooth random fields of unit spread, with bumps about ``length`` wide."""
    phases = points.astype(np.float32) @ rng.normal(0, 1.5 / length, (3, 8)).astype(np.float32)
    return np.sin(phases + np.float32(rng.uniform(0, 7, 8))) @ rng.normal(0, 0.5, (8, count))


def _kneaded(vertices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Bend and stretch a mesh a little, and stand it on the floor."""
    points = vertices + 0.09 * _waves(vertices, 2.5, 3, rng) + 0.025 * _waves(vertices, 0.8, 3, rng)
    points *= rng.uniform(0.87, 1.15, 3)
    return points - [0, 0, points[:, 2].min()]


def _painted(vertices: np.ndarray, kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (V, 3) colors: a plain coat, or one that differs by part, and maybe blotches."""
    coat = rng.uniform(0.08, 0.85) * np.exp(rng.normal(0, 0.15, 3))
    contrast, count = rng.choice([0.05, 0.3, 0.8]), len(body_plans.PARTS)
    palette = coat * np.exp(
        contrast * (rng.normal(size=(count, 1)) + rng.normal(0, 0.3, (count, 3)))
    )
    if rng.random() < 0.5:
        palette[body_plans.BARE] = rng.uniform(0.4, 1) * np.array([0.86, 0.62, 0.59])
    blotches = max(rng.uniform(-1.5, 1), 0) * np.tanh(4 * _waves(vertices, 1.2, 1, rng))
    grain = rng.uniform(0, 0.15) * _waves(vertices, 0.2, 1, rng)
    return (palette[kinds] * np.exp(blotches + grain)).clip(0.02, 1)
