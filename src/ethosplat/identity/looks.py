"""The paths' sizes and coats in each window, without what the place and the light explain."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ethosplat.identity.appearance import split
from ethosplat.identity.hazard import TOUCH
from ethosplat.identity.orders import pairs
from ethosplat.identity.paths import Paths
from ethosplat.identity.windows import Windows

READS = ("appearance", "slot_shape_summary", "slot_body_size")
MOST_PER_S = 10.0  # of log odds, so that a moment's bad masks cannot force a trade
_SIZE_TERMS = 3  # which come first among the features
_VOLUME = 18  # the term of a hull's summary
_IN_CONTACT = 0.3  # what a step counts while another body touches, and may be in the masks
_OUTLIER = 5.0  # standard deviations, at which a feature is clipped
_LEAST_SPREAD = 0.003  # of a feature, all of which are logarithms. Less is rounding.
_RIDGE = 0.01  # of the windows, which holds the fit to place and light where those hardly vary


class Looks(NamedTuple):
    """The N paths in W windows.

    Attributes
    ----------
    features
        (W, N, F) In standard deviations from the mean, and 0 where unseen.
    seconds
        (W, N) For how long each was seen well.
    places
        (W, N, 3) In radii, and NaN where unseen.
    shades
        (W, N, 2) The log of the coat's brightness, as it is and against its background.
    """

    features: np.ndarray
    seconds: np.ndarray
    places: np.ndarray
    shades: np.ndarray


class Evidence(NamedTuple):
    """What the looks say.

    Attributes
    ----------
    of_orders
        (W, P) Log likelihoods, for animals that are numbered by their looks.
    kinds
        (N,) The same number for those animals that cannot be told apart.
    """

    of_orders: np.ndarray
    kinds: np.ndarray


def gather(
    blocks: Iterable[Mapping[str, np.ndarray]],
    paths: Paths,
    gaps: np.ndarray,
    windows: Windows,
    step_s: float,
) -> Looks:
    """Average consecutive ``blocks`` of the group's `READS` in windows."""
    count = paths.slots.shape[1]
    touching = np.zeros_like(paths.seen)
    for number, pair in enumerate(pairs(count)):
        touching[:, pair] |= gaps[:, number, None] < TOUCH
    quality = paths.seen * np.where(touching, _IN_CONTACT, 1)
    sums, first = np.empty(0), 0
    for block in blocks:
        rows = slice(first, first := first + len(block["appearance"]))
        terms = _terms({name: paths.of(block[name], rows) for name in READS}, touching[rows])
        weights = np.isfinite(terms) * quality[rows, :, None]
        if not sums.size:
            sums = np.zeros((2, len(windows.starts), *terms.shape[1:]), np.float32)
        held, starts = np.unique(windows.at(np.arange(rows.start, rows.stop)), return_index=True)
        sums[:, held] += np.add.reduceat([np.nan_to_num(terms) * weights, weights], starts, 1)
    with np.errstate(invalid="ignore"):
        means = sums[0] / sums[1]
        seen = paths.seen[..., None]
        places = windows.sums(np.nan_to_num(paths.centers)) / windows.sums(seen)
    seconds = windows.sums(quality) * step_s
    # Each camera has its own gain, so its colors count from its own mean.
    marks, coat, light = split(means[..., _SIZE_TERMS:])
    coat, light = (_mean(own - _mean(own, (0, 1)), 2) for own in (coat, light))
    features = np.concatenate([means[..., :_SIZE_TERMS], coat, marks], -1)
    shades = np.dstack([coat.mean(-1), coat.mean(-1) - light])
    return Looks(_standardized(_unexplained(features, places, light)), seconds, places, shades)


def _terms(rows: Mapping[str, np.ndarray], touching: np.ndarray) -> np.ndarray:
    """Return (B, N, F): the logarithms of the sizes, where they can be trusted, and the coat.

    A chain's own size is left out. It remembers its past, whichever body the chain now holds.
    """
    sizes = np.dstack([rows["slot_shape_summary"][..., _VOLUME], rows["slot_body_size"]])
    logs = np.log(np.where((sizes > 0) & ~touching[..., None], sizes, np.nan))
    return np.concatenate([logs, rows["appearance"]], -1, dtype=np.float32)


def _mean(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """Like `np.nanmean`, which warns where nothing is known."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis, dtype=values.dtype)


def _unexplained(features: np.ndarray, places: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Take from features (W, N, F) what the place and the background's brightness predict."""
    features = features - _mean(features, (0, 1))
    offsets = np.nan_to_num(places - _mean(places, (0, 1))).reshape(-1, 3)
    # The two widest directions span the floor. Height would tell size.
    x, y = (offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, 1:]).T
    causes = _standardized(np.column_stack([x, y, x * x, x * y, y * y, light.ravel()])[None])[0]
    gram = causes.T @ causes + _RIDGE * len(causes) * np.eye(causes.shape[1])
    effects = np.linalg.solve(gram, causes.T @ np.nan_to_num(features).reshape(len(causes), -1))
    return features - (causes @ effects).reshape(features.shape)


def _standardized(values: np.ndarray) -> np.ndarray:
    values = values - _mean(values, (0, 1))
    spread = np.fmax(np.sqrt(_mean(values**2, (0, 1))), _LEAST_SPREAD)
    return np.nan_to_num(values / spread).clip(-_OUTLIER, _OUTLIER).astype(np.float32)
