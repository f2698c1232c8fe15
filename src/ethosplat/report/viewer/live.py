"""Any step of a recording, read when the page asks for it."""

from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.viewer.contents import ARCHIVED
from ethosplat.report.viewer.decoding import ForwardDecoder
from ethosplat.report.viewer.floor import describe_floor
from ethosplat.report.viewer.group import GroupData
from ethosplat.report.viewer.masked import MaskedViews
from ethosplat.report.viewer.packing import pack_views
from ethosplat.store.arrays import is_finished
from ethosplat.store.files import digest

_CLOSE_SIDE = 320  # pixels, at which forepaws can be told from the snout
_CLOSE_ZOOM = 1.35  # It just leaves room for a mouse at full stretch, without its tail.
_RENDERING = Lock()  # Numba's kernels may not be entered by two threads at once.


def results_version(project: Project, names: Iterable[str]) -> str:
    """Return a digest that changes when a run removes or remakes any store but the behaviors'."""
    stores = (store for name in names for store in project.folder(name).glob("*.zarr"))
    return _version(store for store in stores if store.stem != "behavior")


def predictions_version(project: Project, name: str) -> str | None:
    """Return the like for the behavior's store, which may change under an open page."""
    return _version([store]) if is_finished(store := project.store(name, "behavior")) else None


def _version(stores: Iterable[Path]) -> str:
    return digest([(s / "zarr.json").stat().st_mtime_ns for s in sorted(stores) if is_finished(s)])


class LiveRecording:
    """One version of a recording. Threads may share it."""

    def __init__(
        self, project: Project, name: str, version: str, predicted: str | None = None
    ) -> None:
        self.version, self.predicted = version, predicted
        recording = Recording.load(project, name)
        self._footage = CropViews(recording)
        self.contents = GroupData(self._footage)
        self.steps, self.rows = recording.steps, range(len(self._footage.track.steps))
        close_ups = partial(self._footage.crops, side=_CLOSE_SIDE, zoom=_CLOSE_ZOOM)
        self._crops = ForwardDecoder(self.rows, self._footage.crops)
        self._close_ups = ForwardDecoder(self.rows, close_ups)

    @cached_property
    def masked(self) -> MaskedViews:
        """The views in which masks are fixed, and animals are named."""
        return MaskedViews(self._footage, self.contents.members)

    def floor(self) -> dict[str, Any]:
        """Return the floor on which zones are drawn."""
        return describe_floor(self._footage.recording)

    def views(self, row: int, close: bool = False) -> dict[str, Any]:
        """Return a row's camera views. If the videos cannot be read, they show its splats."""
        problem, members = ARCHIVED, self.contents.members
        if not self._footage.recording.archived:
            try:
                crops = (self._close_ups if close else self._crops).at(row)
                crops = members.outline_crops(row, crops, _CLOSE_ZOOM if close else 1)
                return {"views": pack_views(crops, fine=True)}
            except InputError as error:
                problem = f"These views show the splats, as a video is archived or damaged. {error}"
        with _RENDERING:
            (crops,) = self._footage.rendered(np.array([row]))
        return {
            "views": pack_views(members.outline_crops(row, crops), fine=True),
            "problem": problem,
        }
