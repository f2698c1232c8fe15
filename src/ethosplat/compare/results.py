"""What a comparison finds, once all else that was tested is allowed for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ethosplat.compare.dots import BY, Model
from ethosplat.compare.means import LEVEL
from ethosplat.compare.primary import WHOLE_POSTURE
from ethosplat.compare.relabeling import Relabeling
from ethosplat.measurements.source import Key

_WHOLE_SHARE = 0.2  # of the level of significance, which the test of whole posture gets


class Comparison(NamedTuple):
    """The results of one column, or of its interaction with the column ``across``.

    Attributes
    ----------
    groups
        A row for each group: its animals, recordings and steps, and those that were excluded.
    values
        A column for each measure, and a row for each animal (or other unit) in each group, indexed
        by both. For an interaction, one of the ``levels`` of ``across`` is a third.
    tests
        A row for each measure and pair of groups, and of levels. ``p_corrected`` allows for all of
        them, and ``p_all_columns`` for all else that was tested too. Primary measures are
        corrected apart from the others.
    notes
        What limits the comparison, or why there is none.
    equivalent
        Other columns that form the same groups.
    least_p
        The smallest ``p_corrected`` that so few animals allow.
    clusters
        By column, the cage or litter of each group's animals.
    designs
        Each pair of groups, for the test of whole posture.
    split
        The model's columns whose numbers were split at their median.
    whole_posture_factor
        What that test's p is multiplied by, to compare with ``p_all_columns``.
    """

    column: str
    groups: pd.DataFrame
    values: pd.DataFrame
    tests: pd.DataFrame
    notes: list[str]
    equivalent: tuple[str, ...] = ()
    least_p: float = 1
    across: str = ""
    levels: Sequence[str] = ()
    model: Model = Model()
    primary: tuple[Key, ...] = ()
    clusters: Mapping[str, Mapping[tuple[str, str], str]] = {}
    designs: Sequence[Relabeling] = ()
    split: Sequence[str] = ()
    whole_posture_factor: float = np.inf

    @property
    def title(self) -> str:
        """Its column, or both of an interaction."""
        return self.column + BY + self.across if self.across else self.column

    @property
    def whole_posture_counts(self) -> bool:
        """Whether the test of whole posture can be a finding, and is not exploratory."""
        return not self.primary or WHOLE_POSTURE in self.primary

    def among(self, columns: int) -> Comparison:
        """Allow for so many tested columns and for the test of whole posture, and mark findings."""
        if not len(self.tests):
            return self
        keys = zip(self.tests["family"], self.tests["measure"], strict=True)
        primary = np.array([key in self.primary for key in keys])
        named = WHOLE_POSTURE in self.primary
        share = 1 / len(self.primary) if named else _WHOLE_SHARE
        factor = len(self.designs) * columns / share or np.inf
        # It takes its share from the measures of its own kind, unless it could never use it.
        takes = any(design.least_p * factor <= LEVEL for design in self.designs)
        shares = np.where(takes & (primary == named), 1 - share, 1)
        p = np.minimum(self.tests["p_corrected"] * columns / shares, 1)
        finding = (p <= LEVEL) & (primary | (not self.primary))
        tests = self.tests.assign(p_all_columns=p, primary=primary, finding=finding)
        return self._replace(tests=tests, whole_posture_factor=factor)

    @property
    def findings(self) -> pd.DataFrame:
        """The tests that are significant after every correction and are not exploratory."""
        found = self.significant("p_all_columns")
        return found[found["finding"]]

    def significant(self, p: str) -> pd.DataFrame:
        """Return the tests that are significant by one of their p values, the strongest first."""
        found = self.tests[self.tests[p] <= LEVEL]
        return found.iloc[np.lexsort([-found["g"].abs(), found[p]])]
