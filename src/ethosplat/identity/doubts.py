"""The stretches whose identities are in doubt, why, and where a click would settle them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.ndimage import find_objects, label

from ethosplat.identity.orders import pairs

CONTACT, LOST, PAUSE, CLICK = "contact", "lost", "pause", "click"
_APART = 1.0  # radii between all bodies, from which a click cannot mean two
_NEARLY = 0.9  # of the most steps that a click could settle. Of such steps, the clearest is best.
_SAME_DOUBT_S = 1.0  # that is less than this from the last is listed with it


class Doubt(NamedTuple):
    """The rows from ``start`` up to ``stop``, in which some ``members`` are unsure."""

    start: int
    stop: int
    members: list[int]
    cause: str
    confidence: float
    click_row: int | None


class Review(NamedTuple):
    """What a person who clicks needs to know of T steps.

    Attributes
    ----------
    doubt
        (T,) The probability that a change before each step was misjudged.
    causes
        (T,) What would have led to it.
    spans
        (T,) How many steps are surely linked with each.
    clearance
        (T,) The least gap between two bodies in radii, and NaN if fewer are seen.
    complete
        (T,) Whether all are seen.
    """

    doubt: np.ndarray
    causes: np.ndarray
    spans: np.ndarray
    clearance: np.ndarray
    complete: np.ndarray

    def best_row(self, rows: np.ndarray) -> int | None:
        """Choose the one of some rows at which a click is clear, and settles the most."""
        apart = self.clearance >= _APART
        for wanted in (np.isfinite(self.clearance), self.complete, apart):
            rows = rows[wanted[rows]] if wanted[rows].any() else rows
        if not len(rows):
            return None
        rows = rows[self.spans[rows] >= _NEARLY * self.spans[rows].max()]
        return int(rows[np.nan_to_num(self.clearance[rows]).argmax()])

    def doubts(
        self, confidence: np.ndarray, unsure: np.ndarray, times: np.ndarray, limit: float
    ) -> list[Doubt]:
        """List the stretches in which a member that is seen is ``unsure`` (T, N).

        One click settles only the stretch between two doubtful encounters, so each is listed.
        An encounter is doubtful if its doubt adds up to more than the ``limit``.
        """
        rows = np.flatnonzero(unsure.any(1))
        if not len(rows):
            return []
        begins, risk = np.zeros(len(times), int), np.append(0, np.cumsum(self.doubt))
        close = ~self.complete | (self.clearance < _APART) | (self.doubt > limit)
        encounters = [own for (own,) in find_objects(label(close)[0])]
        for own in encounters:
            begins[own.start] = risk[own.stop] - risk[own.start] > limit
        pieces = np.cumsum(begins)[rows]
        cuts = (np.diff(times[rows]) > _SAME_DOUBT_S) | (np.diff(pieces) > 0)
        found = []
        for own in np.split(rows, np.flatnonzero(cuts) + 1):
            start, stop = int(own[0]), int(own[-1]) + 1
            members = np.flatnonzero(unsure[own].any(0)).tolist()
            least = float(confidence[own][unsure[own]].min())
            cause = self._cause(start, stop, limit)
            found.append(Doubt(start, stop, members, cause, least, self.best_row(own)))
        return found

    def _cause(self, start: int, stop: int, limit: float) -> str:
        """Name the most doubtful step in a stretch, or in the least margin that holds enough."""
        margin = 1
        while True:
            rows = slice(max(start - margin, 0), stop + margin)
            if self.doubt[rows].sum() > limit or margin > len(self.doubt):
                return str(self.causes[rows][self.doubt[rows].argmax()])
            margin *= 2


def overruled(
    held: np.ndarray,
    sure: np.ndarray,
    gaps: np.ndarray,
    paused: np.ndarray,
    clicks: Mapping[int, Mapping[int, int]],
) -> list[Doubt]:
    """List the stretches that end as a click trades animals that are apart.

    They cannot have traded there. Either they did when they last met, or a click is wrong.

    Parameters
    ----------
    held, sure
        (T, N) Each member's path, and whether that would otherwise count as sure.
    gaps, paused
        (T, pairs) The radii between the paths, and (T,) whether a pause comes before a step.
    clicks
        By row, the members that were clicked.
    """
    found = []
    for row in sorted(clicks.keys() - {0}):
        members = np.flatnonzero(held[row] != held[row - 1]).tolist()
        if not members or paused[row] or not sure[row - 1, members].all():
            continue
        traded = np.isin(pairs(held.shape[1]), held[row, members]).all(1)
        met = ~(gaps[:row, traded] >= _APART).all(1) | paused[1 : row + 1]
        parted = int(np.flatnonzero(met).max(initial=-1)) + 1
        earlier = [r for r in clicks if parted <= r < row and clicks[r].keys() & members]
        if (start := max(earlier) + 1 if earlier else parted) < row:
            found.append(Doubt(start, row, members, CLICK, 0.0, None if earlier else start))
    return found
