"""Simulated studies of animals filmed together, with a strong effect of the group and none else.

A value is the sum of what the animal, its partners, its cage, the session and chance give. The
session has four times the variance of each of the others. Where partners are opposed, as when one
chases the other, the session raises one as much as it lowers the other, and so does a lasting
rank. The baseline is the same comparison with no column `together`.
"""

import warnings
from collections.abc import Iterable, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ethosplat import compare_table

MEASURES = 10
SESSION = 2.0  # standard deviations of an animal
EFFECT = 5.0  # likewise, in one measure
FIRST_SEED = 100


def sheet(sessions: Iterable[Sequence[str]], days: int = 1) -> pd.DataFrame:
    """Make rows of sessions' animals. `w1` is a wild type, `k1` a knockout and `s1` a stimulus."""
    rows = [
        {
            "animal": animal,
            "genotype": {"w": "wt", "k": "ko"}.get(animal[0]),
            "together": f"{number}-{day}" if len(animals) > 1 else None,
            "day": day,
        }
        for (number, animals), day in product(enumerate(sessions), range(1, days + 1))
        for animal in animals
    ]
    return pd.DataFrame(rows).drop(columns=["day"] * (days == 1))


def filmed(**counts: int) -> list[list[str]]:
    """Make sessions of fresh animals: ``filmed(wk=2, w=1)`` is two mixed pairs and a lone one."""
    kinds = [kind for kind, count in counts.items() for _ in range(count)]
    return [[f"{g}{number}.{k}" for k, g in enumerate(kind)] for number, kind in enumerate(kinds)]


def round_robins(**counts: int) -> list[Sequence[str]]:
    """Let every two animals of each of `filmed`'s sessions meet."""
    return [pair for animals in filmed(**counts) for pair in combinations(animals, 2)]


def caged(rows: pd.DataFrame, size: int) -> pd.DataFrame:
    """House the animals in their order."""
    return rows.assign(cage=pd.factorize(rows["animal"])[0] // size)


def weighed(rows: pd.DataFrame) -> pd.DataFrame:
    """Give each animal a weight that has no effect."""
    animals = pd.factorize(rows["animal"])[0]
    return rows.assign(weight=np.random.default_rng(0).normal(25, 2, len(rows)).round(1)[animals])


class Design(NamedTuple):
    """Its sheet, the config's keys, and whether partners are opposed."""

    rows: pd.DataFrame
    keys: tuple[tuple[str, Any], ...] = ()
    opposed: bool = False


_DAYS, _WEIGHT = (("repeated", "day"),), (("covariates", ["weight"]),)
_PURE, _MIXED, _ALL = filmed(ww=6, kk=6), filmed(wk=10), filmed(ww=3, wk=5, kk=3)
DESIGNS = {
    "6 wt pairs against 6 ko pairs": Design(sheet(_PURE)),
    "5 against 5 groups of two to four": Design(sheet(filmed(ww=3, wwww=2, kk=2, kkk=1, kkkk=2))),
    "10 pairs of a wt and a ko": Design(sheet(_MIXED)),
    "the same, opposed": Design(sheet(_MIXED), opposed=True),
    "the same, opposed, with a covariate": Design(weighed(sheet(_MIXED)), _WEIGHT, True),
    "the same, opposed, on 2 days": Design(sheet(_MIXED, 2), _DAYS, True),
    "pairs of all three kinds": Design(sheet(_ALL)),
    "all kinds, opposed, with a covariate": Design(weighed(sheet(_ALL)), _WEIGHT, True),
    "lone animals and pairs, unevenly": Design(sheet(filmed(w=6, ww=2, k=2, kk=5))),
    "lone animals and pairs of a wt and a ko": Design(sheet(filmed(w=4, k=4, wk=5))),
    "2 pairs to a cage, in 5 + 5 cages": Design(caged(sheet(filmed(ww=10, kk=10)), 4)),
    "6 against 6 pairs, on 2 days": Design(sheet(_PURE, 2), _DAYS),
    "pairs of all three kinds, on 2 days": Design(sheet(_ALL, 2), _DAYS),
    "all partners within 5 + 5 sets of four": Design(sheet(round_robins(wwww=5, kkkk=5))),
    "6 stimulus animals, each for 3 of one genotype": Design(
        sheet([f"{'wk'[k // 9]}{k}", f"s{k // 3}"] for k in range(18))
    ),
}


def draw(design: Design, rng: np.random.Generator, measures: int = MEASURES) -> np.ndarray:
    """Return (rows, measures) values in which the genotypes do not differ."""
    rows = design.rows

    def effect(column: pd.Series) -> np.ndarray:
        """An empty cell gets none."""
        codes = pd.factorize(column)[0]
        return rng.normal(size=(len(codes), measures))[codes] * (codes >= 0)[:, None]

    together = rows["together"].to_numpy()
    partners = (together[:, None] == together) & rows["together"].notna().to_numpy()
    partners &= ~np.eye(len(rows), dtype=bool)
    partners = partners / partners.sum(1, keepdims=True).clip(1)
    animal, session = effect(rows["animal"]), SESSION * effect(rows["together"])
    values = animal + rng.normal(size=animal.shape)
    if design.opposed:
        values += session * np.where(np.tril(partners).any(1), -1, 1)[:, None] - partners @ animal
    else:
        values += session + partners @ effect(rows["animal"])
    return values + (effect(rows["cage"]) if "cage" in rows else 0)


def tests_of(design: Design, values: np.ndarray, ignored: bool = False) -> pd.DataFrame:
    """Compare the genotypes, with or without knowing who was filmed with whom."""
    rows = design.rows.drop(columns=["together"] * ignored)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return compare_table(pd.DataFrame(values), rows, factors=["genotype"], **dict(design.keys))


def finds(design: Design, rng: np.random.Generator, effect: float, ignored: bool) -> bool:
    """Draw and test one study. Tell whether it has a finding: any, or that of the true effect."""
    values = draw(design, rng)
    values[design.rows["genotype"] == "ko", 0] += effect
    found = tests_of(design, values, ignored)["finding"]
    return bool(found.iloc[0] if effect else found.any())


def rates(number: int, studies: int) -> list[float]:
    """Return a design's shares of studies with a finding: ours, the baseline's, and our power.

    The last two need less precision, and get a fifth as many studies.
    """
    design, rng = [*DESIGNS.values()][number], np.random.default_rng(FIRST_SEED + number)
    runs = (studies, 0, False), (studies // 5, 0, True), (studies // 5, EFFECT, False)
    return [float(np.mean([finds(design, rng, *how) for _ in range(n)])) for n, *how in runs]
