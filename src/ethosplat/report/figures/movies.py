"""The frames of ``ethosplat render``'s movies: splats beside the video, or on a turntable."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from ethosplat.errors import InputError
from ethosplat.masks.crops import cut
from ethosplat.project.frames import read_steps
from ethosplat.project.plan import Recording
from ethosplat.render import drawing
from ethosplat.render.drawing import BACKDROP, TILE
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.members import Members
from ethosplat.report.figures.renders import Renders
from ethosplat.video.stills import is_series

TURN_S = 8.0  # for one turn of the turntable, which is slow enough to follow a pose
_COLUMNS = 6  # cameras side by side, after which a movie gains two more rows


class Movies:
    """A finished recording's steps as square tiles of ``size`` pixels. Invalid ones say why.

    With ``together``, the other animals of its group are drawn too.
    """

    def __init__(self, recording: Recording, size: int, together: bool = False) -> None:
        self._recording, self._size = recording, size
        self._views = CropViews(recording)
        partners = Members(self._views).partners.values() if together else ()
        self._renders = Renders(self._views, torch.device("cpu"), [*partners])
        track = self._views.track
        self._reasons = np.array(track.attributes["reasons"])[track.read("reason")]
        self._blank = np.full((size, size, 3), BACKDROP, np.uint8)
        self.steps = range(track.steps[0], track.steps[-1] + 1)

    def turntable(self, steps: Sequence[int], fps: float) -> Iterator[np.ndarray]:
        """Circle the animal at an even pace, with a frame for each of ``steps``."""
        for number, step in enumerate(steps):
            row, azimuth = self.steps.index(step), 360 * number / (TURN_S * fps)
            valid = not self._reasons[row]
            image = self._renders.from_around(row, azimuth, self._size) if valid else self._blank
            yield drawing.caption(image, "", self._views.step_label(row), self._warning(row))

    def beside_video(self, steps: range, names: Sequence[str]) -> Iterator[np.ndarray]:
        """Show one camera's crop beside its render, or several cameras' above theirs."""
        recording, size = self._recording, self._size
        self._require_videos(names)
        cameras, chosen = recording.cameras(list(names)), list(map(self._views.names.index, names))
        for step, frames in zip(steps, read_steps(recording, steps, 1, names), strict=True):
            row, pairs = self.steps.index(step), []
            viewmats, intrinsics = (own[0, chosen] for own in self._views.views(np.array([row])))
            intrinsics[:, :2] *= size / TILE
            if self._reasons[row]:
                renders = np.stack([self._blank] * len(names))
            else:
                renders = self._renders.draw(row, viewmats, intrinsics, self._blank)
            for view, (name, frame) in enumerate(zip(names, frames, strict=True)):
                if np.isfinite(viewmats[view]).all():
                    real = cut(frame, cameras[view], viewmats[view], intrinsics[view], size)[0]
                else:
                    real = drawing.whole_frame(frame, size)
                title = name + " (held out)" * (name in recording.holdout)
                label = "" if view else self._views.step_label(row)
                real = drawing.caption(real, title, label, "no frame" * frame.missing)
                pairs.append(
                    (real, drawing.caption(renders[view], "splats", "", self._warning(row)))
                )
            starts = range(0, len(pairs), _COLUMNS)
            rows = [r for k in starts for r in zip(*pairs[k : k + _COLUMNS], strict=True)]
            yield drawing.sheet(pairs if len(pairs) == 1 else rows)

    def _warning(self, row: int) -> str:
        return f"invalid: {self._reasons[row]}" if self._reasons[row] else ""

    def _require_videos(self, names: Sequence[str]) -> None:
        recording = self._recording
        files = [recording.project / file for n in names for file in recording.videos[n].files]
        for file in files:
            if not (file.parent if is_series(file) else file).exists():
                raise InputError(
                    f"{file} is missing. Restore it, or use --turntable, which needs no video."
                )
