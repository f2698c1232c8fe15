"""Masks from a user's prompt, which SAM2 carries through a stretch of one camera's video."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ethosplat.carve.scale import USUAL_AREA
from ethosplat.masks.clicks import MARGIN, MASK_SIZE, mask_prompt
from ethosplat.masks.sam import Sam2Predictor, Sam2Tracker
from ethosplat.masks.segmenter import Segmenter
from ethosplat.masks.windows import Window, WindowMask, centers
from ethosplat.progress import Progress
from ethosplat.project.config import MasksConfig
from ethosplat.project.frames import read_steps
from ethosplat.project.plan import Recording
from ethosplat.project.prompts import Fix
from ethosplat.rig import pinhole
from ethosplat.rig.camera import Camera
from ethosplat.rig.epipolar import meeting_point
from ethosplat.sampling import TRACKER_WINDOW
from ethosplat.store.weights import load_info
from ethosplat.video.reader import Frame


class Correction(NamedTuple):
    """A mask in a camera's real frame."""

    camera: Camera
    found: WindowMask

    @property
    def pixel(self) -> np.ndarray:
        """Its centroid, which is NaN if it is empty."""
        return self.found.pixels.mean(0) if self.found.mask.any() else np.full(2, np.nan)

    def in_view(self, viewmat: np.ndarray, intrinsics: np.ndarray, size: int) -> np.ndarray:
        """Turn the mask into a crop of its camera."""
        return self.found.at(pinhole.source_pixels(self.camera, viewmat, intrinsics, centers(size)))


Corrections = dict[int, dict[int, Correction]]


def correct(segmenter: Segmenter, steps: range) -> Corrections:
    """Return the corrections among ``steps``, by step and view. Later fixes of the file win."""
    found: Corrections = {}
    for step, view, correction in all_corrections(segmenter, steps):
        found.setdefault(step, {})[view] = correction
    return found


def all_corrections(segmenter: Segmenter, steps: range) -> Iterator[tuple[int, int, Correction]]:
    """Yield the step, view and mask of all that the fixes among ``steps`` give, fix by fix."""
    recording = segmenter.recording
    corrector = Corrector(recording, segmenter.config, segmenter.device, segmenter.file)
    for fix in recording.fixes:
        if fix.prompt and fix.start < steps.stop and fix.stop > steps.start:
            view = recording.input_cameras.index(str(fix.camera))
            (camera,), stop = recording.cameras([str(fix.camera)]), min(fix.stop, steps.stop)
            progress = Progress(f"Correcting {camera.name} of {recording.name}", stop - fix.start)
            # Tracking always begins at the prompt, so that it does not depend on the chunk.
            for step, mask in corrector.masks(fix, stop):
                yield step, view, Correction(camera, mask)
                progress.advance()


class Corrector:
    """Masks the stretches of a recording's fixes. Its rig's ``segmenter`` file need not exist."""

    def __init__(
        self, recording: Recording, config: MasksConfig, device: torch.device, segmenter: Path
    ) -> None:
        self._recording, self._segmenter = recording, segmenter
        self._settings = recording.project, config, device

    def masks(self, fix: Fix, stop: int) -> Iterator[tuple[int, WindowMask]]:
        """Yield each step that has a frame, from the fix's start up to ``stop``, and its mask."""
        assert fix.prompt and fix.camera
        steps = range(fix.start, stop)
        decoded = zip(steps, read_steps(self._recording, steps, 1, [fix.camera]), strict=True)
        frames = ((step, frame) for step, (frame,) in decoded if not frame.missing)
        step, frame = next(frames)
        first = mask_prompt(self._sam, frame, fix.prompt, self._usual_area(fix.camera))
        yield step, first
        seen = frame, first  # The last frame that showed the animal.
        for count, (step, frame) in enumerate(frames):
            if not first.mask.any():
                yield step, first
                continue
            if count % TRACKER_WINDOW == 0:
                self._tracker.restart()
                self._tracker.begin(0, self._image(seen[0], seen[1].window), seen[1].mask)
            pixels = seen[1].pixels
            low, high = pixels.min(0), pixels.max(0)
            side = max(MARGIN * max(high - low), first.window.side)
            window = Window.around((low + high) / 2, side, frame.size)
            mask = self._tracker.follow(0, self._image(frame, window), MASK_SIZE)
            found = WindowMask(window, mask & window.inside(frame.size, MASK_SIZE))
            seen = (frame, found) if found.mask.any() else seen
            yield step, found

    def _image(self, frame: Frame, window: Window) -> np.ndarray:
        return window.cut(frame, self._tracker.size)

    def _usual_area(self, name: str) -> float | None:
        """Return how many of a camera's pixels the animal covers, if teaching has measured it."""
        recording = self._recording
        calibrated = recording.project.rig_file(recording.rig, "cameras.json")
        if not (self._segmenter.exists() and calibrated.exists()):
            return None
        volume_mm3 = load_info(self._segmenter)["scale"]["volume_mm3"]
        (camera,) = recording.cameras([name])
        distance = np.linalg.norm(meeting_point(recording.cameras()) - camera.position)
        return float(USUAL_AREA * volume_mm3 ** (2 / 3) * (camera.matrix[0, 0] / distance) ** 2)

    @cached_property
    def _sam(self) -> Sam2Predictor:
        return Sam2Predictor(*self._settings)

    @cached_property
    def _tracker(self) -> Sam2Tracker:
        return Sam2Tracker(*self._settings)
