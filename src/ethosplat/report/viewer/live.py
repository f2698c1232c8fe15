"""Any step of a recording, read when the page asks for it."""

from collections.abc import Iterator
from threading import Lock
from typing import Any

import numpy as np

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.viewer.contents import ARCHIVED, ViewerData
from ethosplat.report.viewer.packing import pack_views
from ethosplat.store.arrays import is_finished
from ethosplat.store.files import digest

_RUN = 900  # The rows that one opening of the videos can serve.
_SKIP = 50  # Decoding on is quicker than seeking, up to about so many rows.
_RENDERING = Lock()  # Numba's kernels may not be entered by two threads at once.


def results_version(project: Project, name: str) -> str:
    """Return a digest that changes when a run removes or remakes any of a recording's stores."""
    roots = sorted(project.folder(name).glob("*.zarr/zarr.json"))
    return digest([root.stat().st_mtime_ns for root in roots if is_finished(root.parent)])


class LiveRecording:
    """One version of a recording. Threads may share it."""

    def __init__(self, project: Project, name: str, version: str) -> None:
        self.version = version
        recording = Recording.load(project, name)
        self._footage = CropViews(recording)
        self.contents = ViewerData(self._footage)
        self.steps, self.rows = recording.steps, range(len(self._footage.track.steps))
        self._decoding = Lock()
        self._ahead, self._run = range(0), _RUN
        self._crops: Iterator[list[np.ndarray]] = iter(())

    def views(self, row: int) -> dict[str, Any]:
        """Return a row's camera views. If the videos cannot be read, they show its splats."""
        problem = ARCHIVED
        if not self._footage.recording.archived:
            try:
                return {"views": pack_views(self._decode(row), fine=True)}
            except InputError as error:
                problem = f"These views show the splats, as a video is archived or damaged. {error}"
        with _RENDERING:
            (crops,) = self._footage.rendered(np.array([row]))
        return {"views": pack_views(crops, fine=True), "problem": problem}

    def _decode(self, row: int) -> list[np.ndarray]:
        """Return a row's real crops. Rising rows need no seeking."""
        with self._decoding:
            if row not in self._ahead[:_SKIP]:
                self._ahead = self.rows[row : row + self._run]
                self._crops = self._footage.crops(np.array(self._ahead))
            # After a failure, aim no more crops than one until the videos are read again.
            ahead, self._ahead, self._run = self._ahead, range(0), 1
            for _ in range(ahead.start, row + 1):
                crops = next(self._crops)
            self._ahead, self._run = range(row + 1, ahead.stop), _RUN
        return crops
