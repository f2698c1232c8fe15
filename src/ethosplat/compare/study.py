"""What is compared, be it a project's recordings or the rows of a table."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd

from ethosplat.compare.primary import primary_of
from ethosplat.measurements.social import WHOLE_GROUP
from ethosplat.measurements.source import Key
from ethosplat.measurements.table import Measurements
from ethosplat.project import groups
from ethosplat.project.design import ComparisonsConfig
from ethosplat.project.plan import Plan


@dataclass(frozen=True)
class Study:
    """Recordings with their cells and measures, and the design by which to compare them.

    Attributes
    ----------
    cells
        By column and recording, of excluded recordings too. There is a column ``animal``.
    used
        The recordings that are fit to be compared.
    pooled
        Returns the (measures,) values of some recordings of one animal.
    steps
        Each used recording's steps, and how many of them were excluded.
    whole_posture
        Whether the test of whole posture is made too, and so needs its place in the correction.
    together
        The group that each member was filmed in, of excluded recordings too.
    shared
        The measures that are one number for all who were filmed together.
    """

    design: ComparisonsConfig
    cells: groups.Cells
    used: Collection[str]
    measures: pd.MultiIndex
    pooled: Callable[[tuple[str, ...]], np.ndarray]
    steps: Mapping[str, tuple[int, int]]
    primary: Sequence[Key] = ()
    seed: int = 0
    whole_posture: bool = False
    together: Mapping[str, str] = field(default_factory=dict)
    shared: Collection[Key] = ()

    @classmethod
    def of(cls, plan: Plan, measurements: Measurements) -> Study:
        """Take a project's measures and design."""
        table, design = measurements.recordings, plan.config.comparisons
        keys, tallies = list(table.columns), measurements.tallies

        @cache
        def pooled(names: tuple[str, ...]) -> np.ndarray:
            values = measurements.pooled(names)
            return np.array([values[key] for key in keys], float)

        return cls(
            design,
            groups.cells_of(plan),
            set(table.index),
            table.columns,
            pooled,
            {name: (own.steps, own.excluded_steps) for name, own in tallies.items()},
            primary_of(plan, keys),
            plan.config.model.seed,
            whole_posture=True,
            together=groups.together_of(plan),
            shared=[key for key in keys if key[0] == WHOLE_GROUP],
        ).with_homes()

    def with_homes(self) -> Study:
        """Fill in an animal's empty cells of its cage or the like, if its other rows name one."""
        cells, animals, design = dict(self.cells), self.cells["animal"], self.design
        if self.together and design.unit == groups.TOGETHER:  # That needs no asking for.
            design = design.model_copy(update={"unit": "animal"})
        for column in (*self.clusters, design.unit):
            homes = dict[str, set[str]]()
            for name, cell in cells[column].items():
                homes.setdefault(animals[name], set()).add(cell)
            only = {animal: own.pop() for animal, own in homes.items() if animal and len(own) == 1}
            filled = {name: only[animal] for name, animal in animals.items() if animal in only}
            cells[column] = {**cells[column], **filled}
        return replace(self, cells=cells, design=design)

    def with_measures(self, keys: Collection[Key]) -> Study:
        """Keep only some of the measures."""
        kept = np.array([key in keys for key in self.measures], bool)
        return replace(
            self, measures=self.measures[kept], pooled=lambda names: self.pooled(names)[kept]
        )

    def cluster_of(self, column: str, name: str) -> str:
        """Return a recording's cage or the like. An animal without one stands alone."""
        return self.cells[column].get(name) or f"({self.cells['animal'][name]})"

    @property
    def columns(self) -> list[str]:
        """The columns that are not the same throughout, but for names of animals and groups."""
        varied = (column for column, cells in self.cells.items() if len(set(cells.values())) > 1)
        return [column for column in varied if column != "animal" and not self._is_together(column)]

    @property
    def clusters(self) -> list[str]:
        """The columns that are random effects."""
        if (named := self.design.random_effects) is None:
            return [column for column in self.columns if groups.is_cluster(column)]
        return [column for column in named if not self._is_together(column)]

    def _is_together(self, column: str) -> bool:
        return bool(self.together) and column == groups.TOGETHER

    @property
    def sets(self) -> list[np.ndarray]:
        """The (measures,) masks within which p is corrected: primary ones, and the others."""
        chosen = np.array([key in self.primary for key in self.measures], bool)
        return [mask for mask in (chosen, ~chosen) if mask.any()]

    def groups_of(self, column: str) -> tuple[dict[str, str], bool]:
        """Return each recording's group, and whether numbers were split at their median for that.

        Groups come in the sheet's order, but numbered sessions in their own.
        """
        cells = dict(self.cells[column])
        if column == self.design.repeated:
            numbers = groups.as_numbers(cells) or {}
            return dict(sorted(cells.items(), key=lambda item: numbers.get(item[0], 0))), False
        return (cells, False) if column in self.clusters else _halved(cells, self.cells["animal"])


def groups_of(plan: Plan, column: str) -> tuple[dict[str, str], bool]:
    """Like `Study.groups_of`, for a column that has no part in the design."""
    return _halved(groups.values_of(plan, column), groups.values_of(plan, "animal"))


def _halved(cells: dict[str, str], animals: Mapping[str, str]) -> tuple[dict[str, str], bool]:
    if not groups.is_continuous(cells, animals):
        return cells, False
    numbers = groups.as_numbers(cells) or {}
    middle = np.median([value for _, value in {(animals[n], v) for n, v in numbers.items()}])
    return {n: f"{'above' if v > middle else 'up to'} {middle:g}" for n, v in numbers.items()}, True
