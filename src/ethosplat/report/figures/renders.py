"""Pictures of the splats: through the real cameras, and from one that circles the animal."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from ethosplat.render import drawing
from ethosplat.render.drawing import BACKDROP, BLANK
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.splats import draw_splat
from ethosplat.rig import pinhole

_ORBIT_SIZE = 384  # pixels
_ORBIT_ELEVATION = 25  # degrees, which shows both the back and the legs
_ORBIT_DISTANCE = 3.0  # crop extents
_FLOOR_LINE = (170, 178, 190)  # a little darker than the backdrop


class Renders:
    """A recording's splats, placed in the world by its track. Rows must be valid steps.

    Any ``partners`` are drawn into the same scene, on the steps at which they are valid.
    """

    def __init__(
        self, footage: CropViews, device: torch.device, partners: Sequence[CropViews] = ()
    ) -> None:
        self._footage, self._track, self._device = footage, footage.track, device
        self._partners = partners

    def beside(self, row: int, crops: list[np.ndarray]) -> list[list[np.ndarray]]:
        """Return a row of every camera's real crop, and below it a row of renders.

        Without videos the crops are renders themselves, so they stand alone.
        """
        footage = self._footage
        names = [
            f"{name} (held out)" if name in footage.recording.holdout else name
            for name in footage.names
        ]
        real = [
            drawing.caption(crop, name, "" if view else footage.step_label(row))
            for view, (crop, name) in enumerate(zip(crops, names, strict=True))
        ]
        if footage.recording.archived:
            return [real]
        (viewmats,), (intrinsics,) = footage.views(np.array([row]))
        renders = self.draw(row, viewmats, intrinsics, BLANK)
        return [real, [drawing.caption(image, "splats") for image in renders]]

    def orbit(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Circle the animal once, with a frame per row."""
        for row, azimuth in zip(rows, np.linspace(0, 360, len(rows), endpoint=False), strict=True):
            image = self.from_around(row, azimuth, _ORBIT_SIZE)
            yield drawing.caption(image, bottom=self._footage.step_label(row))

    def from_around(self, row: int, azimuth: float, size: int) -> np.ndarray:
        """Show a row from an azimuth in degrees, over a grid that is fixed to the floor."""
        world_to_floor = np.array(self._track.attributes["world_to_floor"])
        shown = self._footage, *self._valid_partners(row)
        places = np.concatenate(
            [own.track.read("floor_position", slice(row, row + 1)) for own in shown]
        )
        center = places.mean(0)
        extent_mm = self._footage.extent_mm + 2 * float(
            np.linalg.norm(places - center, axis=1).max()
        )
        focal, distance = _ORBIT_DISTANCE * size, _ORBIT_DISTANCE * extent_mm
        intrinsics = np.array([[[focal, 0, size / 2], [0, focal, size / 2], [0, 0, 1]]])
        viewmats = pinhole.look_at(center, azimuth, _ORBIT_ELEVATION, distance)[None]
        floor = np.full((size, size, 3), BACKDROP, np.uint8)
        for ends in _floor_grid(center, self._footage.extent_mm / 8):
            drawing.line(floor, pinhole.project(viewmats, intrinsics, ends)[0], _FLOOR_LINE)
        return self.draw(row, viewmats @ world_to_floor, intrinsics, floor)[0]

    def draw(
        self, row: int, viewmats: np.ndarray, intrinsics: np.ndarray, backdrop: np.ndarray
    ) -> np.ndarray:
        """Render a row over an image, into (C, 4, 4) views of the world."""
        rows = slice(row, row + 1)
        (pose,) = self._track.read("body_to_world", rows)
        beside = [
            (partner.splats, np.linalg.solve(pose, partner.track.read("body_to_world", rows)[0]))
            for partner in self._valid_partners(row)
        ]
        splats = self._footage.splats
        return draw_splat(splats, row, viewmats @ pose, intrinsics, backdrop, self._device, beside)

    def _valid_partners(self, row: int) -> list[CropViews]:
        return [own for own in self._partners if own.track.read("valid", slice(row, row + 1))[0]]


def _floor_grid(center: np.ndarray, spacing: float) -> np.ndarray:
    """Return the (lines, 2, 3) ends of the floor's grid lines around a point."""
    ticks = np.arange(-16, 17) * spacing
    along_y = np.stack(np.broadcast_arrays(ticks[:, None], ticks[[0, -1]], 0), axis=-1)
    nearest = np.append(np.round(center[:2] / spacing) * spacing, 0)
    return np.concatenate([along_y, along_y[..., [1, 0, 2]]]) + nearest
