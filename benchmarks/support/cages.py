"""Simulated studies of eight against eight with a cage effect, on a project's own measures.

Each study draws sixteen of the project's mice at random, so its genotypes do not differ. A cage
adds the deviation from the mean of one more mouse, and so is as skewed and as correlated across
measures as mice are. The baseline is the same comparison with the cages ignored.
"""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ethosplat import compare_table
from ethosplat.measurements.table import measure_cohort
from ethosplat.project.plan import Plan

STUDIES = 300  # of each design with no true effect
FEWER = 50  # for the baseline and for power, whose rates need no such precision
EFFECT = 3.0  # standard deviations of the mice of one cage, in one measure
DAY = 0.7  # how much an animal's days vary, beside animals
KO = np.arange(16) >= 8
CAGES = {
    "2 + 2 cages of 4": np.arange(16) // 4,
    "4 + 4 cages of 2": np.arange(16) // 2,
    "3 + 3 cages of 1 to 4": np.repeat(range(6), [3, 3, 2, 4, 3, 1]),
    "4 mixed cages": np.arange(16) % 4,
    "4 unevenly mixed cages": np.repeat([0, 1, 2, 1, 2, 3], [4, 3, 1, 1, 3, 4]),
}


class Design(NamedTuple):
    """Its cages, their share of the variance, and the config's keys."""

    cages: str
    share: float = 0.5
    keys: tuple[tuple[str, Any], ...] = ()

    @property
    def name(self) -> str:
        """A row's title."""
        return ", ".join([self.cages, f"{self.share:.0%}", *(key for key, _ in self.keys)])


PAIRS = "4 + 4 cages of 2"
DESIGNS = [
    *(Design(cages) for cages in CAGES),
    Design(PAIRS, 0.2),
    Design(PAIRS, 0.8),
    Design("3 + 3 cages of 1 to 4", 0.8),
    Design(PAIRS, keys=(("unit", "cage"),)),
    Design(PAIRS, keys=(("covariates", ["sex", "weight"]),)),
    Design(PAIRS, keys=(("interactions", [["genotype", "sex"]]),)),
    Design(PAIRS, keys=(("repeated", "day"),)),
    Design(PAIRS, keys=(("primary", 3),)),
    Design("2 + 2 cages of 4", keys=(("primary", 3),)),
]


def study(
    table: pd.DataFrame, design: Design, rng: np.random.Generator, effect: float, ignored: bool
) -> bool:
    """Draw and test one study. Tell whether it has a finding: any, or that of the true effect."""
    cage, keys, mice = CAGES[design.cages], dict(design.keys), table.to_numpy()
    deviations = np.nan_to_num(mice - np.nanmean(mice, axis=0))
    count = 16 + cage.max() + 1
    drawn = rng.choice(len(mice), count, replace=count > len(mice))
    scale = np.sqrt(design.share / (1 - design.share))
    values = mice[drawn[:16]] + scale * deviations[drawn[16:]][cage]
    # The true effect, and primary measures, are among those that nearly every mouse has.
    usual = np.flatnonzero((table.notna().mean() > 0.9) & (table.std() > 0))
    chosen = rng.choice(usual, keys.get("primary", 1), replace=False)
    values[KO, chosen[0]] += effect * table.iloc[:, chosen[0]].std()
    if "primary" in keys:
        keys["primary"] = list(table.columns[chosen])
    metadata = pd.DataFrame({"animal": range(16), "genotype": np.where(KO, "ko", "wt")})
    metadata["cage"] = cage
    if keys.keys() & {"covariates", "interactions"}:
        metadata = metadata.assign(sex=cage % 2, weight=rng.normal(25, 2, 16).round(1))
    if "repeated" in keys:
        metadata = pd.concat([metadata.assign(day=day) for day in (1, 2)], ignore_index=True)
        values = np.tile(values, (2, 1)) + DAY * rng.choice(deviations, 32)
    if ignored:
        keys |= {"random_effects": [], "unit": "animal"}
    values = pd.DataFrame(values, columns=table.columns)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        tests = compare_table(values, metadata, factors=["genotype"], **keys)
    return bool(tests["finding"].iloc[chosen[0]] if effect else tests["finding"].any())


def rates(table: pd.DataFrame, studies: int = STUDIES, fewer: int = FEWER) -> pd.DataFrame:
    """Return each design's shares of studies with a finding, from (mice, measures) values."""
    table, rows = table.dropna(axis=1, how="all"), {}
    runs = {
        "false findings": (studies, 0, False),
        "with cages ignored": (fewer, 0, True),
        "power": (fewer, EFFECT, False),
        "at twice the effect": (fewer, 2 * EFFECT, False),
    }
    for number, design in enumerate(DESIGNS):
        rng = np.random.default_rng(number)
        rows[design.name] = [
            np.mean([study(table, design, rng, *how) for _ in range(count)])
            for count, *how in runs.values()
        ]
    return pd.DataFrame(rows, list(runs)).T


def score_cages(project: Path, studies: int = STUDIES) -> dict[str, float]:
    """Print each design's rates. The figures are of the worst design, and the power in pairs."""
    found = rates(measure_cohort(Plan.of_last_run(project)).recordings, studies)
    print(found.round(3).to_string())
    return {
        "cage_false_findings": found["false findings"].max(),
        "cage_mean_false_findings": found["false findings"].mean(),
        "ignored_cage_false_findings": found["with cages ignored"].max(),
        "cage_power": found["power"][Design(PAIRS).name],
        "cage_primary_power": found["power"][Design(PAIRS, keys=(("primary", 3),)).name],
        "mixed_cage_power": found["power"][Design("4 mixed cages").name],
    }
