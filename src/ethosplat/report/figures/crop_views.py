"""Each camera's crop of a step, with the masks and the heading drawn over it."""

from collections.abc import Iterable, Iterator

import numpy as np

from ethosplat.masks.crops import cut
from ethosplat.project.frames import cheap_steps, read_steps
from ethosplat.project.plan import Recording
from ethosplat.render import drawing
from ethosplat.render.drawing import TILE
from ethosplat.rig import pinhole


class CropViews:
    """A recording's videos, seen through the crops of its masks.

    If its videos are archived, its stored splats are drawn through the same crops instead.

    Attributes
    ----------
    names, cameras
        The input cameras in the stores' order, then the held-out ones.
    """

    def __init__(self, recording: Recording) -> None:
        self.masks, self.track, self.splats = map(recording.open, ("masks", "track", "splats"))
        self.recording = recording
        self.names = recording.all_cameras
        self.cameras = recording.cameras(self.names)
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
                self.cameras[held_out], center, self.extent_mm, TILE
            )
        return viewmats, intrinsics

    def crops(
        self, rows: np.ndarray, side: int = TILE, zoom: float = 1, threads: int = 1
    ) -> Iterator[list[np.ndarray]]:
        """Decode ascending rows in every camera. A step that has no crop shows its whole frames."""
        aimed = self.views(rows)
        aimed[1][..., :2, :2] *= zoom
        aimed[1][..., :2, :] *= side / TILE
        if self.recording.archived:
            yield from self.rendered(rows, aimed, side)
            return
        decoded = read_steps(self.recording, self.track.steps[rows].tolist(), threads, self.names)
        for frames, viewmats, intrinsics in zip(decoded, *aimed, strict=True):
            views = zip(frames, self.cameras, viewmats, intrinsics, strict=True)
            yield [
                cut(frame, camera, viewmat, matrix, side)[0]
                if np.isfinite(viewmat).all()
                else drawing.whole_frame(frame, side)
                for frame, camera, viewmat, matrix in views
            ]

    def rendered(
        self, rows: np.ndarray, views: tuple[np.ndarray, np.ndarray] | None = None, side: int = TILE
    ) -> Iterator[list[np.ndarray]]:
        """Draw the splats in the crops or other `views`, and tag them. Invalid steps are blank."""
        from ethosplat.report.figures.splats import draw_splat  # PyTorch takes seconds to load.

        poses, valid = self.track.read("body_to_world", rows), self.track.read("valid", rows)
        viewmats, intrinsics = views or self.views(rows)
        blank = np.full((side, side, 3), drawing.BACKDROP, np.uint8)
        for k, row in enumerate(rows):
            tiles = np.stack([blank] * viewmats.shape[1])
            if (aimed := np.isfinite(viewmats[k]).all((1, 2)) & valid[k]).any():
                from_body = viewmats[k, aimed] @ poses[k]
                tiles[aimed] = draw_splat(self.splats, row, from_body, intrinsics[k, aimed], blank)
            yield [drawing.caption(tile, right="no video") for tile in tiles]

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
