"""A comparison's observations: a dot for each animal, or cage, in each group and session."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from ethosplat.compare.study import Study
from ethosplat.project import groups

BY = " \N{MULTIPLICATION SIGN} "
"""Joins two columns in the name of a term."""
_FEWEST_LEVELS = 4  # of a stratum. Fewer say too little of a variance of their own.
_EXACT = 1e-9  # below which a number of about unit size is rounding error


class Model(NamedTuple):
    """The columns that a comparison allows for, beside its own.

    Attributes
    ----------
    unit
        What a dot stands for.
    covariates, slopes
        The columns that are adjusted for, and those of them that hold numbers.
    crossed
        The columns on which the difference may depend.
    random
        Those with a random intercept, alone or at each level of another.
    additive
        Whether the design is too small to let the difference depend on the crossed columns.
    """

    unit: str = "animal"
    covariates: tuple[str, ...] = ()
    slopes: tuple[str, ...] = ()
    crossed: tuple[str, ...] = ()
    random: tuple[str, ...] = ()
    additive: bool = False

    @property
    def plain(self) -> bool:
        """Whether the dots can be compared as they are."""
        return not (self.covariates or self.crossed or set(self.random) - {self.unit})


class Dots(NamedTuple):
    """Arrays with a row for each dot.

    Attributes
    ----------
    units, groups
        Its animal or cage, and its group.
    recordings
        Those of each of its animals.
    crossed
        By column, its level.
    covariates
        By column, (dots, 1) numbers or (dots, levels) shares.
    random
        By column, (dots, levels) shares.
    together
        Whether any of its animals was filmed with others.
    unit
        The units' column.
    """

    units: np.ndarray
    groups: np.ndarray
    recordings: list[list[tuple[str, ...]]]
    crossed: dict[str, np.ndarray]
    covariates: dict[str, np.ndarray]
    random: dict[str, np.ndarray]
    together: np.ndarray
    unit: str

    def take(self, mask: np.ndarray) -> Dots:
        """Return those where a (dots,) mask is true."""
        return Dots(
            self.units[mask],
            self.groups[mask],
            [self.recordings[row] for row in np.flatnonzero(mask)],
            {column: own[mask] for column, own in self.crossed.items()},
            {column: own[mask] for column, own in self.covariates.items()},
            {column: own[mask][:, own[mask].any(axis=0)] for column, own in self.random.items()},
            self.together[mask],
            self.unit,
        )

    def values(self, study: Study) -> np.ndarray:
        """Return the (dots, measures) means of their animals, of which each weighs the same."""
        return np.array([known_mean([*map(study.pooled, own)]) for own in self.recordings])

    def nuisance(self) -> np.ndarray:
        """Return (dots, terms) of the constant, the covariates and the crossed columns' levels."""
        levels = map(indicators, self.crossed.values())
        return np.hstack([np.ones((len(self.units), 1)), *self.covariates.values(), *levels])

    def kinds(self) -> np.ndarray:
        """Return (dots,) 2 in a filmed group with both values, 1 in another, and 0 if alone."""
        values = {unit: len(set(self.groups[self.units == unit])) for unit in set(self.units)}
        return self.together * np.array([values[unit] for unit in self.units])

    def strata(self) -> dict[str, np.ndarray]:
        """Return the (dots, levels) terms by which the dots of animals filmed together vary.

        The first is the unit, and each further one its own change over a column. Each of the
        `kinds` gets them apart. Each is less the terms before, and what is left is the residual.
        """
        found, spanned = dict[str, np.ndarray](), np.zeros((len(self.units), 0))
        kinds, least = self.kinds(), min(_FEWEST_LEVELS, len(set(self.units)) / 2)
        for levels in (self.units, self.groups, *self.crossed.values()) if kinds.any() else ():
            term = indicators(list(zip(self.units, levels, strict=True)))
            for kind in np.unique(kinds)[::-1]:
                own = term[:, term[kinds >= kind].any(axis=0)]
                size, whole = (_span(spanned, part).shape[1] for part in (own, term))
                if min(size - spanned.shape[1], whole - size or least, len(own) - size) >= least:
                    found[f"{self.unit}{BY}{len(found)}"] = own - spanned @ (spanned.T @ own)
                    spanned = _span(spanned, own)
        return found


def _span(*terms: np.ndarray) -> np.ndarray:
    return orth(np.hstack(terms), _EXACT)


