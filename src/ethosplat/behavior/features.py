"""What a step's behavior is judged by: motion and posture over a window of time.

A step's features are, in order, `MOTION` columns from the track, two that say how fast and how
far the posture moves, and from column `POSTURE` on the posture's mean. The posture is the
embedding or the pose code, except in `baselines`. None depends on where the animal is or which way
it faces.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ethosplat.behavior.windows import window_mean, window_rows, window_variance
from ethosplat.embedding.nuisances import body_size
from ethosplat.project.paths import Project
from ethosplat.store.arrays import Store

MOTION = 15  # five measures, each as a short mean, a long mean and a standard deviation
POSTURE = MOTION + 2
_SLOW_SIZES_S = 0.3  # body sizes a second. Speeds count linearly below it, and by ratio above.
_SLOW_DEGREES_S = 30  # the same for turning

Posture = Callable[[slice], np.ndarray]
"""Reads (rows, columns) values."""

# For each choice of `behavior.features`: its store, and the attribute that names its weights.
_SOURCES = {"embedding": ("embedding", "basis_digest"), "pose_code": ("morphology", "code_digest")}


class Features:
    """A recording's features, computed a block at a time.

    Attributes
    ----------
    steps, time_s, valid
        (steps,) each, from the track.
    posture
        The reader of single steps' postures.
    """

    def __init__(self, track: Store, posture: Posture, window_s: float, turns: bool = True) -> None:
        self._track, self.posture, self.window_s, self._turns = track, posture, window_s, turns
        self.steps, self.time_s, self.valid = track.steps, track.read("time_s"), track.read("valid")
        self._size_mm = body_size(track)

    @property
    def tick_s(self) -> float:
        """The time in which the features bring one new piece of evidence."""
        return self.window_s / 3

    def blocks(self, length: int = 2048) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield consecutive rows with their (rows, columns) features, NaN where unknown."""
        first, stop = window_rows(self.time_s, 2 * self.window_s)
        for start in range(0, len(self.steps), length):
            end = min(start + length, len(self.steps))
            padded = slice(max(first[start] - 1, 0), stop[end - 1])
            values = self._compute(padded)
            yield slice(start, end), values[start - padded.start : end - padded.start]

    def at(self, rows: np.ndarray) -> np.ndarray:
        """Return the features of ascending row numbers."""
        return np.concatenate(
            [
                values[rows[(rows >= block.start) & (rows < block.stop)] - block.start]
                for block, values in self.blocks()
            ]
        )

    def _compute(self, rows: slice) -> np.ndarray:
        time_s, valid, window_s = self.time_s[rows], self.valid[rows], self.window_s

        def known(values: np.ndarray) -> np.ndarray:
            values = values.astype(float)
            values[~valid] = np.nan
            return values

        def read(name: str) -> np.ndarray:
            return known(self._track.read(name, rows))

        # Rates span a fixed time, so that noise weighs the same at any frame rate.
        earlier = np.minimum(window_rows(time_s, window_s / 4)[0], np.arange(len(time_s)) - 1)
        elapsed = time_s - time_s[earlier]
        elapsed[elapsed <= 0] = np.nan

        heading = read("heading_deg") * self._turns
        # The body's axis has no head or tail, so a corrected heading is not a turn.
        turn = np.abs((heading - heading[earlier] + 90) % 180 - 90) / elapsed
        center = read("floor_position")[:, 2] / self._size_mm
        motion = np.column_stack(
            [
                np.arcsinh(read("speed_mm_s") / self._size_mm / _SLOW_SIZES_S),
                np.arcsinh(turn / _SLOW_DEGREES_S),
                np.arcsinh(np.abs(center - center[earlier]) / elapsed / _SLOW_SIZES_S),
                np.arcsinh(read("hull_height_mm") / self._size_mm),
                np.arcsinh(center),
            ]
        )
        posture = known(self.posture(rows))
        change = np.sqrt(_total((posture - posture[earlier]) ** 2)) / elapsed
        return np.column_stack(
            [
                window_mean(motion, time_s, self.tick_s),
                window_mean(motion, time_s, window_s),
                np.sqrt(window_variance(motion, time_s, window_s)),
                np.sqrt(window_mean(change[:, None], time_s, window_s)),
                _total(window_variance(posture, time_s, window_s)) ** 0.25,
                window_mean(posture, time_s, window_s),
            ]
        ).astype(np.float32)


def _total(values: np.ndarray) -> np.ndarray:
    """Sum each row, in which unknown values, such as hidden keypoints', count as its mean."""
    known = np.isfinite(values).mean(axis=1)
    return np.nansum(values, axis=1) / np.where(known > 0, known, np.nan)


def open_features(
    project: Project, recording: str, window_s: float, kind: str = "embedding"
) -> Features:
    """Open the features of a recording whose track and posture, of this ``kind``, are finished."""
    postures = open_postures(project, recording, kind)
    features = Features(Store(project.store(recording, "track")), postures, window_s)
    if kind == "pose_code":  # A step whose Gaussians enclose no body has none.
        features.valid &= np.isfinite(postures(slice(None))[:, 0])
    return features


def open_postures(project: Project, recording: str, kind: str) -> Posture:
    """Open a recording's embedding or pose code."""
    return partial(Store(project.store(recording, _SOURCES[kind][0])).read, kind)


def posture_kind(settings: Mapping[str, Any]) -> str:
    """Return the kind of posture that a behavior model with these settings reads."""
    return settings.get("behavior.features", "embedding")


def posture_digest(project: Project, recording: str, kind: str) -> str | None:
    """Return the digest of the weights that gave a recording its postures."""
    store, attribute = _SOURCES[kind]
    return Store(project.store(recording, store)).attributes.get(attribute)
