"""Splats drawn in their body frame, so that poses can be set side by side."""

import numpy as np

from ethosplat.behavior.similar import Match
from ethosplat.project.paths import Project
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.report.figures import drawing
from ethosplat.report.figures.drawing import BACKDROP, TILE
from ethosplat.rig.pinhole import look_at
from ethosplat.store.arrays import Store

_DISTANCE, _SIDE = 4.0, 0.8  # In crop extents.
_PER_ROW = 7


def portrait(splats: Store, row: int) -> np.ndarray:
    """Return two tiles of a valid step, with the head to the right: from the side and above."""
    extent_mm, focal = splats.attributes["extent_mm"], TILE * _DISTANCE / _SIDE
    viewmats = [look_at(np.zeros(3), -90, up, _DISTANCE * extent_mm) for up in (5, 90)]
    intrinsics = [[[focal, 0, TILE / 2], [0, focal, TILE / 2], [0, 0, 1]]] * 2
    arrays = {name: splats.read(name, slice(row, row + 1))[0] for name in Gaussians._fields}
    rgb, alpha = render(
        Gaussians.from_arrays(arrays), np.array(viewmats), np.array(intrinsics), TILE, TILE
    )
    image = 255 * rgb.numpy() + (1 - alpha.numpy()[..., None]) * np.array(BACKDROP)
    return image.clip(0, 255).round().astype(np.uint8)


def contact_sheet(project: Project, matches: list[Match]) -> np.ndarray:
    """Draw the query and then its matches, each from the side over a view from above."""
    columns = []
    for rank, match in enumerate(matches):
        splats = Store(project.store(match.recording, "splats"))
        side, above = portrait(splats, match.step - int(splats.steps[0]))
        distance = f"distance {match.distance:.3g}" if rank else "query"
        side = drawing.caption(side, match.recording, f"step {match.step}")
        columns.append((side, drawing.caption(above, match.behavior, distance)))
    starts = range(0, len(columns), _PER_ROW)
    return drawing.sheet([r for k in starts for r in zip(*columns[k : k + _PER_ROW], strict=True)])
