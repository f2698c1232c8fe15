"""Stored splats as pictures: through any views, or in the body frame to set poses side by side."""

from collections.abc import Sequence

import numpy as np
import torch

from ethosplat.behavior.similar import Match
from ethosplat.project.paths import Project
from ethosplat.render import drawing
from ethosplat.render.drawing import BLANK, TILE
from ethosplat.render.gaussians import Gaussians
from ethosplat.render.renderer import render
from ethosplat.rig.pinhole import look_at
from ethosplat.store.arrays import Store

_DISTANCE = 4.0  # crop extents, far enough that perspective hardly distorts a pose
_SIDE = 0.8  # crop extents, which the body without its tail fills
_PER_ROW = 7  # matches, so that the default query and its 13 make two rows


def draw_splat(
    splats: Store,
    row: int,
    viewmats: np.ndarray,
    intrinsics: np.ndarray,
    backdrop: np.ndarray = BLANK,
    device: torch.device | str = "cpu",
    beside: Sequence[tuple[Store, np.ndarray]] = (),
) -> np.ndarray:
    """Render a valid row over an image, into (C, 4, 4) views of its body frame, as uint8 RGB.

    ``beside`` has other animals' splats, each with the (4, 4) map from its body frame to this one.
    """

    def read(store: Store) -> Gaussians:
        arrays = {name: store.read(name, slice(row, row + 1))[0] for name in Gaussians._fields}
        return Gaussians.from_arrays(arrays, device)

    bodies = [read(splats), *(read(store).transformed(matrix) for store, matrix in beside)]
    gaussians = Gaussians(*map(torch.cat, zip(*bodies, strict=True)))
    height, width, _ = backdrop.shape
    rgb, alpha = render(gaussians, viewmats, intrinsics, width, height)
    image = 255 * rgb.cpu().numpy() + (1 - alpha.cpu().numpy()[..., None]) * backdrop
    return image.clip(0, 255).round().astype(np.uint8)


def side_and_top(splats: Store, row: int) -> np.ndarray:
    """Return two tiles of a valid step, with the head to the right: from the side and above."""
    extent_mm, focal = splats.attributes["extent_mm"], TILE * _DISTANCE / _SIDE
    viewmats = [look_at(np.zeros(3), -90, up, _DISTANCE * extent_mm) for up in (5, 90)]
    intrinsics = [[[focal, 0, TILE / 2], [0, focal, TILE / 2], [0, 0, 1]]] * 2
    return draw_splat(splats, row, np.array(viewmats), np.array(intrinsics))


def contact_sheet(project: Project, matches: list[Match]) -> np.ndarray:
    """Draw the query and then its matches, each from the side over a view from above."""
    columns = []
    for rank, match in enumerate(matches):
        splats = Store(project.store(match.recording, "splats"))
        side, above = side_and_top(splats, match.step - int(splats.steps[0]))
        distance = f"distance {match.distance:.3g}" if rank else "query"
        side = drawing.caption(side, match.recording, f"step {match.step}")
        columns.append((side, drawing.caption(above, match.behavior, distance)))
    starts = range(0, len(columns), _PER_ROW)
    return drawing.sheet([r for k in starts for r in zip(*columns[k : k + _PER_ROW], strict=True)])
