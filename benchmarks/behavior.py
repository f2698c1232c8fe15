"""Behavior, motifs, similar poses and group comparisons on a synthetic study.

The model and the classifier learn from eight, and scores come from sixteen others. An
invalid step counts as wrong. See ``support/study.py`` for the groups.
"""

import json
import os
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score, f1_score
from support import projects, study
from support.relative import HERE

from ethosplat.behavior import baselines
from ethosplat.behavior.features import Features
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.sample import draw_sample
from ethosplat.behavior.similar import Timeline, nearest
from ethosplat.compare.columns import compare_columns
from ethosplat.compare.comparison import LEVEL, contrast_groups
from ethosplat.measurements.posture import POSTURE
from ethosplat.measurements.table import measure_cohort
from ethosplat.measurements.tally import BUDGET, LENGTH, MOTIFS, RATE, TRANSITION
from ethosplat.project.plan import Plan
from ethosplat.store.arrays import Store
from ethosplat.synthetic.bouts import BEHAVIORS

NAMES, SHUFFLES, QUERY_STRIDE = sorted(BEHAVIORS), 2000, 12


@cache
def read(name: str, kind: str, variable: str) -> np.ndarray:
    """Read a variable of one of a recording's stores."""
    return Store(HERE.store(name, kind)).read(variable)


@cache
def truth(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the true behaviors' numbers, and the true joints in the true body frame."""
    true = np.load(f"synthetic/truth/{name}/truth.npz")
    ahead, up = true["forward"], np.broadcast_to(true["up"], true["forward"].shape)
    axes = np.stack([ahead, np.cross(up, ahead), up], axis=-1)
    joints = (true["joints"] - true["center"][:, None]) @ axes
    return np.searchsorted(NAMES, true["behavior"]), joints


def refitted(features: Callable[[str], Features], tested: list[str]) -> np.ndarray:
    """Fit the classifier to other features of the labeled animals, and classify the tested."""
    sample = draw_sample([(features(n), truth(n)[0]) for n in study.LABELED], study.LABELED)
    model = fit_labels(sample).model
    return np.concatenate([model.predict(features(name))[0] for name in tested])


def score_behavior(tested: list[str], window_s: float) -> dict[str, float]:
    """Print each behavior's F1, and return the macro averages and the motifs' score."""
    true = np.concatenate([truth(name)[0] for name in tested])
    own, sure, motifs = (
        np.concatenate([read(name, "behavior", variable) for name in tested])
        for variable in ("behavior", "confidence", "motif")
    )
    project = HERE
    arms = {
        "motion_f1": baselines.motion_features,
        "hull_f1": baselines.hull_features,
        "keypoint_f1": partial(
            baselines.keypoint_features, names=baselines.shared_keypoints(project, tested)
        ),
    }
    found = {"f1": own} | {
        k: refitted(partial(f, project, window_s=window_s), tested) for k, f in arms.items()
    }
    labels = range(len(NAMES))
    scores = {
        key: f1_score(true, guess, labels=labels, average=None) for key, guess in found.items()
    }
    table = pd.DataFrame(scores, index=NAMES)
    print(table.assign(steps=np.bincount(true)).round(3).to_string())
    gaps = pd.Series(sure - (own == true)).groupby((sure * 10).clip(max=9) // 1).sum()
    return table.mean().to_dict() | {
        "calibration_error": gaps.abs().sum() / (own >= 0).sum(),
        "motif_ami": adjusted_mutual_info_score(true, motifs),
        "valid_share": (own >= 0).mean(),
    }


def neighbor_ratio(poses: dict[str, np.ndarray], apart: bool) -> float:
    """Return the nearest pose's mean joint error over a random one's, in other animals if apart."""
    rng, errors = np.random.default_rng(0), []

    def timeline(name: str) -> Timeline:
        return Timeline(read(name, "track", "time_s"), read(name, "behavior", "behavior"))

    for name, own in poses.items():
        others = [other for other in poses if other != name or not apart]
        for row in np.flatnonzero(read(name, "track", "valid"))[::QUERY_STRIDE]:
            distances = {
                n: np.linalg.norm(values - own[row], axis=1) for n, values in poses.items()
            }
            distances[name] += np.inf if apart else 0
            match, place, _ = next(nearest(distances, timeline, name, row))
            anywhere = truth(rng.choice(others))[1][rng.integers(study.STEPS, size=10)]
            found, joints = truth(match)[1][place], truth(name)[1][row]
            errors.append([np.linalg.norm(x - joints, axis=-1).mean() for x in (found, anywhere)])
    nearby, random = np.mean(errors, axis=0)
    print(f"Joint error {nearby:.1f} mm, against {random:.1f} mm at random")
    return nearby / random


def score_neighbors(tested: list[str]) -> dict[str, float]:
    """Search as the command does, and by the noisy keypoints in the pipeline's body frame."""
    embeddings, points = {name: np.load(HERE.search_index(name))["poses"] for name in tested}, {}
    for name in tested:
        pose = read(name, "track", "body_to_world")
        offsets = read(name, "keypoints", "keypoints") - pose[:, None, :3, 3]
        points[name] = (offsets @ pose[:, :3, :3]).reshape(len(pose), -1)
    return {
        f"{kind}neighbor_error_ratio{'_across_animals' * apart}": neighbor_ratio(poses, apart)
        for kind, poses in (("", embeddings), ("keypoint_", points))
        for apart in (False, True)
    }


def score_groups(plan: Plan) -> dict[str, float]:
    """Compare by each column as the report does, and then by shuffles of the planted groups."""
    results, found = {}, {c.column: c for c in compare_columns(plan, measure_cohort(plan))}
    for column, comparison in found.items():
        shown = ["family", "measure", "g", "p_corrected", "p_all_columns"]
        print(f"\nBy {column}:\n{comparison.significant('p_corrected')[shown].to_string()}")
        family = comparison.findings["family"]
        results[f"{column}_findings"] = family.isin([BUDGET, LENGTH, RATE, TRANSITION]).sum()
        for key, own in (("motif", MOTIFS), ("posture", POSTURE)):
            results[f"{column}_{key}_findings"] = (family == own).sum()
    tests, values = found["rearing"].tests.set_index(["family", "measure"]), found["rearing"].values
    rng, (groups, animals), alarms = np.random.default_rng(0), zip(*values.index, strict=True), 0
    for _ in range(SHUFFLES):
        index = pd.MultiIndex.from_arrays(
            [rng.permutation(groups), animals], names=values.index.names
        )
        shuffled, _ = contrast_groups(values.set_axis(index), ["usual", "long"], 0)
        alarms += (shuffled["p_corrected"] <= LEVEL).any()
    results["rear_length_p"], results["rear_budget_p"] = (
        tests["p_corrected"][family, "rear"] for family in (LENGTH, BUDGET)
    )
    return results | {"false_finding_rate": alarms / SHUFFLES}


def main() -> None:
    """Print the tables, and then the figures as JSON."""
    options = projects.parser(__doc__).parse_args()
    os.chdir(projects.run(study.write(options.runs / "study", hunched=True)))
    plan = Plan.load(HERE)
    result = score_behavior(study.UNSEEN, plan.config.behavior.window_s)
    result |= score_neighbors(study.UNSEEN) | score_groups(plan)
    print(json.dumps({key: round(float(value), 4) for key, value in result.items()}))


if __name__ == "__main__":
    main()
