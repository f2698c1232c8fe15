"""Which way the animal faces: its long axis, with head told from tail by shape and motion."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.special import expit, logsumexp

from ethosplat.track.shape import ShapeSummary
from ethosplat.track.two_views import possible_covariances

_ANGLES = np.linspace(0, 2 * np.pi, 72, endpoint=False)
_TURN_PER_ROOT_S = 0.9  # radians: the usual change of heading grows with the root of time
_EVIDENCE_PER_S = 6.0  # Neighboring steps share their errors, so they don't count in full.
# How much the narrow end, the high end and the thin parts point forward before motion is seen.
_USUAL_CUES = np.array([4.0, 2.0, -1.0])
_CUE_WEIGHT = 2  # of what points to the head, in a heading's log likelihood
_AXIS_WEIGHT = 12  # of the long axis, which is far surer
# With two views the long axis is less sure, and the rest must say which of several it is.
_PAIR_AXIS_WEIGHT = 6
_PAIR_CUE_WEIGHTS = np.array([8, 5, 3])  # of the narrow end, the high end and the thin parts
_PAIR_MOTION_WEIGHT = 7
_PAIR_SIZE_WEIGHT = 8  # against a body's log variance, since a hull is larger than what it holds
_PRIOR_S = 5  # of walking, which the usual cues count as
_SMOOTHING_S = 0.1  # over which the heading is averaged
_BLOCK = 2048  # steps whose beliefs are in memory at once
_LATELY_S = 0.5  # the spread of the window in which the cues are averaged for the confidence
_DOUBT_S = 1.0  # and that of the window for the model's doubt
_LEAST_DOUBT = 0.003  # under which less of it means nothing
# The intercept and the weights of `Heading.support`, as benchmarks/heading.py fits them.
CALIBRATION = np.array([1.2, 18.0, 5.7, 2.5])
PAIR_CALIBRATION = np.array([-1.2, 4.0, -0.7])  # and those of `Heading.pair_support`


class Heading(NamedTuple):
    """Each step's heading in radians, NaN if it is invalid, and what speaks for it.

    Attributes
    ----------
    belief
        (T,) The model's own probability of head first. It counts a lasting error again at every
        step, and so errs high.
    support
        (T, 3) How far the body's taper, its lean and its motion point along the heading, around
        that time.
    doubt
        (T,) The model's own probability of tail first, around that time.
    paired
        (T,) Whether the step has only two views.
    """

    angle: np.ndarray
    belief: np.ndarray
    support: np.ndarray
    doubt: np.ndarray
    paired: np.ndarray

    @property
    def pair_support(self) -> np.ndarray:
        """(T, 2) What tells wrong steps of two views: the weaker cue, and the log of the doubt.

        A tail that points at a camera makes their hull taper backward, so a strong taper counts
        only as far as lean and motion bear it out. And the model wavers where an error begins.
        """
        taper, lean, motion = self.support.T
        return np.column_stack([np.minimum(taper, lean + motion), np.log(self.doubt)])

    @property
    def confidence(self) -> np.ndarray:
        """(T,) The calibrated probability that the heading is within a quarter turn of right."""
        many = CALIBRATION[0] + self.support @ CALIBRATION[1:]
        two = PAIR_CALIBRATION[0] + self.pair_support @ PAIR_CALIBRATION[1:]
        return expit(np.where(self.paired, two, many))


def find_heading(
    shape: ShapeSummary,
    level: np.ndarray,
    velocity: np.ndarray,
    valid: np.ndarray,
    fps: float,
    sights: np.ndarray | None = None,
) -> Heading:
    """Smooth over all headings with a hidden Markov model.

    An upright or round body has no horizontal axis, so it gives no evidence and the heading
    holds.

    Parameters
    ----------
    shape, level
        The body at each step, and the (3, 3) turn from its axes to the floor frame's.
    velocity
        (T, 2) along the floor, in mm/s.
    sights
        (T, 2, 3) from `two_views.pair_sights`, if some steps have only two views.
    """
    cues, weights, motion, axis = _evidence(shape, level, velocity, valid, fps)
    forward, turns = cues @ weights + motion, np.exp(-1j * _ANGLES)
    paired = np.zeros_like(valid) if sights is None else valid & np.isfinite(sights[:, 0, 0])

    def likelihood(rows: slice) -> np.ndarray:
        evidence = _CUE_WEIGHT * forward[rows, None] * turns
        evidence += _AXIS_WEIGHT * axis[rows, None] * turns**2
        if sights is not None and (two := paired[rows]).any():
            ahead = cues[rows][two] @ (weights * _PAIR_CUE_WEIGHTS)
            ahead = ahead + _PAIR_MOTION_WEIGHT * motion[rows][two]
            axes = _pair_axis_evidence(shape.covariance[rows][two], sights[rows][two], level)
            evidence[two] = ahead[:, None] * turns + axes
        return np.exp(evidence.real * min(_EVIDENCE_PER_S / fps, 1))

    heading, ahead = np.empty((2, len(valid)))
    for rows, belief in _smooth(likelihood, len(valid), fps):
        belief *= np.cos(_ANGLES - _ANGLES[belief.argmax(1), None]) > 0
        heading[rows], ahead[rows] = np.angle(belief @ turns.conj()), belief.sum(1)
    heading = uniform_filter1d(np.unwrap(heading), round(_SMOOTHING_S * fps) | 1, mode="nearest")
    heading, ahead = np.where(valid, heading, np.nan), np.where(valid, ahead, np.nan)

    # Means, unlike sums, do not grow while a still animal shows the same thing again.
    pointers = np.column_stack([(cues * weights)[:, :2], motion])
    along = (pointers * np.exp(-1j * np.nan_to_num(heading))[:, None]).real
    doubt = _mean_around(1 - ahead[:, None], valid, _DOUBT_S * fps)[:, 0].clip(0) + _LEAST_DOUBT
    return Heading(heading, ahead, _mean_around(along, valid, _LATELY_S * fps), doubt, paired)


def _mean_around(values: np.ndarray, valid: np.ndarray, spread: float) -> np.ndarray:
    """Average the valid rows of (T, K) ``values`` in a Gaussian window. The others get NaN."""
    blur = partial(gaussian_filter1d, sigma=spread, axis=0, mode="constant")
    weights = np.where(valid, blur(1.0 * valid), np.nan)
    return blur(np.where(valid[:, None], values, 0)) / weights[:, None]


def _evidence(
    shape: ShapeSummary, level: np.ndarray, velocity: np.ndarray, valid: np.ndarray, fps: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the shape's (T, 3) cues to the head, their weights, the motion and the long axis.

    Directions are complex numbers on the floor, and zero on invalid steps. The axis has no sign,
    so its angle is doubled.
    """
    flat, up = level[0] + 1j * level[1], level[2]
    variance = np.where(valid, np.trace(shape.covariance, axis1=1, axis2=2), 1)
    axis = np.einsum("i,tij,j->t", flat, shape.covariance, flat) / variance
    lean = np.einsum("i,tij,j->t", flat, shape.covariance, up) / variance
    cues = np.empty((len(valid), 3), np.complex64)
    cues[:, 0], cues[:, 2] = (np.einsum("ti,i->t", cue, flat) for cue in (shape.taper, shape.trail))
    cues[:, 1], pace = lean, np.nan_to_num(velocity @ [1, 1j]) / np.sqrt(variance)
    axis[~valid], cues[~valid] = 0, 0
    motion = np.exp(1j * np.angle(pace)) * np.clip(np.abs(pace) / 2 - 0.5, 0, 1)
    return cues, _cue_weights(cues, motion, fps).astype(np.float32), motion, axis


