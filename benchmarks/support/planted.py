"""Whether the right measure finds each of the mutants' effects, and none finds size or coat."""

from pathlib import Path

import numpy as np
import pandas as pd

from ethosplat.compare.frames import compare_groups
from ethosplat.measurements import gait, posture, tremor
from ethosplat.measurements.table import measure_cohort
from ethosplat.project.plan import Plan
from ethosplat.synthetic.motion import STRIDE_MM

from . import mutants

RIGHT = {
    "hunch": posture.CURVATURE,
    "head_tilt": posture.ROLL,
    "short_stride": gait.LENGTH,
    "tremor": tremor.AMPLITUDE,
}
"""Each effect's measure. All four are the primary measures of every study."""
SIZE_FREE = posture.SIZE_FREE | gait.SIZE_FREE | tremor.SIZE_FREE
_NEW = posture.POSTURE, gait.GAIT, tremor.TREMOR


def true_difference(effect: str) -> float:
    """Return by how much the group's animals differ from the controls, in the measure's unit."""

    def value(index: int) -> float:
        mouse = mutants.animal(index)
        stride_mm = STRIDE_MM * mouse.build.size * mouse.build.legs
        field = mutants.EFFECTS[effect][0]
        return getattr(mouse.phenotype, field) * (stride_mm if field == "stride" else 1)

    own, control = (np.mean([*map(value, mutants.GROUPS[g])]) for g in (effect, "control"))
    return float(own - control)


def score_effects(project: Path) -> dict[str, float]:
    """Treat each group and the controls as a study of its own.

    It is tested once with primary measures, and once with all measures counting alike. The
    baseline is the strongest of the measures that need no posture, gait or tremor.
    """
    rows = {}
    for effect, key in RIGHT.items():
        named, unnamed = _tests(project, effect, set(RIGHT.values())), _tests(project, effect)
        test, truth = named.loc[key], true_difference(effect)
        estimate = test["difference"] * (1 if test["first"] == "control" else -1)
        plain = unnamed[~unnamed.index.get_level_values("family").isin(_NEW)]
        rows[effect] = {
            "truth": truth,
            "estimate": estimate,
            "bias": estimate / truth - 1,
            "g": abs(test["g"]),
            "p": test["p_all_columns"],
            "found": test["finding"] and estimate * truth > 0,
            "p_unnamed": unnamed.loc[key, "p_all_columns"],
            "found_unnamed": unnamed.loc[key, "finding"],
            "p_baseline": plain["p_all_columns"].min(),
            "other_primary": named["finding"].drop(key).sum(),
        }
        print(f"{effect}, among {unnamed['p'].count()} measures:", *_found(unnamed), sep="\n  ")
    table = pd.DataFrame(rows).T.astype(float)
    print(table.round(4).to_string())
    figures = {"found": table["found"].sum(), "worst_bias": table["bias"].abs().max()}
    figures |= {"found_unnamed": table["found_unnamed"].sum()}
    figures |= {"found_baseline": (table["p_baseline"] <= 0.05).sum()}
    return figures | {f"{effect}_bias": bias for effect, bias in table["bias"].items()}


def score_nuisances(project: Path) -> dict[str, float]:
    """Name all measures that claim to ignore size and coat as primary, which is the harder test."""
    figures, known = {}, set(measure_cohort(Plan.of_last_run(project)).whole.columns)
    for column in ("size", "coat"):
        tests = _tests(project, column, SIZE_FREE & known)
        print(
            tests[tests["primary"]][["difference", "g", "p", "p_all_columns"]].round(3).to_string()
        )
        print(f"{column}, in the others:", *_found(tests[~tests["primary"]]), sep="\n  ")
        figures[f"{column}_findings"] = tests["finding"].sum()
        figures[f"{column}_least_p"] = tests[tests["primary"]]["p_all_columns"].min()
    return figures


def _tests(project: Path, column: str, primary: set[tuple[str, str]] | None = None) -> pd.DataFrame:
    names = [f"{family}: {name}" for family, name in sorted(primary or ())]
    return compare_groups(project, factors=[column], primary=names).set_index(["family", "measure"])


def _found(tests: pd.DataFrame) -> list[str]:
    found = tests[tests["p_all_columns"] <= 0.05]
    return [f"{': '.join(key)}, {row['difference']:+.3g}" for key, row in found.iterrows()]
