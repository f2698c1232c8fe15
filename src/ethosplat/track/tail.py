"""A recording's tail: the curves that single steps gave, reconciled over time."""

from collections.abc import Callable

import numpy as np

POINTS = 17  # from the base to the tip, evenly spaced
_HIGHEST = 0.3  # of a crop's extent: the center's usual height, above which lines are limbs
_FEWEST_LINKS = 12  # of the clear traces. Shorter ones are legs.
_LEAST_EVIDENCE = 0.4  # for each of their links, below which the animal shows no tail
_CLEAR_SHARE = 0.25  # of the traces, the strongest, which give the length. Others may end early.
_SPREAD_S = 0.06  # the standard deviation of the window in which traces are compared
_REACH_S = 0.4  # beyond which a trace says nothing of a step
_ALIKE_LINKS = 3  # the mean distance between two traces that show the same tail
_BLOCK = 1000  # steps in memory at a time


def find_tail(
    read: Callable[[slice], np.ndarray], center: np.ndarray, times: np.ndarray, heights: np.ndarray
) -> np.ndarray:
    """Return (T, POINTS, 6) world points and colors, NaN where no tail is known.

    A tail keeps its length, and moves little between two traces. So each step takes the mean of
    those traces around it that agree best, which mends a wrong or missing one.

    Parameters
    ----------
    read
        Gives rows of the masks' ``tail_trace``.
    center, times
        (T, 3) the body's center, NaN on invalid steps, and (T,) in seconds.
    heights
        (T,) of the center above the floor, in a crop's extents.
    """
    valid, tail = np.isfinite(center[:, 0]), np.full((len(times), POINTS, 6), np.nan, np.float32)
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(times), _BLOCK)]
    lengths, evidence = np.concatenate([_summary(read(block)) for block in blocks]).T
    traced = valid & (lengths >= 0)
    if not traced.any() or np.median(heights[traced]) > _HIGHEST:
        return tail
    clear = traced & (evidence >= np.quantile(evidence[traced], 1 - _CLEAR_SHARE))
    links = int(np.quantile(lengths[clear], 0.5, method="lower"))
    if links < _FEWEST_LINKS or np.median(evidence[clear]) < _LEAST_EVIDENCE * links:
        return tail
    # A trace of the wrong length has lost the tail or gone past it, and so counts less.
    weights = evidence * np.exp(-np.square((lengths / links - 1) * 3))
    sound = np.flatnonzero(traced & (lengths >= links / 2))
    for block in blocks:
        steps = block.start + np.flatnonzero(valid[block])
        bounds = np.searchsorted(times[sound], times[steps] + np.array([[-_REACH_S], [_REACH_S]]))
        steps, bounds = steps[bounds[0] < bounds[1]], bounds[:, bounds[0] < bounds[1]]
        if len(steps):
            rows = sound[bounds.min() : bounds.max()]
            traces = read(slice(rows[0], rows[-1] + 1))[rows - rows[0], :, :6]
            shapes = _resampled(traces, links)
            shapes[..., :3] -= center[rows, None]
            alike_mm = _ALIKE_LINKS * np.linalg.norm(traces[0, 1, :3] - traces[0, 0, :3])
            first, stop = (bounds - bounds.min())[..., None]
            near = first + np.arange((stop - first).max())
            within, near = near < stop, np.minimum(near, stop - 1)
            lags = (times[rows[near]] - times[steps, None]) / _SPREAD_S
            votes = within * (weights[rows[near]] + 1e-6) * np.exp(-np.square(lags) / 2)
            tail[steps] = _consensus(shapes, near, votes, alike_mm)
            tail[steps, :, :3] += center[steps, None]
    return tail


def from_the_rear(
    read: Callable[[slice], np.ndarray], poses: np.ndarray
) -> Callable[[slice], np.ndarray]:
    """Blank the traces that begin ahead of the center, as a partner's tail does at the nose.

    ``poses`` are (T, 4, 4) maps from the body frame to the world.
    """

    def read_own(rows: slice) -> np.ndarray:
        traces, forward, center = read(rows), poses[rows, :3, 0], poses[rows, :3, 3]
        ahead = ((traces[:, 0, :3] - center) * forward).sum(1) > 0
        return np.where(ahead[:, None, None], np.nan, traces)

    return read_own


def _summary(traces: np.ndarray) -> np.ndarray:
    """Return (T, 2) each trace's links, -1 if there is none, and its evidence."""
    evidence = traces[..., -1]
    return np.column_stack([np.isfinite(evidence).sum(1) - 1, np.nan_to_num(evidence).max(1)])


def _resampled(traces: np.ndarray, links: int) -> np.ndarray:
    """Cut traces to so many links, or carry them on level with their ends. Space out `POINTS`."""
    each, last = np.arange(len(traces))[:, None], np.isfinite(traces[..., :1]).sum(1) - 1
    onward = (traces[each, last] - traces[each, last - 2]) * [0.5, 0.5, 0.5, 0, 0, 0]
    places = np.linspace(0, links, POINTS)
    before = np.minimum(places.astype(int), last)
    slopes = traces[each, np.minimum(before + 1, last)] - traces[each, before]
    slopes = np.where((before < last)[..., None], slopes, onward)
    return traces[each, before] + (places - before)[..., None] * slopes


def _consensus(
    shapes: np.ndarray, near: np.ndarray, votes: np.ndarray, alike_mm: float
) -> np.ndarray:
    """Average, for each step, those of its shapes that are like the best-supported one.

    ``near`` are (steps, K) neighboring rows of ``shapes``, and ``votes`` their weights.
    """
    points = shapes[..., :3].transpose(2, 0, 1).copy()
    distances = np.zeros((near.shape[1], len(shapes)))  # from each shape to those after it
    for lag in range(1, len(distances)):
        distances[lag, :-lag] = np.linalg.norm(points[:, lag:] - points[:, :-lag], axis=0).mean(1)
    a, b = near[:, :, None], near[:, None]
    likeness = np.exp(-np.square(distances / alike_mm) / 2)[abs(a - b), np.minimum(a, b)]
    best = np.vecdot(likeness, votes[:, None]).argmax(1)
    weights = votes * likeness[np.arange(len(near)), best]
    return np.einsum("sk,skpc->spc", weights / weights.sum(1, keepdims=True), shapes[near])
