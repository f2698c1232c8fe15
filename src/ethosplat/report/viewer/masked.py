"""A step's camera views with their masks, and where each view's pixels lie in the real frame."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from ethosplat.errors import InputError
from ethosplat.masks.crops import cut
from ethosplat.masks.preview import PRESENT, stored_mask
from ethosplat.masks.windows import Window, WindowMask, centers
from ethosplat.project.fixes import fixes_of, listed_rows
from ethosplat.project.frames import read_steps
from ethosplat.project.prompts import Fix
from ethosplat.render import drawing
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.members import Members
from ethosplat.report.viewer.decoding import ForwardDecoder
from ethosplat.report.viewer.packing import pack_views
from ethosplat.rig import pinhole
from ethosplat.video.reader import Frame

if TYPE_CHECKING:
    from ethosplat.masks.corrections import Corrector

_SIDE = 512  # pixels, at which an ear can be clicked
_KNOTS = 17  # along a side. Between them, a lens bends by far less than a pixel.
_ToFrame = Callable[[np.ndarray], np.ndarray]
"""Maps (..., 2) shares of a view's side to the real frame's pixels."""


class MaskedViews:
    """The input cameras of one version of a recording. Threads may share it."""

    def __init__(self, footage: CropViews, members: Members) -> None:
        self._footage, self._recording, self._members = footage, footage.recording, members
        self._cameras, self._steps = self._recording.cameras(), footage.track.steps
        self._frames = lru_cache(maxsize=1)(
            ForwardDecoder(range(len(self._steps)), self._decode).at
        )
        self._drawing, self._trying = Lock(), Lock()
        self._tried = lru_cache(maxsize=64)(self._try)

    def views(
        self, row: int, whole: bool, trying: bool = False, naming: bool = False
    ) -> dict[str, Any]:
        """Draw each camera's crop, or its ``whole`` frame. With ``trying``, SAM2 tries the fixes.

        A group's other animals are outlined in their colors, and with ``naming`` this one too.

        Returns
        -------
        answer
            The ``views`` side by side, and for each camera its frame's ``size``, whether it was
            ``filmed``, and the frame's pixels at a square of ``knots`` from corner to corner.
        """
        if self._recording.archived:
            raise InputError("The videos are archived, so there is no frame to click in.")
        fixed = self._fixed(int(self._steps[row])) if trying else {}
        ticks, tiles, cameras = np.linspace(0, 1, _KNOTS), [], []
        with self._drawing:
            for view, frame in enumerate(self._frames(row)):
                name = self._cameras[view].name
                cropped = None if whole else self._crop(row, view, frame, naming)
                tile, to_frame = cropped or self._whole(row, view, frame, naming)
                if name in fixed:
                    mask = fixed[name].at(to_frame(centers(_SIDE) / _SIDE))
                    tile = drawing.outline(tile, mask.view(np.uint8), drawing.VOTING)
                tiles.append(tile)
                knots = to_frame(np.stack(np.meshgrid(ticks, ticks), axis=-1))
                known = np.nan_to_num(knots, nan=-1e6).round(2).tolist()
                size = self._recording.videos[name].size
                cameras.append({"size": size, "filmed": not frame.missing, "knots": known})
        return {"views": pack_views(tiles, fine=True), "cameras": cameras}

    def _decode(self, rows: np.ndarray) -> Iterator[Sequence[Frame]]:
        return read_steps(self._recording, self._steps[rows].tolist(), 1)

    def _crop(
        self, row: int, view: int, frame: Frame, naming: bool
    ) -> tuple[np.ndarray, _ToFrame] | None:
        """Draw the crop that was masked, unless the animal was not found."""
        mask, viewmat, intrinsics = (
            self._footage.masks.read(name, slice(row, row + 1))[0, view]
            for name in ("mask", "viewmat", "intrinsics")
        )
        if not np.isfinite(viewmat).all():
            return None
        camera, to_shares = self._cameras[view], intrinsics / [[len(mask)], [len(mask)], [1]]
        tile = cut(frame, camera, viewmat, to_shares * [[_SIDE], [_SIDE], [1]], _SIDE)[0]
        to_frame = partial(pinhole.source_pixels, camera, viewmat, to_shares)
        tile = self._members.outline(tile, row, view, (viewmat, to_shares), not naming)
        return (tile if naming else drawing.outline(tile, mask, PRESENT)), to_frame

    def _whole(
        self, row: int, view: int, frame: Frame, naming: bool
    ) -> tuple[np.ndarray, _ToFrame]:
        name = self._cameras[view].name
        size = self._recording.videos[name].size
        window = Window.around((0, 0), max(size), size)
        tile = np.zeros((_SIDE, _SIDE, 3), np.uint8) if frame.missing else window.cut(frame, _SIDE)
        tile = self._members.outline(tile, row, view, partners_only=not naming)
        if not naming and (stored := stored_mask(self._recording, name, int(self._steps[row]))):
            tile = drawing.outline(tile, stored.at(window.grid(_SIDE)).view(np.uint8), PRESENT)
        return tile, window.pixels

    def _fixed(self, step: int) -> dict[str, WindowMask]:
        """Return the mask that a run would get for each camera whose fix begins at a step."""
        fixes = fixes_of(self._recording, listed_rows(self._recording))[0]
        own = [fix for fix in fixes if fix.prompt and fix.start == step]
        with self._trying:
            return {str(fix.camera): self._tried(fix.model_dump_json()) for fix in own}

    def _try(self, dumped: str) -> WindowMask:
        fix = Fix.model_validate_json(dumped)
        if self._recording.frames_at([fix.start], [str(fix.camera)])[0, 0] < 0:
            raise InputError(
                f"{fix.camera} had no frame here in the last run, so its fix cannot be tried."
            )
        return next(self._corrector.masks(fix, fix.start + 1))[1]

    @cached_property
    def _corrector(self) -> Corrector:
        from ethosplat.checks.trials import trial_corrector  # PyTorch takes seconds to load.

        return trial_corrector(self._recording)
