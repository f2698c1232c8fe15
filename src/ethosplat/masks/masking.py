"""From a recording's video to masks that the views have checked."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import torch

from ethosplat.carve.agreement import MIN_VIEWS, Verdict, judge
from ethosplat.masks.corrections import Correction, correct
from ethosplat.masks.crops import encode
from ethosplat.masks.eyes import Eyes
from ethosplat.masks.following import Follower, Shot
from ethosplat.masks.lookout import Lookout
from ethosplat.masks.prompting import body_shadows
from ethosplat.masks.sam import Sam, Tracker, prompt_from
from ethosplat.project.config import Config
from ethosplat.project.plan import Recording
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.sampling import MAX_STRIDE, TRACKER_WINDOW

_MAX_VOLUME = 2.5  # times the taught animal's. A larger hull holds a hand, and prompts nothing.


class Masker:
    """Masks one recording by the config's method. No step depends on where a job begins."""

    def __init__(
        self, recording: Recording, config: Config, device: torch.device, threads: int = 1
    ) -> None:
        self.eyes = Eyes(recording, config, device)
        self._config, self._device, self._threads = config.masks, device, threads
        self.scale, self.lookout = self.eyes.scale, Lookout(self.eyes, threads)

    @cached_property
    def _sam(self) -> Sam:
        return Sam(self._config, self._device)

    def consecutive(self, steps: range) -> Iterator[tuple[Shot, Verdict]]:
        """Yield each step's crops and final masks, with the views' verdict on them."""
        recording, tracking = self.eyes.recording, self._config.method == "sam2"
        first = max(steps.start - steps.start % TRACKER_WINDOW * tracking, recording.start)
        near = range(first - MAX_STRIDE, steps.stop + MAX_STRIDE)
        corrections = correct(recording, near, self._config, self.scale, self._device)
        follower = Follower(self.eyes, self.lookout, self._threads, corrections)
        shots = follower.follow(range(first, steps.stop))
        for shot in self._tracked(shots) if tracking else shots:
            if shot.step in steps:
                yield shot, self._checked(shot, corrections.get(shot.step, {}))

    def scattered(self, steps: Sequence[int]) -> Iterator[tuple[Shot, Verdict]]:
        """Mask ascending steps quickly, with no help from SAM2."""
        for shot in Follower(self.eyes, self.lookout, self._threads).visit(steps):
            yield shot, judge(shot.masks, shot.stage)

    def _tracked(self, shots: Iterator[Shot]) -> Iterator[Shot]:
        tracker = Tracker(self._config, self._device)
        for shot in shots:
            if shot.step % TRACKER_WINDOW == 0:
                tracker.restart()
            for view, (crop, mask) in enumerate(zip(shot.crops, shot.masks, strict=True)):
                if (inside := mask != UNSEEN).any():
                    mask[:] = encode(tracker.track(view, crop, mask == ANIMAL), inside)
            yield shot

    def _checked(self, shot: Shot, corrections: Mapping[int, Correction]) -> Verdict:
        stage, masks = shot.stage, shot.masks
        for view, correction in corrections.items():
            if (inside := masks[view] != UNSEEN).any():
                animal = correction.in_view(
                    stage.viewmats[view], stage.intrinsics[view], len(inside)
                )
                masks[view] = encode(animal, inside)
        verdict = judge(masks, stage)
        # The budget falls on evenly spaced steps.
        budget = self._config.sam2_budget if self._config.method == "distilled" else 0
        if shot.step * budget % 1000 >= budget or verdict.used.sum() < MIN_VIEWS:
            return verdict
        volume = np.count_nonzero(verdict.occupied) * stage.voxel_mm**3
        outvoted = np.flatnonzero(~verdict.used & ((masks != UNSEEN).mean((1, 2)) > 0.5))
        outvoted = np.setdiff1d(outvoted, list(corrections)).astype(int)
        if len(outvoted) and volume < _MAX_VOLUME * self.scale.volume_mm3:
            return self._ask_again(shot, outvoted[0], verdict)
        return verdict

    def _ask_again(self, shot: Shot, view: int, verdict: Verdict) -> Verdict:
        """Prompt SAM2 with the others' hull, and put its mask in if the views then accept it."""
        crop, inside = shot.crops[view], shot.masks[view] != UNSEEN
        shadow = body_shadows(verdict.occupied, shot.stage, len(crop))[view] & inside
        if not shadow.any():
            return verdict
        options, ratings = self._sam.ask(self._sam.look(crop), len(crop), *prompt_from(shadow))
        trial = shot.masks.copy()
        trial[view] = encode(options[ratings.argmax()], inside)
        second = judge(trial, shot.stage)
        if second.used.sum() <= verdict.used.sum():
            return verdict
        shot.masks[view] = trial[view]
        return second
