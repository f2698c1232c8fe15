"""How each recording's body lastingly differs from what the others show in the same motif.

So an animal that rears more is not taken for one that holds itself otherwise.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ethosplat.compare.shape_features import measure_features
from ethosplat.kinematics.shapes import Shapes
from ethosplat.kinematics.tube import ANGLES, STATIONS, Tube, cross_axes

_SETTLED_S = 0.3  # from a bout's ends, within which a step counts less, as a change of pose
_STRAY = 4.5  # median absolute deviations, to which a stray value is drawn in
_PRIOR = 0.1  # recordings' worth of steps with the usual spread, that a rare motif's is given
_COMMON = 0.5  # of the mean motif's time, from which one may be drawn


class Summary(NamedTuple):
    """One recording's mean shape in each motif that it shows.

    Attributes
    ----------
    motifs, shares
        (K,) their numbers, and their shares of the recording.
    means, variances
        (K, columns): the features, and then the tube's midline and radii.
    size_mm
        The animal's body size.
    """

    motifs: np.ndarray
    shares: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    size_mm: float


def summarize(shapes: Shapes, motif: np.ndarray, time_s: np.ndarray) -> Summary | None:
    """Sum up a recording, given each step's motif or -1. It is None if no step shows a body."""
    shapes = Shapes(*(values[motif[shapes.rows] >= 0] for values in shapes))
    if not (count := len(shapes.rows)):
        return None
    features = measure_features(Tube(shapes.midline, shapes.radii))
    values = np.hstack([features, *(v.reshape(count, -1) for v in (shapes.midline, shapes.radii))])
    # Longer bouts have fewer steps on their way from one pose to another, which is no posture.
    known, now = motif >= 0, time_s[shapes.rows]
    times = time_s[known]
    changes = (times[1:] + times[:-1])[np.diff(motif[known]) != 0] / 2
    changes = np.concatenate([[-np.inf], changes, [np.inf]])
    after = np.searchsorted(changes, now)
    settled = np.minimum(now - changes[after - 1], changes[after] - now) / _SETTLED_S
    weights = settled.clip(0.1, 1) ** 2

    motifs, rows = np.unique(motif[shapes.rows]), []
    for number in motifs:
        own = motif[shapes.rows] == number
        middle = np.median(values[own], axis=0)
        reach = _STRAY * np.median(np.abs(values[own] - middle), axis=0)
        kept = values[own].clip(middle - reach, middle + reach)
        mean = np.average(kept, 0, weights[own])
        spread = np.average((values[own] - mean) ** 2, 0, weights[own])
        rows.append((weights[own].sum() / weights.sum(), mean, spread))
    shares, means, variances = map(np.array, zip(*rows, strict=True))
    return Summary(motifs, shares, means, variances, float(np.median(shapes.size_mm)))


class Offsets(NamedTuple):
    """Some recordings' lasting differences from their common mean.

    Attributes
    ----------
    features
        A row for each recording, and a column for each of `shape_features.FEATURES`.
    tubes
        Likewise for the tube, to be given to `body`.
    motif, usual
        The motif that shows the body best, as the most stretched of the common ones, and its mean.
    size_mm
        Their mean body size.
    """

    features: pd.DataFrame
    tubes: pd.DataFrame
    motif: int
    usual: Tube
    size_mm: float

    def body(self, offset: np.ndarray) -> np.ndarray:
        """Return the (STATIONS, ANGLES, 3) skin of the usual body with an offset, in mm."""
        moved, swollen = _tube(offset)
        midline = self.usual.midline + np.einsum("si,sij->sj", moved, _axes(self.usual.midline))
        return self.size_mm * Tube(midline, self.usual.radii + swollen).skin()


def lasting_offsets(summaries: Mapping[str, Summary]) -> Offsets:
    """Average each recording's differences over its motifs, of which a steady one counts more.

    Nothing here knows the groups, so that relabeling the animals changes nothing.
    """
    motifs = np.unique(np.concatenate([own.motifs for own in summaries.values()]))
    columns = next(iter(summaries.values())).means.shape[1]
    shares = np.zeros((len(summaries), len(motifs), 1))
    means, variances = np.zeros((2, len(summaries), len(motifs), columns), np.float32)
    for row, own in enumerate(summaries.values()):
        places = row, np.searchsorted(motifs, own.motifs)
        shares[places], means[places] = own.shares[:, None], own.means
        variances[places] = own.variances
    totals = shares.sum(0)
    usual = (shares * means).sum(0) / totals
    apart = means - usual
    squares = (shares * (variances + apart**2)).sum(0)
    spread = (squares + _PRIOR * squares.sum(0) / totals.sum()) / (totals + _PRIOR) + 1e-12

    first = columns - STATIONS * (3 + ANGLES)
    tubes, midline = _tube(usual[:, first:]), slice(first, first + 3 * STATIONS)
    # A whole tube has one weight. What is up for a walking body is backward for a rearing one.
    spread[:, first:] = spread[:, midline].sum(1, keepdims=True)
    moved = np.einsum("rksj,ksij->rksi", _tube(apart[..., first:]).midline, _axes(tubes.midline))
    apart[..., midline] = moved.reshape(*apart.shape[:2], -1)
    weights = shares / spread
    lasting = pd.DataFrame((weights * apart).sum(1) / weights.sum(1), list(summaries))

    spans = np.ptp(tubes.midline[..., 0], axis=1)
    shown = int(np.argmax(spans * (totals[:, 0] >= _COMMON * totals.mean())))
    return Offsets(
        lasting.iloc[:, :first],
        lasting.iloc[:, first:],
        int(motifs[shown]),
        Tube(tubes.midline[shown], tubes.radii[shown]),
        float(np.mean([own.size_mm for own in summaries.values()])),
    )


def _tube(values: np.ndarray) -> Tube:
    midline, radii = np.split(values, [3 * STATIONS], axis=-1)
    return Tube(*(part.reshape(*values.shape[:-1], STATIONS, -1) for part in (midline, radii)))


def _axes(midline: np.ndarray) -> np.ndarray:
    """Return (..., STATIONS, 3, 3) rows: toward the head, the left and the back."""
    left, back = cross_axes(np.gradient(midline, axis=-2))
    return np.stack([np.cross(left, back), left, back], axis=-2)
