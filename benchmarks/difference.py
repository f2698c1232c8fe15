"""How often the test of whole postures finds a difference, in studies of true meshes.

The same mice are posed without an effect, and with each. A study draws different mice for its two
groups. Nothing is filmed, and the true behaviors stand for the motifs: `phenotypes.py` has the
whole pipeline, for one study.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ethosplat.compare.comparison import compare_by
from ethosplat.compare.relabeling import Relabeling
from ethosplat.compare.shape_difference import MARKED, compare_shapes
from ethosplat.compare.shape_offsets import Summary, summarize
from ethosplat.compare.study import Study
from ethosplat.kinematics.shapes import fit_shapes
from ethosplat.project.design import ComparisonsConfig
from ethosplat.report.figures.difference import plot_difference
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.bouts import BEHAVIORS
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.phenotype import Phenotype

SEED = 4242
MICE = 40
TIMES_S = np.arange(0.15, 20, 0.4)
EFFECT_DEG = 10.0
VARIANTS = ("none", "hunch", "head tilt", "rearing")
REARING = 3.0  # times as long as usual
GROUPS = ("wt", "ko")
GROUP = 8
CAGE = 4  # mice. With cages, a group has four of them.
VOXEL_MM = 1.4


def angles(index: int) -> np.ndarray:
    """Return a mouse's own hunch and head tilt, which spread by a third of the effect."""
    return np.random.default_rng([SEED, 0, index]).normal(0, EFFECT_DEG / 3, 2)


def summaries(variant: str, index: int) -> tuple[Summary | None, Summary | None]:
    """Sum up a mouse within its behaviors, and regardless of them."""
    rng, added = np.random.default_rng([SEED, 1, index]), np.isin(VARIANTS[1:3], variant)
    rearing, planted = REARING ** (variant == "rearing"), angles(index) + EFFECT_DEG * added
    mouse = Mouse(Build.random(rng), COATS["black"], 20, rng, rearing, Phenotype(*planted))
    poses = [mouse.pose(time_s) for time_s in TIMES_S]
    steps = ((p.to_body(p.vertices), np.ones(len(p.vertices)), p.center[2]) for p in poses)
    shapes = fit_shapes(np.arange(len(poses)), steps, VOXEL_MM)
    behavior = np.array([BEHAVIORS.index(pose.behavior) for pose in poses])
    return summarize(shapes, behavior, TIMES_S), summarize(shapes, 0 * behavior, TIMES_S)


def design(size: int, caged: bool) -> Relabeling:
    """Return that of two groups, whose recordings are named by number."""
    names = list(map(str, range(2 * size)))
    cells = {"animal": {n: n for n in names}, "group": {n: GROUPS[int(n) // size] for n in names}}
    cells |= {"cage": {n: f"c{int(n) // CAGE}" for n in names}} if caged else {}
    measures = pd.MultiIndex.from_tuples([("", "number")], names=["family", "measure"])
    steps = dict.fromkeys(names, (0, 0))
    pooled = partial(np.array, dtype=float)
    study = Study(ComparisonsConfig(), cells, names, measures, pooled, steps, whole_posture=True)
    return compare_by(study, "group").designs[0]


def found(relabeling: Relabeling, mice: Sequence[Summary | None]) -> bool:
    """Tell whether one study has a p of 0.05 or less."""
    result = compare_shapes({str(k): own for k, own in enumerate(mice)}, relabeling)
    return result is not None and result.p <= MARKED


def draw_hunch(path: Path) -> None:
    """Draw the first mice against the next ones with a hunch."""
    mice = {str(k): summaries(VARIANTS[k // GROUP], k)[0] for k in range(2 * GROUP)}
    result = compare_shapes(mice, design(GROUP, False))
    assert result is not None
    plot_difference(result, f"{result.description} p = {result.p:.2g}", path)


def main() -> None:
    """Print each study's rates, and then the figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100, help="of each kind")
    parser.add_argument("--picture", type=Path, help="only draw one study of a hunch, to this file")
    options, rng = parser.parse_args(), np.random.default_rng(SEED)
    if options.picture:
        return draw_hunch(options.picture)
    studies = options.studies
    mice = {variant: [summaries(variant, k) for k in range(MICE)] for variant in VARIANTS}
    free, caged, uncaged = design(GROUP, False), design(4 * CAGE, True), design(4 * CAGE, False)

    def differing(variant: str) -> list[bool]:
        drawn = rng.permutation(MICE)[: 2 * GROUP]
        own = [mice[variant if k >= GROUP else "none"][index] for k, index in enumerate(drawn)]
        return [found(free, way) for way in zip(*own, strict=True)]

    # Cage mates are the mice with the most similar hunches.
    cages = np.argsort([angles(index)[0] for index in range(MICE)]).reshape(-1, CAGE)

    def in_cages() -> list[bool]:
        own = [mice["none"][index][0] for index in rng.permutation(cages)[:8].ravel()]
        return [found(caged, own), found(uncaged, own)]

    draws: dict[str, Callable[[], list[bool]]] = {v: partial(differing, v) for v in VARIANTS}
    draws["cages"] = in_cages
    rates = {name: np.mean([draw() for _ in range(studies)], 0) for name, draw in draws.items()}
    print(pd.DataFrame(rates, ["ours", "ignoring behaviors, or cages"]).T.round(3).to_string())
    figures = {
        prefix + name.replace(" ", "_"): round(float(rate), 4)
        for name, own in rates.items()
        for prefix, rate in zip(("", "baseline_"), own, strict=True)
    }
    print(json.dumps(figures | {"studies": studies}))


if __name__ == "__main__":
    main()
