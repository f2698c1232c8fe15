"""Each camera's crop of a step, with the masks and the heading drawn over it."""

from collections.abc import Iterable, Iterator

import numpy as np

from ethosplat.masks.crops import cut
from ethosplat.project.frames import cheap_steps, read_steps
from ethosplat.project.plan import Recording
from ethosplat.render import drawing
from ethosplat.render.drawing import BLANK, TILE
from ethosplat.rig import pinhole


class CropViews:
    """A recording's videos, seen through the crops of its masks.

    If its videos are archived, its stored splats are drawn through the same crops instead.

    Attributes
    ----------
    names
        The input cameras in the stores' order, then the held-out ones.
    """

    def __init__(self, recording: Recording) -> None:
        self.masks, self.track, self.splats = map(recording.open, ("masks", "track", "splats"))
        self.recording = recording
        self.names = recording.all_cameras
        self._cameras = recording.cameras(self.names)
        self._inputs = len(recording.input_cameras)
        self.extent_mm = float(self.masks.attributes["extent_mm"])
        self._time_s, self._reason = self.track.read("time_s"), self.track.read("reason")

    def sample(self, count: int) -> np.ndarray:
        """Pick a row that is quick to decode from each of ``count`` equal stretches."""
        return np.array(cheap_steps(self.recording, count)) - self.recording.start

    def views(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return every camera's (rows, C, 4, 4) viewmats and (rows, C, 3, 3) tile intrinsics."""
        viewmats = np.full((len(rows), len(self.names), 4, 4), np.nan)
        intrinsics = np.full((len(rows), len(self.names), 3, 3), np.nan)
        own, held_out = slice(self._inputs), slice(self._inputs, None)
        viewmats[:, own] = self.masks.read("viewmat", rows)
        intrinsics[:, own] = self.masks.read("intrinsics", rows)
        intrinsics[:, own, :2] *= TILE / self.masks.read("mask", rows[:1]).shape[-1]
        for index, center in enumerate(self.masks.read("crop_center", rows)):
            viewmats[index, held_out], intrinsics[index, held_out] = pinhole.aim(
                self._cameras[held_out], center, self.extent_mm, TILE
            )
        return viewmats, intrinsics

    def crops(self, rows: np.ndarray) -> Iterator[list[np.ndarray]]:
        """Decode ascending rows in every camera. A step that has no crop shows its whole frames."""
        if self.recording.archived:
            yield from self.rendered(rows)
            return
        decoded = read_steps(self.recording, self.track.steps[rows].tolist(), 1, self.names)
        for frames, viewmats, intrinsics in zip(decoded, *self.views(rows), strict=True):
            views = zip(frames, self._cameras, viewmats, intrinsics, strict=True)
            yield [
                cut(frame, camera, viewmat, matrix, TILE)[0]
                if np.isfinite(viewmat).all()
                else drawing.whole_frame(frame, TILE)
                for frame, camera, viewmat, matrix in views
            ]

    def rendered(self, rows: np.ndarray, view: slice = slice(None)) -> Iterator[list[np.ndarray]]:
        """Draw the splats in some cameras' crops, tagged as such. An invalid step stays blank."""
        from ethosplat.report.figures.splats import draw_splat  # PyTorch takes seconds to load.

        poses, valid = self.track.read("body_to_world", rows), self.track.read("valid", rows)
        viewmats, intrinsics = (values[:, view] for values in self.views(rows))
        for k, row in enumerate(rows):
            tiles = np.stack([BLANK] * viewmats.shape[1])
            if (aimed := np.isfinite(viewmats[k]).all((1, 2)) & valid[k]).any():
                from_body = viewmats[k, aimed] @ poses[k]
                tiles[aimed] = draw_splat(self.splats, row, from_body, intrinsics[k, aimed])
            yield [drawing.caption(tile, right="no video") for tile in tiles]

    def side_view(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Decode ascending valid rows in the input camera that best sees the animal's profile."""
        viewmats, intrinsics = self.views(rows)
        middle = len(rows) // 2
        masks = self.masks.read("mask", rows[[middle]])[0]
        up = np.array(self.track.attributes["world_to_floor"])[2, :3]
        level = 1 - (viewmats[middle, : self._inputs, 2, :3] @ up) ** 2
        shown = (masks == pinhole.ANIMAL).mean(axis=(1, 2)) * (masks <= pinhole.ANIMAL).mean((1, 2))
        view = np.argmax(shown * level * self.masks.read("view_used", rows).mean(axis=0) ** 2)
        if self.recording.archived:
            yield from (tile for (tile,) in self.rendered(rows, slice(view, view + 1)))
            return
        decoded = read_steps(self.recording, self.track.steps[rows].tolist(), 1, [self.names[view]])
        for k, (frame,) in enumerate(decoded):
            yield cut(frame, self._cameras[view], viewmats[k, view], intrinsics[k, view], TILE)[0]

    def step_label(self, row: int) -> str:
        """Name a row by its step and time."""
        return f"step {self.track.steps[row]}, {self._time_s[row]:.1f} s"

    def overlays(
        self, rows: np.ndarray, crops: Iterable[list[np.ndarray]]
    ) -> Iterator[list[np.ndarray]]:
        """Draw each row's masks, heading and faults on its input cameras' crops."""
        masks, used = self.masks.read("mask", rows), self.masks.read("view_used", rows)
        poses = self.track.read("body_to_world", rows)
        viewmats, intrinsics = self.views(rows)
        for index, (row, images) in enumerate(zip(rows, crops, strict=True)):
            reason = self.track.attributes["reasons"][self._reason[row]]
            center, forward = poses[index, :3, 3], poses[index, :3, 0]
            arrow = np.stack([center, center + 0.3 * self.extent_mm * forward])
            arrows = pinhole.project(viewmats[index], intrinsics[index], arrow)
            tiles = []
            for view, votes in enumerate(used[index]):
                color = drawing.VOTING if votes else drawing.ABSTAINING
                tile = drawing.outline(images[view], masks[index, view], color)
                if not reason:
                    drawing.line(tile, arrows[view], drawing.HEADING, arrow=True)
                warning = reason or ("" if votes else "abstains")
                label = "" if view else self.step_label(row)
                tiles.append(drawing.caption(tile, self.names[view], label, warning))
            yield tiles
