"""The steps of one recording that teaching looks at, each with a point on each animal."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import torch

from ethosplat.masks.background import LOGARITHM, empty_view
from ethosplat.masks.corrections import Correction, Corrector
from ethosplat.masks.group.seeds import GroupLocator, blob_centroids, locate_several
from ethosplat.masks.prompting import Sighting, changes_in
from ethosplat.masks.subject import clicked_point
from ethosplat.project.config import Config
from ethosplat.project.frames import read_steps, sound_steps
from ethosplat.project.plan import Recording
from ethosplat.sampling import evenly, in_bursts
from ethosplat.track import motion
from ethosplat.video.reader import Frame

_ARENA_STEPS = 15  # whose median is the empty arena
_GROUP_ARENA_STEPS = 31  # from which the thumbnails of a group's empty arena are pieced together
_CLICKED_STEPS = 3  # that steer teaching, from the top of fixes.csv
_CLICK_STRENGTH = 10.0  # of a pixel that a user has clicked, against at most 1 for a blob
_KEPT_PIXELS = 4e8  # of the frames that are kept for keyframes: 600 MB of ordinary video
_NOWHERE = np.full(3, np.nan)


class Sightings:
    """Looks for motion in ``count`` of a recording's training steps.

    About ``wanted`` of them will be asked for.
    """

    def __init__(
        self, recording: Recording, config: Config, count: int, threads: int, wanted: int = 0
    ) -> None:
        self.recording, self._config, self._threads = recording, config, threads
        self._wanted = wanted
        self._cameras, self._seeds = recording.cameras(), dict[int, np.ndarray]()
        self._places = dict[int, list[np.ndarray]]()
        self._apart, self._changed = dict[int, int](), dict[int, int]()
        block = recording.training_steps(config.model.train_share)
        self.steps = in_bursts(sound_steps(recording, block), count)
        if self.steps:
            stacks = motion.thumbnails(read_steps(recording, self.steps, threads), self._cameras)
            seeds = motion.moving_seeds(stacks, self._cameras)
            self._seeds = {self.steps[seed.row]: seed.point for seed in seeds}
            if recording.members:
                # Without seeds, no step is known to be more varied than another.
                rows = [seed.row for seed in seeds] or [*range(len(self.steps))]
                usual = np.searchsorted(self.steps, self._most_varied(_GROUP_ARENA_STEPS))
                # A group covers its favorite places so often that a median holds it.
                lights = (empty_view(stack[usual]) for stack in stacks)
                self._empty = [LOGARITHM[:-1].searchsorted(own).astype(np.uint8) for own in lights]
                locator = GroupLocator(self._cameras, len(recording.members))
                for row in rows:
                    step, changes = self.steps[row], self._changes([s[row] for s in stacks])
                    self._places[step], self._apart[step] = locator.locate(changes)
                    self._changed[step] = sum(map(np.count_nonzero, changes))

    def varied(self, count: int) -> Iterator[Sighting]:
        """Yield the most varied of the steps on which the views agree where something moves.

        If there are none, the steps are evenly spaced and their seeds are NaN.
        """
        return self.read(self._most_varied(count))

    def apart(self) -> list[int]:
        """Rank a group's steps by how many animals move apart on them, and then by variety."""
        return sorted(self._apart, key=lambda step: -self._apart[step])

    def plainest(self) -> Iterator[Sighting]:
        """Yield a group's steps by turns: one with its animals apart, and one where most has moved.

        Large animals that stay in their places show only on the latter.
        """
        moved = sorted(self._changed, key=lambda step: -self._changed[step])
        for step in dict.fromkeys(chain.from_iterable(zip(self.apart(), moved, strict=True))):
            yield from self.read([step])

    def pointed_at(self) -> Iterator[Sighting]:
        """Yield a group's first steps with clicks or boxes, which count as the strongest blobs."""
        recording = self.recording
        marks = [(click.step, click.camera, click.pixel) for click in recording.clicks]
        marks += [(f.start, str(f.camera), f.prompt.pixel) for f in recording.fixes if f.prompt]
        steps = sorted({step for step, *_ in marks})[: _CLICKED_STEPS * bool(self.steps)]
        for step, seen in zip(steps, self.read(steps), strict=True):
            marked = np.full((len(self._cameras), len(marks), 3), np.nan)
            for k, (when, camera, pixel) in enumerate(marks):
                if when == step and camera in recording.input_cameras:
                    marked[recording.input_cameras.index(camera), k] = *pixel, _CLICK_STRENGTH
            images = [own[0] for own in motion.thumbnails([list(seen.frames)], self._cameras)]
            blobs = [*map(blob_centroids, self._changes(images), self._cameras)]
            candidates, count = np.concatenate([marked, blobs], 1), len(recording.members)
            tolerance_mm = motion.TOLERANCE * motion.field_mm(self._cameras)
            places = locate_several(candidates, self._cameras, tolerance_mm, count, views=2)
            yield seen._replace(places=places)

    def clicked(self, device: torch.device) -> Iterator[Sighting]:
        """Yield the steps on which the user has prompted a mask."""
        recording, given = self.recording, dict[int, dict[int, Correction]]()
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
        for step, seen in zip(sorted(given), self.read(sorted(given)), strict=True):
            point = clicked_point(given[step], self._cameras, list(self._seeds.values()))
            # A lone click may give only a patch of the coat, so it tells no more than a place.
            own = {v: c for v, c in given[step].items() if (step, c.camera.name) in outlined}
            yield seen._replace(seed=point, given=own)

    def _changes(self, thumbnails: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [*map(changes_in, thumbnails, self._empty)]

    def _most_varied(self, count: int) -> list[int]:
        return sorted(list(self._seeds)[:count]) or evenly(self.steps, count).tolist()

    @cached_property
    def _kept(self) -> dict[int, list[Frame]]:
        """The frames of the arena and of the likely keyframes, from one pass of the decoder."""
        pixels = sum(np.prod(camera.size or 0) for camera in self._cameras)
        count = min(self._wanted, int(_KEPT_PIXELS // pixels))
        likely = self.apart()[:count] if self.recording.members else self._most_varied(count)
        steps = sorted({*self._most_varied(_ARENA_STEPS), *likely})
        return dict(zip(steps, read_steps(self.recording, steps, self._threads), strict=True))

    def read(self, steps: Sequence[int]) -> Iterator[Sighting]:
        """Yield some ascending steps."""
        if not steps:
            return
        arena = [self._kept[step] for step in self._most_varied(_ARENA_STEPS)]
        others = read_steps(
            self.recording, [s for s in steps if s not in self._kept], self._threads
        )
        for step in steps:
            frames = self._kept.get(step) or next(others)
            label = f"{self.recording.name}, step {step}"
            seed, places = self._seeds.get(step, _NOWHERE), self._places.get(step, ())
            yield Sighting(frames, self._cameras, seed, arena, {}, label, places)
