"""Groups compared by a linear model, with covariates, interactions and random effects.

Every test is of one number: a difference between two groups, or how that differs between two
levels of another column. Its model is fitted to those groups and levels alone, so it assumes
nothing of the others, such as that all days are equally alike.

The model's p holds for normal values of equal spread. So a measure that it finds must also pass
the tests of `contrast_means`, on the animals' values with the covariates taken out.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from ethosplat.compare.dots import BY, Dots, indicators, known_mean
from ethosplat.compare.means import LEVEL, aligned, contrast_means, holm_within
from ethosplat.compare.mixed import InestimableError, MixedModel
from ethosplat.compare.permutation import Contrast, effect_sizes, equal_spread_error, least_p
from ethosplat.compare.relabeling import Relabeling
from ethosplat.wording import listed


class Question(NamedTuple):
    """Whether ``second`` is unlike ``first``, or whether that depends on the column ``across``.

    With ``additive``, the model lets the difference depend on no other column.
    """

    first: str
    second: str
    across: str = ""
    levels: tuple[str, ...] = ()
    additive: bool = False

    def concerns(self, dots: Dots) -> np.ndarray:
        """Return a mask of the dots that bear on it."""
        mask = np.isin(dots.groups, [self.first, self.second])
        return mask & np.isin(dots.crossed[self.across], self.levels) if self.across else mask

    def counts(self, dots: Dots) -> np.ndarray:
        """Return the number of units in each group, as (groups, levels) for an interaction."""
        at = [dots.crossed[self.across] == own for own in self.levels] or [True]
        members = (dots.groups == group for group in (self.first, self.second))
        return np.array([[len(set(dots.units[group & own])) for own in at] for group in members])

    def least_p(self, dots: Dots) -> float:
        """Return the smallest p that so few units allow."""
        first, second = (set(dots.units[dots.groups == g]) for g in (self.first, self.second))
        return least_p(len(first), len(second), len(first & second))


def obstacle(dots: Dots, question: Question, unit: str) -> str | None:
    """Say why a question cannot be answered from the dots that it concerns, if that is so."""
    if question.counts(dots).min() < 2:
        return f"each combination takes two {unit}s or more"
    try:
        _model(dots, question)
    except InestimableError as error:
        if error.random:
            cluster = error.random.partition(BY)[0]
            return (
                f"a difference between the groups cannot be told from one between their "
                f"{cluster}s. That takes more {cluster}s, or groups that share them"
            )
        terms = dots.covariates | {c: indicators(own) for c, own in dots.crossed.items()}
        second = (dots.groups == question.second).astype(float)
        for column, own in terms.items():
            own = np.column_stack([own, np.ones(len(own))])
            if np.allclose(own @ np.linalg.lstsq(own, second)[0], second):
                return f"{column} gives the group away, so their effects cannot be told apart"
        return f"too few {unit}s are left to tell the groups apart from {listed(terms)}"
    return None


@np.errstate(invalid="ignore", divide="ignore")
def answer(
    dots: Dots, values: np.ndarray, question: Question, sets: Sequence[np.ndarray], seed: int
) -> dict[str, np.ndarray]:
    """Test (dots, measures) values, and return the columns of a `Contrast` and a few more.

    Means are adjusted, so that they differ by the estimate. An interaction has none, but the
    difference at each level. A measure with too few values for the model is NaN.
    """
    estimates = np.full((3, 1 + len(question.levels), values.shape[1]), np.nan)
    counts, deviation = np.zeros((2, values.shape[1]), int), np.full(values.shape[1], np.nan)
    residuals, patterns = np.full(values.shape, np.nan), defaultdict[bytes, list[int]](list)
    floors = np.zeros(values.shape[1])
    for measure, known in enumerate(np.isfinite(values.T)):
        patterns[known.tobytes()].append(measure)
    for measures in patterns.values():
        own = dots.take(known := np.isfinite(values[:, measures[0]]))
        counts[:, measures] = Question(question.first, question.second).counts(own)
        try:
            model = _model(own, question) if question.counts(own).min() >= 2 else None
        except InestimableError:
            continue
        if model:
            fitted = model.fit(values[np.ix_(known, measures)])
            estimates[..., measures], deviation[measures] = fitted[:3], fitted.deviation
            residuals[np.ix_(known, measures)] = fitted.residuals
            # An exact fit has a p of 0, and says nothing of the cages. So their number bounds it.
            if own.random and (exact := (fitted.deviation == 0) & (fitted.value[0] != 0)).any():
                floors[measures] = exact * Relabeling(*question[:2], own, seed).least_p

    difference, error, freedom = estimates[:, 0]
    p = np.where(difference == 0, 1, 2 * stdtr(freedom, -np.abs(difference / error)))
    p = np.maximum(p, floors)
    corrected = holm_within(p, sets)
    if (at_stake := corrected <= LEVEL).any():
        first, second, pairs = _adjusted(dots, question, residuals, difference, error)
        plain = contrast_means(first, second, pairs, seed, sets, freedom).p_corrected
        corrected[at_stake] = np.maximum(corrected, np.nan_to_num(plain, nan=1))[at_stake]
    base = known_mean(values - np.outer(dots.groups == question.second, difference))
    means = np.nan * counts if question.across else (base, base + difference)
    effects = effect_sizes(difference, error, freedom, deviation, counts.sum(axis=0))
    found = Contrast._make([*counts, *means, *effects, p, corrected])
    columns = found._asdict() | {"freedom": freedom}
    for side, (value, spread, own_freedom) in zip(
        ("first", "second"), estimates.swapaxes(0, 1)[1:], strict=False
    ):
        name, reach = f"at_{side}_level", stdtrit(own_freedom, 0.975) * spread
        columns |= {name: value, f"{name}_low": value - reach, f"{name}_high": value + reach}
    return columns


def _model(dots: Dots, question: Question) -> MixedModel:
    """Build the model. A group's effect is the plain mean over the levels that hold both groups."""
    second = (dots.groups == question.second).astype(float)[:, None]
    terms, weights = [dots.nuisance(), second], dict[str, np.ndarray]()
    for column, levels in dots.crossed.items():
        if column == question.across or not question.additive:
            own = indicators(levels)
            both = (second * own).any(axis=0) & ((1 - second) * own).any(axis=0)
            terms.append(second * own)
            weights[column] = both / max(both.sum(), 1)
    rows = [weights]
    if question.across:
        order = np.array(list(dict.fromkeys(dots.crossed[question.across])))
        rows = [weights | {question.across: order == level} for level in question.levels]
    contrasts = np.array([np.r_[np.zeros(terms[0].shape[1]), 1, *row.values()] for row in rows])
    if question.across:
        contrasts = np.vstack([contrasts[1] - contrasts[0], contrasts])
    # Partners may also be less alike than strangers, as when one chases and the other flees.
    strata = dots.strata()
    random = strata | {
        name: own for name, own in dots.random.items() if not (strata and name == dots.unit)
    }
    # Unlike kinds of units each have few for their variance, and a chance low one would take over.
    return MixedModel(np.hstack(terms), random, contrasts, strata, len(set(dots.kinds())) == 1)


def _adjusted(
    dots: Dots, question: Question, residuals: np.ndarray, difference: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return `aligned` groups of the units' residuals, with the model's estimate and error.

    So they differ as much as the model says, but keep each measure's skew, ties and spreads.
    """
    if question.across:
        later = dots.crossed[question.across] == question.levels[1]
        residuals = residuals * np.where(later, 1, -1)[:, None]
    table = pd.DataFrame(residuals).groupby([dots.groups, dots.units]).mean()
    sides = (table.loc[group] for group in (question.first, question.second))
    first, second, pairs = aligned(*(side - side.mean() for side in sides))
    scale = np.nan_to_num(error / equal_spread_error(first, second, pairs), posinf=0)
    return first * scale, second * scale + difference, pairs
