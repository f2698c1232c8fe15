"""What the classifier judges a step by: its `Features`, shorter and longer times, and rhythm.

The columns are those of `Features`, then `_TRACK` more from the track, then `_PER_POSTURE` times as
many as the posture has. A constant that is added to the posture changes none of the new ones.
Features with a partner end in `partner_columns` more, which begin with the window's means.
"""

import numpy as np

from ethosplat.behavior.features import POSTURE, SLOW_DEGREES_S, SLOW_SIZES_S, Features
from ethosplat.behavior.partner import PARTNER_MEASURES
from ethosplat.behavior.windows import SLACK_S, window_mean, window_rows, window_variance

# Times in windows, so that they all follow `behavior.window_s`.
_SHORT = 1 / 4
LONG = 10 / 3
_TRAVELS = (1 / 2, 1, 2, 5)  # over which the body's net movement is taken
_MOTION_TRENDS = (5 / 12, 5 / 4, 10 / 3)  # that are compared after and before a step
_POSTURE_TRENDS = (5 / 12, 5 / 4)

_RHYTHMS_HZ = (2, 4, 8)  # an octave each, which cover a rodent's strides and grooming strokes
_CYCLES = 2  # over which a rhythm is picked out
_RHYTHM_S = 1.0  # over which its strength is averaged
_MOST_HZ = 30  # Faster video is thinned to this, or its noise would be weaker in every band.

_MEASURES = 8  # of motion at each step
_TRACK = _MEASURES * (5 + len(_MOTION_TRENDS)) + 4 * len(_TRAVELS)
_PER_POSTURE = 4 + len(_POSTURE_TRENDS) + len(_RHYTHMS_HZ)
_PARTNER = 4 * PARTNER_MEASURES


class Timescales(Features):
    """A recording's features for the classifier."""

    def __init__(self, features: Features) -> None:
        vars(self).update(vars(features))
        self._fps = 1 / np.median(np.diff(self.time_s)) if len(self.time_s) > 1 else 0

    def _span_s(self) -> float:
        return max((2 * LONG + 1) * self.window_s, _RHYTHM_S + 2 * _CYCLES / min(_RHYTHMS_HZ))

    def _compute(self, rows: slice, posture: np.ndarray) -> np.ndarray:
        time_s, window_s = self.time_s[rows], self.window_s
        short_s, long_s = _SHORT * window_s, LONG * window_s
        position = self._read("floor_position", rows) / self.size_mm
        heading = self._read("heading_deg", rows) if self.turns else np.full(len(time_s), np.nan)
        ahead, turned, known = np.exp(1j * np.radians(heading)), heading.copy(), ~np.isnan(heading)
        # The body's axis has no head or tail, so a corrected heading is not a turn.
        turned[known] = np.unwrap(heading[known], period=180)
        path = np.column_stack([position, turned])

        def travel(span_s: float) -> list[np.ndarray]:
            """Return the speed along the floor, forward and upward, and the turn to the left."""
            x, y, up, turn = _rate(path, time_s, span_s, min(4 * span_s, self._span_s())).T
            speeds = np.hypot(x, y), ((x + 1j * y) * ahead.conj()).real, up
            return [*np.arcsinh(np.divide(speeds, SLOW_SIZES_S)), np.arcsinh(turn / SLOW_DEGREES_S)]

        speed, forward, up, turn = travel(short_s)
        heights = np.arcsinh([self._read("hull_height_mm", rows) / self.size_mm, position[:, 2]])
        motion = np.column_stack(
            [speed, forward, speed - abs(forward), abs(up), abs(turn), turn, *heights]
        )
        usual = window_mean(posture, time_s, window_s)
        travels = [travel(scale * window_s) for scale in _TRAVELS]
        return np.column_stack(
            [
                super()._compute(rows, posture),
                *(window_mean(motion, time_s, span_s) for span_s in (short_s, window_s, long_s)),
                *(window_variance(motion, time_s, span_s) ** 0.5 for span_s in (window_s, long_s)),
                *(_trend(motion, time_s, scale * window_s) for scale in _MOTION_TRENDS),
                *(column for *speeds, turn in travels for column in (*speeds, abs(turn))),
                *(window_mean(posture, time_s, span_s) - usual for span_s in (short_s, long_s)),
                *(
                    window_variance(posture, time_s, span_s) ** 0.25
                    for span_s in (window_s, long_s)
                ),
                *(_trend(posture, time_s, scale * window_s) for scale in _POSTURE_TRENDS),
                # A band that the frame rate cannot show is unknown, which is not the same as still.
                *(
                    rhythm(posture, time_s, hertz) ** 0.5
                    if round(self._fps, 2) > 2 * hertz
                    else np.full_like(posture, np.nan)
                    for hertz in _RHYTHMS_HZ
                ),
                *self._of_partner(rows),
            ]
        )

    def _of_partner(self, rows: slice) -> list[np.ndarray]:
        if self.partner is None:
            return []
        values, time_s = self._known(self.partner[rows], rows), self.time_s[rows]
        means = [window_mean(values, time_s, scale * self.window_s) for scale in (1, _SHORT, LONG)]
        return [*means, _trend(values, time_s, _POSTURE_TRENDS[-1] * self.window_s)]


