"""Comparisons from Python, of a project or of any table."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ethosplat.compare.columns import compare_columns, compare_study
from ethosplat.compare.dots import known_mean
from ethosplat.compare.permutation import Contrast
from ethosplat.compare.primary import WHOLE_POSTURE, find_primary
from ethosplat.compare.results import Comparison
from ethosplat.compare.study import Study
from ethosplat.errors import InputError
from ethosplat.measurements.source import Key
from ethosplat.measurements.table import measure_cohort
from ethosplat.project import groups
from ethosplat.project.design import ComparisonsConfig
from ethosplat.project.loading import validate_section
from ethosplat.project.plan import Plan
from ethosplat.project.sheet import MAX_ROWS
from ethosplat.rig.patterns import composed

_NAMES = ["column", "across", "family", "measure", "first", "second", "first_level", "second_level"]
_AT_LEVELS = [f"at_{s}_level{end}" for s in ("first", "second") for end in ("", "_low", "_high")]
_COLUMNS = [*_NAMES, *Contrast._fields, "p_all_columns", "primary", "finding", "freedom"]


def compare_groups(project: str | PathLike[str], **design: Any) -> pd.DataFrame:
    """Compare the groups of a finished project, and return a row for each test.

    The sheet and the config are those of the last run. With no keyword, the tests are the report's.

    Parameters
    ----------
    project
        Its folder.
    **design
        Any of ``factors``, ``covariates``, ``interactions``, ``random_effects``, ``unit``,
        ``repeated`` and ``primary``, in place of that key of the config's `comparisons`.

    Returns
    -------
    tests
        As in the report's tables of tests, with the tested ``column``, and the column ``across``
        for an interaction. ``tests.attrs["notes"]`` holds what the report notes of each
        comparison. One that cannot be made has no rows, and gives a warning.

    Examples
    --------
    >>> tests = compare_groups("study", factors=["genotype"], covariates=["sex"])
    >>> tests[tests["finding"]][["measure", "difference", "p_all_columns"]]
    """
    plan = Plan.of_last_run(project)
    chosen = _design(plan.config.comparisons.model_dump() | design, groups.cells_of(plan))
    config = plan.config.model_copy(update={"comparisons": chosen})
    plan = plan.model_copy(update={"config": config})
    measured = measure_cohort(plan)
    # A report goes on without a primary measure that nothing gave, and says so. A call need not.
    find_primary(chosen.primary, [*measured.recordings.columns, WHOLE_POSTURE], "`primary` names")
    return _table(compare_columns(plan, measured))


def compare_table(
    values: pd.DataFrame, metadata: pd.DataFrame, seed: int = 0, **design: Any
) -> pd.DataFrame:
    """Compare any table of measures, as `compare_groups` does a project's.

    Parameters
    ----------
    values
        A row for each recording, and a column for each measure, named by text or by family and
        measure. Unknown values are NaN. An animal's rows in one group are averaged.
    metadata
        The same rows, by their index, with the columns of a sheet. Without a column or an index
        named ``animal``, each row is another animal. Rows with the same ``together`` were filmed
        together. A measure that is the same for all members of every such group counts as one
        number for the group.
    seed
        Seeds the permutations, if there are too many to try all.
    **design
        As for `compare_groups`.
    """
    numbers, measures = _measures(values)
    if not values.index.equals(metadata.index):
        if not metadata.index.is_unique or len(values.index.difference(metadata.index)):
            raise InputError("`metadata` needs one row for each row of `values`, by its index.")
        metadata = metadata.loc[values.index]
    names = list(map(str, values.index))
    names = names if len(set(names)) == len(names) else [f"row {k}" for k in range(len(names))]
    cells = _cells(metadata, names)
    anonymous, cells = "animal" not in cells, {"animal": {name: name for name in names}, **cells}
    rows, chosen = dict(zip(names, numbers, strict=True)), _design(design, cells)
    if chosen.repeated and anonymous:
        raise InputError("`repeated` needs a column `animal` in `metadata`. Say whose each row is.")
    tested = {*chosen.factors, *chosen.named_columns()["interactions"], chosen.repeated}
    together = {} if groups.TOGETHER in tested else cells.get(groups.TOGETHER, {})
    study = Study(
        chosen,
        cells,
        rows.keys(),
        measures,
        lambda own: known_mean([rows[name] for name in own]),
        dict.fromkeys(names, (0, 0)),
        find_primary(chosen.primary, measures, "`primary` names"),
        seed,
        together=together,
        shared=_shared(rows, measures, together),
    )
    return _table(compare_study(study.with_homes()))


def _shared(
    rows: Mapping[str, np.ndarray], measures: pd.MultiIndex, together: Mapping[str, str]
) -> list[Key]:
    """Return the measures in which groups differ, but never the members of one."""
    values = pd.DataFrame([rows[name] for name in together], columns=range(len(measures)))
    by_group = values.groupby(np.array([*together.values()]))
    alike = (by_group.nunique().max() == 1) & (by_group.count().max() > 1) & (values.nunique() > 1)
    return list(measures[alike])


def _measures(values: pd.DataFrame) -> tuple[np.ndarray, pd.MultiIndex]:
    if not values.size or len(values) > MAX_ROWS:
        raise InputError(f"`values` needs a column or more, and 1 to {MAX_ROWS:,} rows.")
    if values.columns.nlevels > 2 or not values.columns.is_unique:
        raise InputError("Give each column of `values` its own name, or its own family and name.")
    for name, kind in values.dtypes.items():
        if not pd.api.types.is_numeric_dtype(kind):
            raise InputError(f"`values` has a column `{name}` that is not of numbers. Drop it.")
    keys = [key if values.columns.nlevels == 2 else ("", key) for key in values.columns]
    index = pd.MultiIndex.from_tuples(
        [(str(family), str(name)) for family, name in keys], names=["family", "measure"]
    )
    return values.to_numpy(float, na_value=np.nan), index


def _cells(metadata: pd.DataFrame, names: list[str]) -> groups.Cells:
    """Read metadata as if it were the sheet."""
    cells = {}
    levels = [name for name in metadata.index.names if str(name).strip().lower() == "animal"]
    if levels and "animal" not in (str(title).strip().lower() for title in metadata):
        metadata = metadata.reset_index(levels[0])
    for title, own in metadata.items():
        if (column := composed(" ".join(str(title).lower().split()))) in cells:
            raise InputError(f"`metadata` has two columns named `{column}`. Keep one.")
        texts = {n: _text(cell) for n, cell in zip(names, own, strict=True) if not pd.isna(cell)}
        cells[column] = {n: text for n, text in groups.unified(texts, column).items() if text}
    if lacking := [name for name in names if name not in cells.get("animal", names)]:
        raise InputError(f"`metadata` names no animal for {lacking[0]}. Fill it in, or drop it.")
    return cells


def _text(cell: Any) -> str:
    fraction = isinstance(cell, float | np.floating)
    return np.format_float_positional(cell, trim="-") if fraction else composed(str(cell))


def _design(keys: dict[str, Any], cells: groups.Cells) -> ComparisonsConfig:
    design = validate_section("comparisons", ComparisonsConfig, keys)
    if problems := groups.design_problems(design, cells):
        raise InputError("\n".join(problems))
    return design


def _table(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    for comparison in (c for c in comparisons if not len(c.tests)):
        warnings.warn(f"By {comparison.title}: {' '.join(comparison.notes)}", stacklevel=3)
    parts = [c.tests.assign(column=c.column, across=c.across) for c in comparisons if len(c.tests)]
    parts = parts or [pd.DataFrame(columns=["primary", "finding"], dtype=bool)]
    table = pd.concat(parts, ignore_index=True).reindex(columns=_COLUMNS + _AT_LEVELS)
    table.attrs["notes"] = {comparison.title: comparison.notes for comparison in comparisons}
    return table
