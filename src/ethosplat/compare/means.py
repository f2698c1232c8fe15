"""Groups of animals compared as they are, by two tests of which the larger p counts."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr

from ethosplat.compare.permutation import Contrast, contrast, least_p
from ethosplat.compare.unequal_variance import behrens_fisher_p, holm

LEVEL = 0.05  # of significance


def contrast_groups(
    values: pd.DataFrame,
    names: list[str],
    seed: int,
    sets: Sequence[np.ndarray] = (),
    pairs: Sequence[tuple[str, str]] = (),
) -> tuple[pd.DataFrame, float]:
    """Test each pair of groups, or only ``pairs``, with Bonferroni's correction for the pairs.

    ``values`` is indexed by group and animal, and ``sets`` is as for `contrast_means`.

    Returns
    -------
    tests, least
        The latter is the smallest corrected p that the design allows.
    """
    tables, floors, pairs = [], [], pairs or list(combinations(names, 2))
    for a, b in pairs:
        first, second, shared = aligned(*(values.xs(name, level="group") for name in (a, b)))
        found = contrast_means(first, second, shared, seed, sets)
        found = found._replace(p_corrected=np.minimum(found.p_corrected * len(pairs), 1))
        tables.append(
            values.columns.to_frame(index=False).assign(first=a, second=b, **found._asdict())
        )
        floors.append(least_p(len(first), len(second), shared) * len(pairs))
    return pd.concat(tables, ignore_index=True), min(*floors, 1)


def aligned(first: pd.DataFrame, second: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, int]:
    """Return two groups' values with the animals that are in both first, and how many those are."""
    both = first.index.intersection(second.index)
    ordered = (pd.concat([g.loc[both], g.drop(both)]).to_numpy(float) for g in (first, second))
    return next(ordered), next(ordered), len(both)


def contrast_means(
    first: np.ndarray,
    second: np.ndarray,
    pairs: int,
    seed: int,
    sets: Sequence[np.ndarray] = (),
    freedom: np.ndarray | None = None,
) -> Contrast:
    """Like `contrast`, but each p is raised to that of a test that allows for unequal spread.

    ``sets`` are (measures,) masks that divide the measures. Each is corrected within itself.
    With a model's (measures,) degrees of ``freedom``, the groups count as only so large.
    """
    sets = sets or [np.ones(first.shape[1], bool)]
    parts = [contrast(first[:, own], second[:, own], pairs, seed) for own in sets]
    order = np.argsort(np.concatenate([np.flatnonzero(own) for own in sets]))
    found = Contrast(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))
    tested, own = np.isfinite(found.p), np.full(len(found.p), np.nan)
    counts, t = np.stack([found.n_first, found.n_second])[:, tested], found.t[tested]
    if pairs == len(first) == len(second):
        own[tested] = np.nan_to_num(2 * stdtr(counts.min(axis=0) - 1, -np.abs(t)))
    else:
        variances = [np.nanvar(group[:, tested], axis=0, ddof=1) for group in (first, second)]
        if freedom is not None:
            counts = (counts * (freedom[tested] + 2) / counts.sum(axis=0)).clip(2, counts)
        own[tested] = behrens_fisher_p(counts, np.stack(variances), t)
    corrected = np.maximum(found.p_corrected, holm_within(own, sets))
    return found._replace(p=np.maximum(found.p, own), p_corrected=corrected)


def holm_within(p: np.ndarray, sets: Sequence[np.ndarray]) -> np.ndarray:
    """Correct p values within each of some masks. Those that are NaN stay so, and do not count."""
    corrected = p.copy()
    for own in sets:
        corrected[own & np.isfinite(p)] = holm(p[own & np.isfinite(p)])
    return corrected
