"""What the encoding models predict activity from."""

from typing import NamedTuple

import numpy as np

from ethosplat.neural.bins import Bins, Sample

Windows = tuple[tuple[float, float], ...]
# Stretches around a bin over which movement is averaged, in seconds, beside the bin itself.
# A trace such as calcium lags behind its cause for longer.
WINDOWS_S: dict[str, Windows] = {
    "spikes": ((-0.3, 0.0), (0.0, 0.3)),
    "traces": ((-1.5, -0.5), (-0.5, 0.0), (0.0, 0.3)),
}
# Place changes slowly, and needs fewer.
_PLACE_WINDOWS_S: dict[str, Windows] = {"spikes": (), "traces": ((-1.0, 0.0),)}
COMPONENTS = 50  # at most, of any description of pose
_WHITENING = (
    0.5  # of the way to equal variances, so that a paw counts beside a rear, but noise less
)
_LEAST_KNOWN = 0.25  # of the bins, for a coordinate to be used
_PLACE_BUMPS = 6  # along each side of the floor that was visited
_JOINT_BUMPS = 3  # likewise, in each of which speed has an effect of its own
_SPEED_BUMPS = 5
_RANGE = (0.5, 99.5)  # percentiles, between which the bumps lie


class PoseDesign(NamedTuple):
    """The (N, windows * C) features of a pose, and the (B, C) components that they average."""

    design: np.ndarray
    components: np.ndarray

    def drive(self, weights: np.ndarray) -> np.ndarray:
        """Return what (P, U) weights predict for each bin's pose, were it held: (B, U)."""
        return self.components @ weights.reshape(
            -1, self.components.shape[1], weights.shape[1]
        ).sum(0)


def pose_design(pose: np.ndarray, bins: Bins, sample: Sample, kind: str) -> PoseDesign | None:
    """Turn any (T, K) description of pose into features, if enough of it is known."""
    binned = bins.mean(pose)
    binned = binned[:, np.isfinite(binned[sample.rows]).mean(0) >= _LEAST_KNOWN]
    if not binned.shape[1]:
        return None
    binned = _bridged(binned)
    binned -= binned[sample.rows].mean(0)
    variances, axes = np.linalg.eigh(binned[sample.rows].T @ binned[sample.rows])
    if not variances[-1] > 0:
        return None
    scales = variances[-COMPONENTS:].clip(1e-6 * variances[-1]) ** (-_WHITENING / 2)
    components = binned @ (axes[:, -COMPONENTS:] * scales)
    design = sample.without_drift(_windowed(components, bins, WINDOWS_S[kind])[sample.rows])
    return PoseDesign(_unit_variance(design), components)


def place_design(
    position: np.ndarray, speed: np.ndarray, bins: Bins, sample: Sample, kind: str
) -> np.ndarray:
    """Return (N, P) smooth functions of the (T, 2) place on the floor, and of the (T,) speed."""
    x, y, root = _bridged(bins.mean(np.column_stack([position, np.sqrt(speed)]))).T
    windows, grids = WINDOWS_S[kind], []
    for count in (_PLACE_BUMPS, _JOINT_BUMPS):
        across, along = (_bumps(own, sample, count) for own in (x, y))
        grids.append((across[:, :, None] * along[:, None]).reshape(len(x), -1))
    parts = [
        _windowed(grids[0], bins, _PLACE_WINDOWS_S[kind]),
        _windowed(_bumps(root, sample, _SPEED_BUMPS), bins, windows),
        _windowed(grids[1] * (root - root[sample.rows].mean())[:, None], bins, windows),
    ]
    return np.hstack([_unit_variance(sample.without_drift(own[sample.rows])) for own in parts])


def _bridged(values: np.ndarray) -> np.ndarray:
    """Fill each column's unknown bins by a straight line between the known ones."""
    rows, known = np.arange(len(values)), np.isfinite(values.T)
    columns = zip(values.T, known, strict=True)
    return np.column_stack(
        [np.interp(rows, rows[k], own[k]) if k.any() else 0.0 * rows for own, k in columns]
    )


def _windowed(values: np.ndarray, bins: Bins, windows: Windows) -> np.ndarray:
    """Put beside (B, C) values their means over each window, which has at least one bin."""
    total = np.vstack([0 * values[:1], np.cumsum(values, axis=0)])
    rows, parts = np.arange(len(values)), [values]
    for window in windows:
        near, far = sorted(round(abs(end) / bins.width_s) for end in window)
        far = max(far, near + 1)
        first, last = (-far, -near - 1) if window[0] < 0 else (near + 1, far)
        start, stop = ((rows + end).clip(0, len(values) - 1) for end in (first, last))
        parts.append((total[stop + 1] - total[start]) / (stop + 1 - start)[:, None])
    return np.hstack(parts)


def _bumps(values: np.ndarray, sample: Sample, count: int) -> np.ndarray:
    low, high = np.percentile(values[sample.rows], _RANGE)
    places = (values - low) / (high - low or 1) * (count - 1)
    return np.exp(-((places.clip(0, count - 1)[:, None] - np.arange(count)) ** 2))


def _unit_variance(design: np.ndarray) -> np.ndarray:
    """Scale all columns alike. What is only rounding stays nothing."""
    spread = np.sqrt(np.mean(design**2))
    return design / spread if spread > 1e-9 else 0 * design