def model_of(study: Study, factor: str) -> Model:
    """Return all that the design says to allow for, whether or not it makes a difference."""
    design = study.design
    crossed = [c for pair in design.interactions if factor in pair for c in pair]
    if factor == design.repeated:
        sessions = study.cells[factor].keys() & study.used
        crossed += [c for c in design.factors if sessions <= study.cells[c].keys()]
    elif design.repeated:
        crossed.append(design.repeated)
    crossed = [c for c in dict.fromkeys(crossed) if c != factor]
    covariates = [c for c in design.covariates if c not in (factor, *crossed)]
    numeric = [c for c in covariates if groups.as_numbers(study.cells[c])]
    slopes = [c for c in numeric if not groups.holds_names(design, c)]
    random = dict.fromkeys([*study.clusters, design.unit, "animal"])
    fixed = factor, *crossed, *covariates
    clusters = tuple(c for c in random if c not in fixed or c == design.unit)
    return Model(design.unit, tuple(covariates), tuple(slopes), tuple(crossed), clusters)


def lay_out(study: Study, model: Model, cells: Mapping[str, str]) -> tuple[Dots, Model]:
    """Gather the recordings that ``cells`` gives a group, and drop from the model what is idle."""
    animals, names = study.cells["animal"], list(cells)
    levels = {column: study.groups_of(column)[0] for column in model.crossed}
    levels = {c: own for c, own in levels.items() if len({own[name] for name in names}) > 1}
    gathered = defaultdict[tuple[str, ...], dict[str, tuple[str, ...]]](dict)
    for name, group in cells.items():
        own = gathered[
            study.cluster_of(model.unit, name), group, *(levels[c][name] for c in levels)
        ]
        own[animals[name]] = (*own.get(animals[name], ()), name)
    units, members, *crossed = (np.array(part, object) for part in zip(*gathered, strict=True))
    shares, places = np.zeros((len(units), len(names))), {n: k for k, n in enumerate(names)}
    for row, own in enumerate(gathered.values()):
        for recordings in own.values():
            shares[row, [places[name] for name in recordings]] = 1 / len(own) / len(recordings)

    covariates, random = {}, {}
    for column in model.covariates:
        if column in model.slopes:
            numbers = groups.as_numbers(study.cells[column]) or {}
            terms = np.array([[numbers[name]] for name in names])
            terms = (terms - terms.mean()) / (np.ptp(terms) or 1)
        else:
            terms = indicators([study.cells[column][name] for name in names])
        if np.ptp(shares @ terms, axis=0).max() > _EXACT:
            covariates[column] = shares @ terms
    for column in model.random:
        terms = shares @ indicators([study.cluster_of(column, name) for name in names])
        # It counts if it ties units together, or else if it is the unit and ties its dots.
        holders = terms if column == model.unit else indicators(list(units)).T @ terms
        if (np.count_nonzero(holders, axis=0) > 1).any():
            random[column] = terms
    dots = Dots(
        units,
        members,
        [list(own.values()) for own in gathered.values()],
        dict(zip(levels, crossed, strict=True)),
        covariates,
        random,
        shares @ [name in study.together for name in names] > 0,
        model.unit,
    )
    slopes = tuple(column for column in model.slopes if column in covariates)
    return dots, Model(model.unit, tuple(covariates), slopes, tuple(levels), tuple(random))


def with_changes(dots: Dots, model: Model, columns: Mapping[str, np.ndarray]) -> tuple[Dots, Model]:
    """Give each cage its own change over those ``columns`` whose (dots,) levels change in a unit.

    A cage's intercept cancels in its animals' changes, which would then pass for independent.
    """
    random = dict(dots.random)
    for column, levels in columns.items():
        if len(set(zip(dots.units, levels, strict=True))) > len(set(dots.units)):
            for cluster in (c for c in dots.random if c not in ("animal", model.unit)):
                parts = [dots.random[cluster] * own[:, None] for own in indicators(levels).T]
                random[cluster + BY + column] = np.hstack(parts)
    return dots._replace(random=random), model._replace(random=tuple(random))


def indicators(labels: Sequence[Hashable] | np.ndarray) -> np.ndarray:
    """Return (labels, levels) ones and zeros, with the levels in the order of their first use."""
    places = {label: k for k, label in enumerate(dict.fromkeys(labels))}
    return np.eye(len(places))[[places[label] for label in labels]]


@np.errstate(invalid="ignore")
def known_mean(rows: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """Average rows without their unknown values. A column that has no others is NaN."""
    known = np.isfinite(rows)
    return np.where(known, rows, 0).sum(axis=0) / known.sum(axis=0)
