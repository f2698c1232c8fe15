"""From crops to masks that the views have checked."""

from functools import cached_property

import numpy as np
import torch

from ethosplat.carve.agreement import MIN_VIEWS, Stage, Verdict, judge
from ethosplat.masks.crops import encode
from ethosplat.masks.following import Rows
from ethosplat.masks.prompting import body_shadows
from ethosplat.masks.sam import Sam, Tracker, prompt_from
from ethosplat.masks.student import Student, load_scale
from ethosplat.project.config import Config
from ethosplat.rig.pinhole import UNSEEN
from ethosplat.store import paths

TRACKER_WINDOW = 50  # steps, after which SAM2's video tracker starts afresh


class Masker:
    """Masks one rig's crops by the config's method."""

    def __init__(
        self, rig: str, config: Config, device: torch.device, ask_again: bool = True
    ) -> None:
        path = paths.segmenter(config.model.name, rig)
        self.config, self.device, self.scale = config.masks, device, load_scale(path)
        self._student = None if self.config.method == "import" else Student(path, device)
        self._tracker = Tracker(self.config, device) if self.config.method == "sam2" else None
        distilled = self.config.method == "distilled"
        self._budget = self.config.sam2_budget if ask_again and distilled else 0
        self._previous_step, self._spent_period = -2, -1

    @cached_property
    def _sam(self) -> Sam:
        return Sam(self.config, self.device)

    def masks(self, block: Rows) -> np.ndarray:
        """Mask a block that holds ``step`` and what `Follower` gives, as (B, C, S, S)."""
        if self._student is None:
            return block["mask"]
        animal = self._student.segment(block["crop"])
        if self._tracker is not None:
            for step, crops, guesses in zip(block["step"], block["crop"], animal, strict=True):
                if step % TRACKER_WINDOW == 0 or step != self._previous_step + 1:
                    self._tracker.restart()
                self._previous_step = step
                for view, (crop, guess) in enumerate(zip(crops, guesses, strict=True)):
                    guess[:] = self._tracker.track(view, crop, guess)
        return encode(animal, block["inside"])

    def checked(self, block: Rows) -> tuple[np.ndarray, list[tuple[Stage, Verdict]]]:
        """Return `masks`, and the views' verdict on each step."""
        masks, verdicts = self.masks(block), []
        for row, step in enumerate(block["step"]):
            center, viewmats = block["crop_center"][row], block["viewmat"][row]
            stage = Stage(center, viewmats, block["intrinsics"][row], self.scale.extent_mm)
            verdict = judge(masks[row], stage)
            outvoted = np.flatnonzero(~verdict.used & ((masks[row] != UNSEEN).mean((1, 2)) > 0.5))
            if len(outvoted) and verdict.used.sum() >= MIN_VIEWS and self._may_ask(step):
                view = outvoted[0]
                verdict = self._ask_again(
                    block["crop"][row, view], masks[row], view, stage, verdict
                )
            verdicts.append((stage, verdict))
        return masks, verdicts

    def _may_ask(self, step: int) -> bool:
        """Spend the budget evenly: one question in each of its periods."""
        period = step * self._budget // 1000
        allowed, self._spent_period = self._budget > 0 and period != self._spent_period, period
        return allowed

    def _ask_again(
        self, crop: np.ndarray, masks: np.ndarray, view: int, stage: Stage, verdict: Verdict
    ) -> Verdict:
        """Prompt SAM2 with the others' hull, and put its mask in if the views then accept it."""
        inside = masks[view] != UNSEEN
        shadow = body_shadows(verdict.occupied, stage, len(crop))[view] & inside
        if not shadow.any():
            return verdict
        options, ratings = self._sam.ask(self._sam.look(crop), len(crop), *prompt_from(shadow))
        trial = masks.copy()
        trial[view] = encode(options[ratings.argmax()], inside)
        second = judge(trial, stage)
        if second.used.sum() <= verdict.used.sum():
            return verdict
        masks[view] = trial[view]
        return second
