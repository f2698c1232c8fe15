"""Plain measures of a splat's shape, to read the embedding's axes by."""

import numpy as np

_LEAST_OPACITY = 0.3  # Fainter Gaussians are no part of the body.
_FEWEST_POINTS = 20  # to fit a parabola to
_TRUNK_REACH = 2.2  # times the points' median distance from their center


def measure_shape(means: np.ndarray, opacities: np.ndarray) -> tuple[float, float]:
    """Return the body's length along its long axis in mm, and how it bends, in 1/mm.

    The bend is that of the parabola that best fits the body, in whichever plane. Points beyond
    the trunk's reach, such as the tail's, count toward neither.
    """
    points = means[opacities > _LEAST_OPACITY].astype(float)
    if len(points) < _FEWEST_POINTS:
        return np.nan, np.nan
    reach = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    points = points[reach < _TRUNK_REACH * np.median(reach)]
    points -= points.mean(axis=0)
    along, *across = (points @ np.linalg.eigh(np.cov(points.T))[1][:, ::-1]).T
    bend = np.polynomial.polynomial.polyfit(along, np.transpose(across), 2)[2]
    return float(np.ptp(np.percentile(along, [1, 99]))), float(2 * np.linalg.norm(bend))