def _pair_axis_evidence(
    covariance: np.ndarray, sights: np.ndarray, level: np.ndarray
) -> np.ndarray:
    """Return (T, angles) how well each heading suits any body that two views' hull may hold."""
    bodies, flat = possible_covariances(covariance, sights), level[0] + 1j * level[1]
    variance = np.trace(bodies, axis1=2, axis2=3)[..., None]
    along = ((bodies @ flat @ flat)[..., None] / variance * np.exp(-2j * _ANGLES)).real
    size = np.log(variance / variance.min(1, keepdims=True))
    return logsumexp(_PAIR_AXIS_WEIGHT * along - _PAIR_SIZE_WEIGHT * size, axis=1)


def _cue_weights(cues: np.ndarray, motion: np.ndarray, fps: float) -> np.ndarray:
    """Learn from the stretches of walking how this animal's shape points forward."""
    seconds = np.abs(motion) / fps
    gram = ((cues.conj().T * seconds) @ cues).real
    fit = ((cues.conj().T * seconds) @ np.exp(1j * np.angle(motion))).real
    doubt = _PRIOR_S / _USUAL_CUES**2
    weights = np.linalg.solve(gram + np.diag(doubt), fit + doubt * _USUAL_CUES)
    # Rounded, they outlast a small fix of the masks, which then moves no heading far from it.
    return np.round(weights * 2) / 2


def _smooth(
    likelihood: Callable[[slice], np.ndarray], steps: int, fps: float
) -> Iterator[tuple[slice, np.ndarray]]:
    """Run the forward-backward algorithm, yielding beliefs (rows, angles), last block first."""
    gaps = np.abs(np.angle(np.exp(1j * (_ANGLES[:, None] - _ANGLES))))
    usual = _TURN_PER_ROOT_S / np.sqrt(fps)
    transition = np.exp(-np.sqrt(2) * gaps / usual)
    transition /= transition.sum(1, keepdims=True)

    def filtered(message: np.ndarray, seen: np.ndarray) -> np.ndarray:
        belief = np.empty_like(seen)
        for step, row in enumerate(seen):
            message = message @ transition * row
            belief[step] = message = message / message.sum()
        return belief

    blocks = [slice(start, start + _BLOCK) for start in range(0, steps, _BLOCK)]
    entering, message = [np.ones(len(_ANGLES))], np.ones(len(_ANGLES))
    for rows in blocks[:-1]:
        entering.append(filtered(entering[-1], likelihood(rows))[-1].copy())
    for rows, before in zip(reversed(blocks), reversed(entering), strict=True):
        seen = likelihood(rows)
        belief = filtered(before, seen)
        for step in reversed(range(len(seen))):
            belief[step] *= message
            message = transition @ (message * seen[step])
            message /= message.sum()
        yield rows, belief / belief.sum(1, keepdims=True)