def partner_columns(features: Features) -> int:
    """Return how many of its `Timescales` columns, at their end, describe a partner."""
    return 0 if features.partner is None else _PARTNER


def plain_columns(columns: int) -> int:
    """Return how many of so many `Timescales` columns, but a partner's, are those of `Features`."""
    return POSTURE + (columns - POSTURE - _TRACK) // (1 + _PER_POSTURE)


def posture_columns(columns: int) -> np.ndarray:
    """Tell which of so many such columns each describe one column of the posture."""
    number, plain = np.arange(columns), plain_columns(columns)
    return ((number >= POSTURE) & (number < plain)) | (number >= plain + _TRACK)


def rhythm(values: np.ndarray, time_s: np.ndarray, hertz: float) -> np.ndarray:
    """Return the amplitude with which each of (steps, columns) swings at about this rate.

    It goes by the steps' times, so it holds at any frame rate above twice ``hertz``.
    """
    kept = np.diff(np.floor((time_s + SLACK_S) * _MOST_HZ), prepend=-np.inf) > 0
    values, times, span_s = values[kept], time_s[kept], _CYCLES / hertz
    swing, phase = values - window_mean(values, times, span_s), 2 * np.pi * hertz * times[:, None]
    power = np.hypot(*(window_mean(swing * f(phase), times, span_s) for f in (np.sin, np.cos))) ** 2
    return 2 * np.sqrt(window_mean(power, times, _RHYTHM_S).clip(min=0))[np.cumsum(kept) - 1]


def _rate(values: np.ndarray, time_s: np.ndarray, span_s: float, widest_s: float) -> np.ndarray:
    """Return the change a second over the time around each step, between its known ends.

    Steps that are further apart than that still have a rate, within a window of ``widest_s``.
    """
    rates, known = np.full_like(values, np.nan), np.flatnonzero(np.isfinite(values[:, 0]))
    values, time_s, rows = values[known], time_s[known], np.arange(len(known))
    first, stop = window_rows(time_s, span_s)
    widest = window_rows(time_s, widest_s)
    first = np.minimum(first, np.maximum(rows - 1, widest[0]))
    last = np.maximum(stop, np.minimum(rows + 2, widest[1])) - 1
    elapsed = np.where(last > first, time_s[last] - time_s[first], np.nan)
    rates[known] = (values[last] - values[first]) / elapsed[:, None]
    return rates


def _trend(values: np.ndarray, time_s: np.ndarray, span_s: float) -> np.ndarray:
    """Return the mean over the time after each step, less the mean over as much time before."""
    means, (first, stop) = window_mean(values, time_s, span_s), window_rows(time_s, span_s)
    return means[stop - 1] - means[first]
