"""The steps of one recording that teaching looks at, each with a point on the animal."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from ethosplat.masks.corrections import Correction, Corrector
from ethosplat.masks.prompting import Sighting
from ethosplat.masks.subject import clicked_point
from ethosplat.project.config import Config
from ethosplat.project.frames import read_steps, sound_steps
from ethosplat.project.plan import Recording
from ethosplat.sampling import evenly, in_bursts
from ethosplat.track import motion

_ARENA_STEPS = 15  # whose median is the empty arena
_CLICKED_STEPS = 3  # that steer teaching, from the top of fixes.csv
_NOWHERE = np.full(3, np.nan)


class Sightings:
    """Looks for motion in ``count`` of a recording's training steps."""

    def __init__(self, recording: Recording, config: Config, count: int, threads: int) -> None:
        self._recording, self._config, self._threads = recording, config, threads
        self._cameras, self._seeds = recording.cameras(), dict[int, np.ndarray]()
        block = recording.training_steps(config.model.train_share)
        self._steps = in_bursts(sound_steps(recording, block), count)
        if self._steps:
            stacks = motion.thumbnails(read_steps(recording, self._steps, threads), self._cameras)
            seeds = motion.moving_seeds(stacks, self._cameras)
            self._seeds = {self._steps[seed.row]: seed.point for seed in seeds}

    def varied(self, count: int) -> Iterator[Sighting]:
        """Yield the most varied of the steps on which the views agree where something moves.

        If there are none, the steps are evenly spaced and their seeds are NaN.
        """
        return self._read(self._most_varied(count))

    def clicked(self, device: torch.device) -> Iterator[Sighting]:
        """Yield the steps on which the user has prompted a mask."""
        recording, given = self._recording, dict[int, dict[int, Correction]]()
        file = recording.project.segmenter(self._config.model.name, recording.rig)
        corrector = Corrector(recording, self._config.masks, device, file)
        outlined = {
            (f.start, f.camera) for f in recording.fixes if f.prompt and not f.prompt.is_lone_click
        }
        for fix in recording.fixes:
            if fix.prompt and (fix.start in given or len(given) < _CLICKED_STEPS):
                view = recording.input_cameras.index(str(fix.camera))
                if (found := next(corrector.masks(fix, fix.start + 1))[1]).mask.any():
                    given.setdefault(fix.start, {})[view] = Correction(self._cameras[view], found)
        for step, seen in zip(sorted(given), self._read(sorted(given)), strict=True):
            point = clicked_point(given[step], self._cameras, list(self._seeds.values()))
            # A lone click may give only a patch of the coat, so it tells no more than a place.
            own = {v: c for v, c in given[step].items() if (step, c.camera.name) in outlined}
            yield seen._replace(seed=point, given=own)

    def _most_varied(self, count: int) -> list[int]:
        return sorted(list(self._seeds)[:count]) or evenly(self._steps, count).tolist()

    def _read(self, steps: Sequence[int]) -> Iterator[Sighting]:
        if not steps:
            return
        arena = list(read_steps(self._recording, self._most_varied(_ARENA_STEPS), self._threads))
        for step, frames in zip(
            steps, read_steps(self._recording, steps, self._threads), strict=True
        ):
            label = f"{self._recording.name}, step {step}"
            yield Sighting(frames, self._cameras, self._seeds.get(step, _NOWHERE), arena, {}, label)
