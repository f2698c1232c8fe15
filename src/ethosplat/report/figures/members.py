"""The animals of a group in one camera's picture, each outlined in a color of its own."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw

from ethosplat.masks.windows import Window
from ethosplat.render.drawing import TILE
from ethosplat.render.fonts import with_font
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.rig import pinhole
from ethosplat.store.arrays import is_finished

MEMBER_COLORS = ("#ff9a1f", "#d65cff", "#00d2c8", "#c8dc00")
"""By place in `Recording.members`. They show on any coat, and none is a mask's blue or green."""
_STORES = ("masks", "track", "splats")
_BLOCK = 8  # rows that are read at once, since playing asks for one after another
_FINER = 3  # times the mask's resolution, at which its edge no longer looks stepped
_SUBPIXEL_BITS = 4  # of the coordinates that OpenCV draws at
_LEAST_TAGGED = 400  # pixels of a picture's side. In a smaller one, names would hide the animals.
_TAG_HEIGHT = 16  # pixels


class Members:
    """A recording's group, as far as it is finished. A lone animal has none.

    Attributes
    ----------
    footage
        Each finished member's stores, by name. The recording's own are among them.
    partners
        The same without its own.
    """

    def __init__(self, own: CropViews) -> None:
        recording, self._own = own.recording, own
        self.footage = {
            name: own
            if name == recording.name
            else CropViews(recording.model_copy(update={"name": name}))
            for name in recording.members
            if all(is_finished(recording.project.store(name, store)) for store in _STORES)
        }
        self.partners = {name: other for name, other in self.footage.items() if other is not own}
        self._block = lru_cache(maxsize=2 * len(self.footage))(self._read_block)

    def outline_crops(
        self, row: int, crops: Sequence[np.ndarray], zoom: float = 1
    ) -> list[np.ndarray]:
        """Outline all members in a row's `CropViews.crops`. Held-out cameras have no masks."""
        if not self.footage:
            return list(crops)
        (viewmats,), (intrinsics,) = self._own.views(np.array([row]))
        intrinsics[:, :2, :2] *= zoom
        intrinsics[:, :2] /= TILE
        inputs = len(self._own.recording.input_cameras)
        outlined = [
            self.outline(crops[view], row, view, (viewmats[view], intrinsics[view]))
            for view in range(inputs)
        ]
        return [*outlined, *crops[inputs:]]

    def outline(
        self,
        image: np.ndarray,
        row: int,
        view: int,
        crop: tuple[np.ndarray, np.ndarray] | None = None,
        partners_only: bool = False,
    ) -> np.ndarray:
        """Return a square picture of an input camera, with what shows of each member outlined.

        ``crop`` has the picture's (4, 4) viewmat, and (3, 3) intrinsics in shares of its side.
        Without it, or if it is NaN, the picture is the whole frame. The recording's own outline is
        the thickest, and a large picture gets the names too.
        """
        recording, marked, side = self._own.recording, image.copy(), len(image)
        tags = []
        for name in [*self.partners] + [recording.name] * bool(self.footage and not partners_only):
            color = ImageColor.getrgb(MEMBER_COLORS[recording.members.index(name)])
            edges = [side * self._shares(e, view, crop) for e in self._edges(name, row, view)]
            if not (edges := [edge for edge in edges if np.isfinite(edge).all()]):
                continue
            fixed = [((edge - 0.5) * 2**_SUBPIXEL_BITS).round().astype(np.int32) for edge in edges]
            width = 1 + (name == recording.name)
            cv2.polylines(marked, fixed, True, color, width, cv2.LINE_AA, _SUBPIXEL_BITS)
            points = np.concatenate(edges)
            if side >= _LEAST_TAGGED and (inside := ((points > 0) & (points < side)).all(1)).any():
                tags.append((name, color, points[inside]))
        return _tagged(marked, tags) if tags else marked

    def _edges(self, name: str, row: int, view: int) -> list[np.ndarray]:
        """Return each closed edge of a member's mask, as (N, 3) points on the lines of sight."""
        mask, viewmat, intrinsics = (
            block[row % _BLOCK, view] for block in self._block(name, row // _BLOCK)
        )
        animal = (mask == pinhole.ANIMAL).view(np.uint8)
        left, top, width, height = cv2.boundingRect(animal)
        if not (width and np.isfinite(viewmat).all()):
            return []
        padded = np.pad(255 * animal[top : top + height, left : left + width], 1)
        shown = cv2.resize(padded, None, fx=_FINER, fy=_FINER)
        edges, _ = cv2.findContours(
            (shown > 127).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_TC89_L1
        )
        to_world = viewmat[:3, :3].T.astype(float) @ np.linalg.inv(intrinsics)
        origin = self._own.cameras[view].position + to_world @ [left - 1, top - 1, 1]
        return [origin + (edge[:, 0] + 0.5) / _FINER @ to_world[:, :2].T for edge in edges]

    def _shares(
        self, points: np.ndarray, view: int, crop: tuple[np.ndarray, np.ndarray] | None
    ) -> np.ndarray:
        """Map (N, 3) world points to (N, 2) shares of a picture's side."""
        camera = self._own.cameras[view]
        if crop and np.isfinite(crop[0]).all():
            ahead = (points - camera.position) @ crop[0][2, :3] > 0
            shares = pinhole.project(crop[0][None], crop[1][None], points)[0]
            return np.where(ahead[:, None], shares, np.nan)
        size = self._own.recording.videos[self._own.names[view]].size
        return Window.around((0, 0), max(size), size).shares(camera.project(points))

    def _read_block(self, name: str, number: int) -> list[np.ndarray]:
        rows, masks = slice(number * _BLOCK, (number + 1) * _BLOCK), self.footage[name].masks
        return [masks.read(variable, rows) for variable in ("mask", "viewmat", "intrinsics")]


def _tagged(
    image: np.ndarray, tags: Sequence[tuple[str, tuple[int, ...], np.ndarray]]
) -> np.ndarray:
    """Write each name beside its (N, 2) outline: the upper half's above, and the others' below."""
    picture = Image.fromarray(image)
    draw, middle = ImageDraw.Draw(picture), np.mean([points[:, 1].mean() for *_, points in tags])
    for name, color, points in tags:
        text, font = with_font(name)
        width, heights = font.getlength(text) + 6, points[:, 1]
        top = heights.min() - _TAG_HEIGHT - 2 if heights.mean() <= middle else heights.max() + 2
        left = np.clip(points[:, 0].mean() - width / 2, 0, max(picture.width - width, 0))
        top = np.clip(top, 0, picture.height - _TAG_HEIGHT)
        draw.rectangle((left, top, left + width, top + _TAG_HEIGHT - 1), color)
        draw.text((left + 3, top), text, "black", font)
    return np.asarray(picture)
