"""Linear mixed models with random intercepts, fitted to many measures at once.

statsmodels fits the fixed effects by least squares. What its residuals say of the variances (by
REML) then turns each estimate into the generalized one, with the standard error and degrees of
freedom of Kenward and Roger (1997). statsmodels' own `MixedLM` gives the same variances, but fits
one measure at a time and tests by z, which is far too liberal with few cages.

A variance that is estimated as zero keeps its cost in degrees of freedom. Satterthwaite's method,
as lmerTest has it, then counts animals in place of cages, and among many measures some always do.
"""

from collections.abc import Container, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from statsmodels.regression.linear_model import OLS

_EXACT = 1e-8  # below which a number of about unit size is rounding error
_LEAST_VARIANCE = 1e-9  # of the residual, as a share of all, so that covariances can be inverted
_MOST_OPPOSED = 0.999  # of the residual's variance, which a negative one may take away
_SETTLED = 1e-6  # change of the variances, as a share of their sum, at which a fit ends
_ITERATIONS = 100  # at most. A balanced design takes one.
_BATCH_VALUES = 4_000_000  # in memory at a time


class InestimableError(Exception):
    """The design cannot tell a contrast from something else.

    ``random`` names the random effect at fault, and is None if the fixed effects are.
    """

    def __init__(self, random: str | None = None) -> None:
        super().__init__(random)
        self.random = random


class Estimates(NamedTuple):
    """Each contrast's (contrasts, measures) value, standard error and degrees of freedom.

    ``residuals`` are the (rows, measures) ones of least squares, so they hold the random effects.
    ``deviation`` is each measure's standard deviation about the fixed effects.
    """

    value: np.ndarray
    error: np.ndarray
    freedom: np.ndarray
    residuals: np.ndarray
    deviation: np.ndarray


