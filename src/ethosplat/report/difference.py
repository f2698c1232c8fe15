"""The test of whole postures with its picture, for the report and for Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ethosplat.compare.columns import compare_study
from ethosplat.compare.comparison import compare_by
from ethosplat.compare.means import LEVEL
from ethosplat.compare.relabeling import Relabeling
from ethosplat.compare.results import Comparison
from ethosplat.compare.shape_difference import ShapeDifference, compare_shapes, summarize_recording
from ethosplat.compare.shape_offsets import Summary
from ethosplat.compare.study import Study
from ethosplat.errors import InputError
from ethosplat.measurements.table import measure_cohort
from ethosplat.project.plan import Plan
from ethosplat.report.figures.difference import plot_difference
from ethosplat.store.files import replacing
from ethosplat.wording import listed, suggest

TOO_FEW = "Whole postures were not compared, since too few animals' splats enclose a body."
_FORMATS = (".svg", ".png", ".pdf")

Summaries = Callable[[str], Summary | None]
"""Gives a recording's mean shapes by its name."""


@dataclass(frozen=True)
class PostureDifference:
    """How the second of two groups holds its body, against the first.

    Attributes
    ----------
    p
        The test's, which allows for every place on the body.
    p_all_columns
        It allows for all else that the report tests too.
    finding
        Whether that is 0.05 or less, and the test is not exploratory.
    description
        What is marked, in plain words, or empty if nothing is.
    """

    first: str
    second: str
    p: float
    p_all_columns: float
    finding: bool
    description: str
    shape: ShapeDifference = field(repr=False)

    @classmethod
    def of(
        cls, comparison: Comparison, design: Relabeling, summaries: Summaries
    ) -> PostureDifference | None:
        """Test one pair of a comparison's groups, unless too few of their animals show a body."""
        found = compare_shapes({name: summaries(name) for name in design.recordings}, design)
        if found is None:
            return None
        overall = min(found.p * comparison.whole_posture_factor, 1)
        finding = bool(comparison.whole_posture_counts and overall <= LEVEL)
        return cls(found.first, found.second, found.p, overall, finding, found.description, found)

    @property
    def map(self) -> pd.DataFrame:
        """A row for each place of the skin, with both groups' points, their distance and its p."""
        return self.shape.map

    @property
    def bodies(self) -> np.ndarray:
        """(2, stations, angles, xyz) each group's typical skin, in mm from the floor."""
        return self.shape.bodies

    @property
    def verdict(self) -> str:
        """The result in one sentence."""
        if self.finding:
            return f"The postures differ (corrected p = {self.p_all_columns:.2g})."
        if self.description:
            return (
                f"A lead, but no finding: p = {self.p:.2g} allows for the whole body, and not for "
                "the report's other tests."
            )
        return f"No difference of posture was found (p = {self.p:.2g})."

    def save(self, path: str | PathLike[str]) -> None:
        """Write the picture, as SVG, PNG or PDF by the file's ending."""
        if (path := Path(path)).suffix.lower() not in _FORMATS:
            raise InputError(f"{path} must end in one of {listed(_FORMATS)}.")
        with replacing(path) as draft:
            plot_difference(self.shape, f"{self.verdict}\n{self.description}".strip(), draft)


def open_shapes(plan: Plan) -> Summaries:
    """Return a reader that sums up each recording once, when it is first asked for."""
    return cache(partial(summarize_recording, plan))


def posture_difference(
    project: str | PathLike[str], column: str, first: str | None = None, second: str | None = None
) -> PostureDifference:
    """Test whether two groups of a finished project hold their bodies differently, and where.

    Parameters
    ----------
    project
        The project's folder.
    column
        The sheet's column that forms the groups.
    first, second
        The groups. Differences are the second's less the first's. If there are just two, they may
        be left out, and then come in the sheet's order.

    Examples
    --------
    >>> found = ethosplat.posture_difference("lab", "genotype", "wt", "ko")
    >>> found.p, found.description
    >>> found.save("genotype.pdf")
    """
    plan = Plan.of_last_run(project)
    study = Study.of(plan, measure_cohort(plan))
    comparisons = [own for own in compare_study(study) if not own.across]
    by_column = {name: own for own in comparisons for name in (own.column, *own.equivalent)}
    if column not in by_column:
        advice = suggest(column, by_column) if by_column else "Add one, and run `ethosplat run`."
        raise InputError(f"The last run compared no groups by a column `{column}`. {advice}")
    comparison = by_column[column]
    if not comparison.designs:
        raise InputError(f"`{column}`: {' '.join(comparison.notes)}")
    # A column that forms the same groups as another has its own names for them.
    designs = (comparison if column == comparison.column else compare_by(study, column)).designs
    design = _chosen(designs, first, second)
    if (found := PostureDifference.of(comparison, design, open_shapes(plan))) is None:
        raise InputError(f"`{column}`: {TOO_FEW}")
    return found


def _chosen(designs: Sequence[Relabeling], first: str | None, second: str | None) -> Relabeling:
    """Return the one pair of groups that fits the names, in their order."""
    turned = [own._replace(first=own.second, second=own.first) for own in designs]
    fitting = [
        own
        for own in ([*designs, *turned] if (first, second) != (None, None) else designs)
        if all(
            asked is None or str(asked).casefold() == name.casefold()
            for asked, name in ((first, own.first), (second, own.second))
        )
    ]
    if len(fitting) != 1:
        names = dict.fromkeys(name for own in designs for name in (own.first, own.second))
        raise InputError(f"Name two of these groups as `first` and `second`: {listed(names)}.")
    return fitting[0]
