"""Spectra of the body's fast motion, and their power above the noise.

They must be of positions that nothing has smoothed, which rules out the track and the keypoints.
"""

from typing import NamedTuple

import numpy as np
from scipy.signal import periodogram

from ethosplat.kinematics.strides import DROPPED, WALKING

BANDS_HZ = ((4, 8), (8, 12), (12, 15), (15, 25))
WINDOW_S = 1.0  # which resolves 1 Hz, and fits into a bout

_PARTS = 4  # of a window, from each of which the next begins
_RATE_SLACK = 0.02  # by which a rate may fall short, so that 29.97 frames a second count as 30
_STRETCH = 0.05  # by which a window may be longer or shorter than usual
_DISTURBED = 10  # times the median window's noise, which shows a mask that jumped


class Spectra(NamedTuple):
    """A recording's windows in which the animal stays in place.

    Attributes
    ----------
    rows
        (windows,) the middle step of each.
    hz
        (F,) frequencies from 0 to ``nyquist_hz``, which is half the frame rate.
    density
        (windows, F) the power in mm²/Hz, summed over the three axes.
    """

    rows: np.ndarray
    hz: np.ndarray
    density: np.ndarray
    nyquist_hz: float

    @property
    def bands(self) -> list[tuple[int, int]]:
        """Those of `BANDS_HZ` that the frame rate can show."""
        return bands_at(self.nyquist_hz)

    def noise(self, density: np.ndarray) -> np.ndarray:
        """Return the level of white noise in (..., F) densities. A peak leaves it as it is."""
        return np.median(density[..., self.hz >= BANDS_HZ[0][0]], axis=-1)

    def power(self, chosen: np.ndarray) -> np.ndarray:
        """Return the (chosen windows, bands) mm² above those windows' noise, for all `BANDS_HZ`.

        Without a tremor it scatters around zero. Bands that are not among `bands` are NaN.
        """
        density, half = self.density[chosen], self.hz[1] / 2
        low, high = np.transpose(BANDS_HZ)
        tops = np.minimum(self.hz + half, self.nyquist_hz)[:, None]
        widths = np.minimum(tops, high) - np.maximum(self.hz[:, None] - half, low)
        power = (density - self.noise(density.mean(axis=0))) @ widths.clip(min=0)
        return np.where([band in self.bands for band in BANDS_HZ], power, np.nan)


def bands_at(nyquist_hz: float) -> list[tuple[int, int]]:
    """Return those of `BANDS_HZ` under half a frame rate, if there is room beside for the noise."""
    top_hz = nyquist_hz * (1 + _RATE_SLACK)
    return [band for band in BANDS_HZ if top_hz >= max(band[1], BANDS_HZ[1][1])]


def find_spectra(time_s: np.ndarray, position: np.ndarray, size_mm: float) -> Spectra:
    """Take spectra of (steps, 3) positions in mm, which are NaN on invalid steps.

    Windows with a gap or a dropped frame are left out. So are those in which the body reaches
    walking speed in any direction, since footfalls and their harmonics lie in the same bands.
    """
    step_s = float(np.median(np.diff(time_s))) if len(time_s) > 1 else WINDOW_S
    length = round(WINDOW_S / step_s)
    none = Spectra(np.zeros(0, int), np.zeros(0), np.zeros((0, 0)), 0.5 / step_s)
    if not none.bands or len(time_s) < length:
        return none
    part = length // _PARTS
    rows = np.arange(0, len(time_s) - length + 1, part)[:, None] + np.arange(length)
    intervals = np.diff(time_s[rows], axis=1)
    # Timestamps that are rounded to milliseconds have another median than their mean.
    even = intervals.max(axis=1) < DROPPED * step_s
    step_s = float(np.median(intervals[even].mean(axis=1))) if even.any() else step_s
    even &= np.abs(intervals.mean(axis=1) / step_s - 1) < _STRETCH
    windows = position[rows]
    places = windows[:, : part * _PARTS].reshape(len(rows), _PARTS, part, 3).mean(axis=2)
    speed = np.linalg.norm(np.diff(places, axis=1), axis=2).max(axis=1) / (part * step_s)
    kept = even & (speed < WALKING * size_mm) & np.isfinite(windows).all(axis=(1, 2))
    if not kept.any():
        return none

    hz, density = periodogram(windows[kept], 1 / step_s, "hann", detrend="linear", axis=1)
    density = density.sum(axis=2)
    density[:, -1] *= 2 - length % 2  # The bin at the Nyquist frequency is half as wide.
    found = Spectra(rows[kept, length // 2], hz, density, 0.5 / step_s)
    noise = found.noise(density)
    calm = noise <= _DISTURBED * np.median(noise)
    return found._replace(rows=found.rows[calm], density=density[calm])