class MixedModel:
    """A design, with the contrasts of its coefficients that are wanted.

    Parameters
    ----------
    fixed
        (rows, coefficients), with the constant. Columns may be redundant.
    random
        By name, the (rows, levels) membership of each random intercept.
    contrasts
        (contrasts, coefficients).
    signed
        The random terms whose variance may be negative, as far as no row's becomes so. They must
        be orthogonal to each other.
    weighted
        Whether the variances weigh the rows. If not, the estimates stay those of least squares,
        with Satterthwaite's degrees of freedom, as in Welch's test.

    Raises
    ------
    InestimableError
        If a contrast, or its error, cannot be estimated.
    """

    def __init__(
        self,
        fixed: np.ndarray,
        random: Mapping[str, np.ndarray],
        contrasts: np.ndarray,
        signed: Container[str] = (),
        weighted: bool = True,
    ) -> None:
        self._weighted = weighted
        self._basis = orth(fixed, _EXACT)
        self._freedom = len(fixed) - self._basis.shape[1]
        weights = contrasts @ np.linalg.pinv(fixed, _EXACT)
        if not self._freedom or np.abs(weights @ fixed - contrasts).max() > np.sqrt(_EXACT):
            raise InestimableError
        self._contrasts = weights @ self._basis
        members = list(random.values())
        left = [own - self._basis @ (self._basis.T @ own) for own in members]
        # Only the directions in which random effects move the residuals need a covariance matrix.
        directions, sizes, _ = np.linalg.svd(np.hstack([0 * fixed[:, :1], *left]), False)
        self._directions = directions[:, sizes > np.sqrt(_EXACT)]
        loads = [self._directions.T @ own for own in members]
        size = self._directions.shape[1]
        # For each variance, the residual's first, its part in three covariances: among those
        # directions, between them and the contrasts, and of each contrast with itself.
        self._among = np.stack([np.eye(size), *(load @ load.T for load in loads)])
        shared = [load @ (weights @ own).T for load, own in zip(loads, members, strict=True)]
        self._between = np.stack([np.zeros((size, len(weights))), *shared])
        self._own = np.square([_norms(weights), *(_norms(weights @ own) for own in members)])
        self._plain = self._freedom - size
        kept = self._distinct(list(random))
        self._among, self._between = self._among[kept], self._between[kept]
        self._own = self._own[kept]
        # It turns numbers that are not negative into the variances.
        self._shift = np.eye(len(kept))
        for row, k in enumerate(kept[1:], 1):
            if list(random)[k - 1] in signed:
                self._shift[row, 0] = -_MOST_OPPOSED / np.linalg.norm(members[k - 1], 2) ** 2

    def _distinct(self, names: list[str]) -> list[int]:
        """Return the variances that the residuals tell apart. The others must not matter."""
        gram = np.einsum("iab,jab->ij", self._among, self._among)
        gram[0, 0] += self._plain
        kept = [0]
        for k, name in enumerate(names, 1):
            mix = np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, k])
            if gram[k, k] - mix @ gram[kept, k] > _EXACT * max(gram[k, k], 1):
                kept.append(k)
            elif (np.abs(self._own[k] - mix @ self._own[kept]) > 1e-6 * self._own[0]).any():
                raise InestimableError(name)
        return kept

    def fit(self, values: np.ndarray) -> Estimates:
        """Fit (rows, measures) values, of which none is missing."""
        fitted = OLS(values, self._basis, hasconst=True).fit()
        coefficients = np.reshape(fitted.params, (-1, values.shape[1]))
        residuals = values - self._basis @ coefficients
        value = self._contrasts @ coefficients
        deviation = _norms(residuals.T) / np.sqrt(self._freedom)
        rounding = 1e-12 * np.abs(values).max(axis=0)
        value, deviation = value * (np.abs(value) > rounding), deviation * (deviation > rounding)
        residuals = residuals * (deviation > 0)
        error, freedom = np.zeros_like(value), np.full_like(value, self._freedom)
        size = max(self._among.size, 2 ** len(self._among) * self._shift.size)
        batches = -(-len(deviation) * size // _BATCH_VALUES)
        for batch in np.array_split(np.flatnonzero(deviation), batches):
            scores = (residuals[:, batch] / deviation[batch]).T @ self._directions
            shift, spread, freedom[:, batch] = self._generalize(scores)
            value[:, batch] -= shift * deviation[batch]
            error[:, batch] = spread * deviation[batch]
        return Estimates(value, error, freedom, residuals, deviation)

    def _generalize(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each estimate's excess, error and freedom, from (measures, directions) scores."""
        variances = self._reml(scores)
        precision, information = self._information(variances)
        certainty = np.linalg.pinv(_scaled(information), hermitian=True, rcond=1e-14)
        scales = np.sqrt(np.einsum("mii->mi", information))
        certainty /= scales[:, :, None] * scales[:, None]
        gains = self._weighted * precision @ np.tensordot(variances, self._between, 1)
        rest = self._between - self._among @ gains[:, None]
        slopes = self._own - np.einsum("mkdc,mdc->mkc", self._between + rest, gains)
        variance = np.einsum("mk,mkc->cm", variances, slopes)
        freedom = 2 * variance**2 / np.einsum("mic,mij,mjc->cm", slopes, certainty, slopes)
        added = np.einsum("mij,midc,mjdc->cm", certainty, rest, precision[:, None] @ rest)
        return (
            np.einsum("mdc,md->cm", gains, scores),
            np.sqrt(np.maximum(variance + 2 * self._weighted * added, 0)),
            freedom.clip(1, self._freedom),
        )

    def _information(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores' inverse covariance, and Fisher's information on the variances."""
        precision = np.linalg.inv(np.tensordot(variances, self._among, 1))
        parts = precision[:, None] @ self._among
        information = np.einsum("miab,mjba->mij", parts, parts)
        information[:, 0, 0] += self._plain / variances[:, 0] ** 2
        return precision, information / 2

    def _reml(self, scores: np.ndarray) -> np.ndarray:
        """Return (measures, variances) by Fisher scoring. A step that does harm is halved."""
        rest = np.maximum(self._freedom - np.square(scores).sum(axis=1), 0) * bool(self._plain)
        trial = np.full((len(scores), len(self._among)), 1 / len(self._among))
        best, least = trial.copy(), np.full(len(scores), np.inf)
        rows, shift = np.arange(len(scores)), self._shift
        for _ in range(_ITERATIONS):
            precision, information = self._information(own := trial[rows])
            weighted = np.einsum("mab,mb->ma", precision, scores[rows])
            deviance = (weighted * scores[rows]).sum(axis=1) - np.linalg.slogdet(precision)[1]
            deviance += self._plain * np.log(own[:, 0]) + rest[rows] / own[:, 0]
            squares = np.einsum("kma,ma->mk", weighted @ self._among, weighted)
            squares[:, 0] += rest[rows] / own[:, 0] ** 2
            step = _nonnegative(shift.T @ information @ shift, squares / 2 @ shift)
            step[:, 0] = np.maximum(step[:, 0], _LEAST_VARIANCE)
            step = step @ shift.T
            better = deviance <= least[rows]
            best[rows[better]], least[rows[better]] = own[better], deviance[better]
            trial[rows] = np.where(better[:, None], step, (own + best[rows]) / 2)
            moved = np.abs(trial[rows] - best[rows]).sum(axis=1) / np.abs(best[rows]).sum(axis=1)
            if not len(rows := rows[moved > _SETTLED]):
                break
        return best


def _norms(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=1)


def _scaled(matrices: np.ndarray) -> np.ndarray:
    """Give (count, size, size) matrices a unit diagonal, since variances differ by many orders."""
    scales = np.sqrt(np.einsum("mii->mi", matrices))
    return matrices / (scales[:, :, None] * scales[:, None])


def _nonnegative(matrices: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Solve small systems as nearly as can be with no negative unknown, by trying each subset."""
    scales, size = np.sqrt(np.einsum("mii->mi", matrices)), targets.shape[1]
    free = np.array(list(product([True, False], repeat=size)))[:-1]
    systems = _scaled(matrices)[:, None] * (free[:, :, None] & free[:, None])
    systems += np.eye(size) * (~free[:, None] + 1e-12)
    sides = (targets / scales)[:, None] * free
    solutions = np.linalg.solve(systems, sides[..., None])[..., 0]
    # The answer has no negative unknown, and would gain by freeing none of the others.
    pulls = (targets / scales)[:, None] - solutions @ _scaled(matrices)
    faults = np.where(free, -solutions, pulls).clip(min=0).sum(axis=2)
    return solutions[np.arange(len(targets)), faults.argmin(axis=1)].clip(min=0) / scales
