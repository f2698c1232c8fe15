"""What a step's behavior is judged by: motion and posture over a window of time.

A step's features are, in order, `MOTION` columns from the track, two that say how fast and how
far the posture moves, and from column `POSTURE` on the posture's mean. The posture is the
embedding or the pose code, except in `baselines`. None depends on where the animal is or which way
it faces.
"""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from ethosplat.behavior.partner import PARTNER_MEASURES, nearest_partner
from ethosplat.behavior.windows import SLACK_S, window_mean, window_rows, window_variance
from ethosplat.embedding.nuisances import body_size
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.store.arrays import Store

MOTION = 15  # five measures, each as a short mean, a long mean and a standard deviation
POSTURE = MOTION + 2
SLOW_SIZES_S = 0.3  # body sizes a second. Speeds count linearly below it, and by ratio above.
SLOW_DEGREES_S = 30  # the same for turning
_BLOCK_STEPS = 2048  # that are computed at once, which bounds the memory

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
    size_mm
        The animal's size, which is the unit of length.
    partner
        (steps, `PARTNER_MEASURES`) for a classifier that knows of partners, and otherwise None.
    """

    partner: np.ndarray | None = None

    def __init__(self, track: Store, posture: Posture, window_s: float, turns: bool = True) -> None:
        self._track, self.posture, self.window_s, self.turns = track, posture, window_s, turns
        self.steps, self.time_s, self.valid = track.steps, track.read("time_s"), track.read("valid")
        self.size_mm = body_size(track)

    @property
    def tick_s(self) -> float:
        """The time in which the features bring one new piece of evidence."""
        return self.window_s / 3

    def blocks(self, length: int = _BLOCK_STEPS) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield consecutive rows with their (rows, columns) features, NaN where unknown."""
        for start in range(0, len(self.steps), length):
            block = slice(start, min(start + length, len(self.steps)))
            yield block, self._block(block)

    def at(self, rows: np.ndarray) -> np.ndarray:
        """Return the features of ascending row numbers."""
        if not len(rows):
            return self._block(slice(0, 1))[:0]
        parts = np.split(rows, np.flatnonzero(np.diff(rows // _BLOCK_STEPS)) + 1)
        return np.concatenate(
            [self._block(slice(own[0], own[-1] + 1))[own - own[0]] for own in parts]
        )

    def _span_s(self) -> float:
        """Return the time around a step that bears on its features."""
        return 2 * self.window_s

    def _block(self, rows: slice) -> np.ndarray:
        reach = self._span_s() / 2 + SLACK_S
        first, stop = np.searchsorted(
            self.time_s, self.time_s[[rows.start, rows.stop - 1]] + [-reach, reach]
        )
        padded = slice(max(first - 1, 0), min(stop + 1, len(self.time_s)))
        values = self._compute(padded, self._known(self.posture(padded), padded))
        return values[rows.start - padded.start : rows.stop - padded.start].astype(np.float32)

    def _known(self, values: np.ndarray, rows: slice) -> np.ndarray:
        values = values.astype(float)
        values[~self.valid[rows]] = np.nan
        return values

    def _read(self, name: str, rows: slice) -> np.ndarray:
        return self._known(self._track.read(name, rows), rows)

    def _compute(self, rows: slice, posture: np.ndarray) -> np.ndarray:
        time_s, window_s, read = self.time_s[rows], self.window_s, partial(self._read, rows=rows)
        # Rates span a fixed time, so that noise weighs the same at any frame rate.
        earlier = np.minimum(window_rows(time_s, window_s / 4)[0], np.arange(len(time_s)) - 1)
        elapsed = time_s - time_s[earlier]
        elapsed[elapsed <= 0] = np.nan

        heading = read("heading_deg") * self.turns
        # The body's axis has no head or tail, so a corrected heading is not a turn.
        turn = np.abs((heading - heading[earlier] + 90) % 180 - 90) / elapsed
        center = read("floor_position")[:, 2] / self.size_mm
        motion = np.column_stack(
            [
                np.arcsinh(read("speed_mm_s") / self.size_mm / SLOW_SIZES_S),
                np.arcsinh(turn / SLOW_DEGREES_S),
                np.arcsinh(np.abs(center - center[earlier]) / elapsed / SLOW_SIZES_S),
                np.arcsinh(read("hull_height_mm") / self.size_mm),
                np.arcsinh(center),
            ]
        )
        change = np.sqrt(row_total((posture - posture[earlier]) ** 2)) / elapsed
        return np.column_stack(
            [
                window_mean(motion, time_s, self.tick_s),
                window_mean(motion, time_s, window_s),
                np.sqrt(window_variance(motion, time_s, window_s)),
                np.sqrt(window_mean(change[:, None], time_s, window_s)),
                row_total(window_variance(posture, time_s, window_s)) ** 0.25,
                window_mean(posture, time_s, window_s),
            ]
        )


def row_total(values: np.ndarray) -> np.ndarray:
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


def with_partner(features: Features, recording: Recording) -> Features:
    """Return a recording's features with its nearest partner. A lone animal has none near."""
    features = copy(features)
    if recording.members:
        features.partner = nearest_partner(recording.open("social"))
    else:
        features.partner = np.broadcast_to(0.0, (len(features.steps), PARTNER_MEASURES))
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
