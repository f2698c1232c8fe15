"""How often simulated studies with no true difference give a finding, and the price in power.

Each study has 46 measures. The baseline is the permutation test alone, with Westfall and Young's
correction, on recordings that are all taken for different animals. For the designs that need a
linear model, it is that model's p with Holm's correction. With --together, the studies are
those of animals filmed together, in `support/together.py`.
"""

import argparse
import json
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from support import together
from support.measured import from_tallies
from support.relative import HERE
from threadpoolctl import threadpool_limits

from ethosplat import compare_table
from ethosplat.compare.columns import compare_columns
from ethosplat.compare.comparison import LEVEL, contrast_groups
from ethosplat.compare.permutation import contrast
from ethosplat.measurements.tally import Tally
from ethosplat.project.plan import Plan

MEASURES = 46
EFFECT = 2.0  # standard deviations, in one measure: the baseline finds about half of these
Groups = tuple[np.ndarray, np.ndarray]


def separate(
    rng: np.random.Generator,
    sizes: tuple[int, int],
    spread: float = 1,
    wide: int = MEASURES,
    effect: float = 0,
    skewed: bool = False,
) -> Groups:
    """Draw two groups. In the first, ``wide`` measures have ``spread`` times the deviation."""
    draw = partial(rng.gamma, 4, 0.5) if skewed else partial(rng.normal, 2, 1)
    first, second = (draw((size, MEASURES)) - 2 for size in sizes)
    first[:, :wide] *= spread
    second[:, 0] += effect
    return first, second


def repeated(rng: np.random.Generator) -> Groups:
    """Draw two groups of two mice on three days each. Days differ half as much as mice."""
    mice = rng.normal(size=(4, MEASURES)).repeat(3, axis=0)
    first, second = np.split(rng.normal(mice, 0.5), 2)
    return first, second


def lopsided(rng: np.random.Generator) -> Groups:
    """Draw two groups of eight with equal means, of which one is lognormal with a long tail."""
    first, second = (rng.lognormal(-(s**2) / 2, s, (8, MEASURES)) for s in (0.6, 0.2))
    return first, second


def tailed(rng: np.random.Generator) -> Groups:
    """Draw groups of four and twelve, which have the same long tail."""
    first, second = np.split(rng.lognormal(size=(16, MEASURES)), [4])
    return first, second


def caged(rng: np.random.Generator, draw: Callable[..., Groups]) -> Groups:
    """Put mice in cages of two, whose effects are drawn as the mice are."""
    first, second = (
        mice + cages[::2].repeat(2, axis=0)
        for mice, cages in zip(draw(rng), draw(rng), strict=True)
    )
    return first, second


def by_model(first: np.ndarray, second: np.ndarray, cages: bool) -> tuple[np.ndarray, np.ndarray]:
    """Tell which measures give a finding with cages or a covariate, and which by the model's p."""
    mice = np.arange(len(first) + len(second))
    metadata = pd.DataFrame({"group": mice >= len(first)})
    metadata["cage" if cages else "sex"] = mice // 2 if cages else mice % 2
    values = pd.DataFrame(np.concatenate([first, second]))
    tests = compare_table(values, metadata, covariates=[] if cages else ["sex"])
    return tests["finding"].to_numpy(), tests["p"].to_numpy() <= LEVEL / MEASURES


def by_animal(first: np.ndarray, second: np.ndarray, pairs: int) -> np.ndarray:
    """Tell which measures give a finding, with a row for each animal."""
    names = ["a"] * len(first) + ["b"] * len(second)
    animals = [*range(len(first)), *range(len(first) - pairs, len(names) - pairs)]
    values = pd.DataFrame(
        np.concatenate([first, second]),
        pd.MultiIndex.from_arrays([names, animals], names=["group", "animal"]),
    )
    return contrast_groups(values, ["a", "b"], 0)[0]["p_corrected"].to_numpy() <= LEVEL


def by_sheet(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Likewise, with a row for each recording of a sheet that leaves `animal` empty."""
    rows = {f"r{k}": row for k, row in enumerate([*first, *second])}
    recording = {
        "rig": "box",
        "calibration": "",
        "videos": {},
        "start": 0,
        "stop": 1,
        "chunk_steps": 1,
    }
    recording |= {"fps": 30, "fps_from_sheet": True, "project": HERE}
    plan = Plan(
        project=HERE,
        config={"rigs": {"box": {"calibration": "", "units": "mm"}}},
        recordings={name: recording | {"name": name} for name in rows},
        annotations={
            name: {"animal": name, "anonymous": True, "metadata": {"group": "ab"[k >= len(first)]}}
            for k, name in enumerate(rows)
        },
    )
    one = np.ones(1)
    tallies = dict.fromkeys(rows, Tally(1, 0, 0, one, one, one, np.eye(1), *np.ones((2, 3))))
    bodies = {n: {("drawn", str(k)): v for k, v in enumerate(row)} for n, row in rows.items()}
    (found,) = compare_columns(plan, from_tallies(plan, tallies, ["still"], bodies))
    return np.array([len(found.tests) and len(found.findings)], bool)


TARGETED = {
    "8 against 8, 3 times the SD": partial(separate, sizes=(8, 8), spread=3),
    "4 against 12, 3 times the SD": partial(separate, sizes=(4, 12), spread=3),
    "5 against 10, twice the SD": partial(separate, sizes=(5, 10), spread=2),
    "4 mice on 3 days, unnamed": repeated,
}
FURTHER = {
    "8 against 8, equal SD": partial(separate, sizes=(8, 8)),
    "4 against 12, 3 times in 8 measures": partial(separate, sizes=(4, 12), spread=3, wide=8),
    "8 against 8, 3 times, skewed": partial(separate, sizes=(8, 8), spread=3, skewed=True),
    "8 against 8, a long tail in one": lopsided,
    "8 pairs, 3 times the SD": partial(separate, sizes=(8, 8), spread=3),
    "8 pairs, a long tail in one": lopsided,
}
POWERED = {
    "power at 8 against 8": partial(separate, sizes=(8, 8), effect=EFFECT),
    "power at 4 against 12": partial(separate, sizes=(4, 12), effect=EFFECT),
}
WIDE = partial(separate, sizes=(8, 8), spread=3)
MODELED = {
    "a covariate, 8 against 8, equal SD": partial(separate, sizes=(8, 8)),
    "a covariate, 8 against 8, 3 times, skewed": partial(WIDE, skewed=True),
    "a covariate, 4 against 12, 3 times the SD": partial(WIDE, sizes=(4, 12)),
    "a covariate, 4 against 12, a long tail in both": tailed,
    "cages, 8 against 8, 3 times the SD": partial(caged, draw=WIDE),
    "cages, 6 against 12, twice the SD": partial(
        caged, draw=partial(separate, sizes=(6, 12), spread=2)
    ),
    "cages, 4 against 12, a long tail in both": partial(caged, draw=tailed),
}
DESIGNS: dict[str, Callable[..., Groups]] = TARGETED | FURTHER | POWERED | MODELED


def rates(number: int, studies: int) -> np.ndarray:
    """Return the shares of one design's studies with a finding: ours, and the baseline's."""
    (name, draw), rng = list(DESIGNS.items())[number], np.random.default_rng(number)
    pairs, counted = 8 * ("pairs" in name), 1 if name in POWERED else MEASURES
    ours = by_sheet if draw is repeated else partial(by_animal, pairs=pairs)
    hits = np.zeros(2)
    with threadpool_limits(1):
        for first, second in (draw(rng) for _ in range(studies)):
            if name in MODELED:
                found = by_model(first, second, name.startswith("cages"))
            else:
                found = ours(first, second), contrast(first, second, pairs).p_corrected <= LEVEL
            hits += [measures[:counted].any() for measures in found]
    return hits / studies


def together_rates(number: int, studies: int) -> list[float]:
    """Return the rates of one design with animals filmed together."""
    with threadpool_limits(1):
        return together.rates(number, studies)


def score_together(studies: int) -> dict[str, float]:
    """Print the rates of the designs with animals filmed together, and return their summary."""
    with ProcessPoolExecutor() as pool:
        found = pool.map(partial(together_rates, studies=studies), range(len(together.DESIGNS)))
        table = pd.DataFrame(found, list(together.DESIGNS), ["ours", "baseline", "power"])
    print(table.round(3).to_string())
    return {
        "together_false_findings": table["ours"].max(),
        "together_mean_false_findings": table["ours"].mean(),
        "baseline_false_findings": table["baseline"].max(),
        "baseline_mean_false_findings": table["baseline"].mean(),
        "together_power": table["power"].mean(),
    }


def score_alone(studies: int) -> dict[str, float]:
    """Print the rates of the designs with lone animals, and return their summary."""
    with ProcessPoolExecutor() as pool:
        found = list(pool.map(partial(rates, studies=studies), range(len(DESIGNS))))
    table = pd.DataFrame(found, list(DESIGNS), ["ours", "baseline"])
    print(table.round(4).to_string())
    worst, power = table.loc[list(TARGETED)].max(), table.loc[next(iter(POWERED))]
    return {
        "false_findings": worst["ours"],
        "baseline_false_findings": worst["baseline"],
        "model_false_findings": table.loc[list(MODELED), "ours"].max(),
        "power": power["ours"],
        "power_ratio": power["ours"] / power["baseline"],
    }


def main() -> None:
    """Print each design's rates, and then the figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000, help="for each design")
    parser.add_argument("--together", action="store_true", help="simulate groups of animals")
    arguments = parser.parse_args()
    studies = arguments.studies
    result = (score_together if arguments.together else score_alone)(studies)
    print(
        json.dumps({key: round(value, 4) for key, value in result.items()} | {"studies": studies})
    )


if __name__ == "__main__":
    main()
