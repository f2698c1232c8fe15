"""Time budgets from labels that name only grooming and rearing, in full or in every third bout.

The cohorts are the demo, whose third mouse is unseen, and real mice's keypoints. One baseline
learns nothing from unscored time, and the other takes all of it for other behavior.
"""

import json
import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from support import avatar, projects

from ethosplat.behavior.features import Features, open_features
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.sample import UNLABELED, UNSCORED, draw_sample
from ethosplat.behavior.watched import training_targets
from ethosplat.io.labels import Bout
from ethosplat.project.config import BehaviorConfig
from ethosplat.project.paths import Project

WINDOW_S = BehaviorConfig().window_s
OTHER = 2
ARMS = {"ours": UNSCORED, "unscored is unused": UNLABELED, "unscored is other": OTHER}
Animal = tuple[Features, np.ndarray]


def true_bouts(animal: Animal, names: list[str]) -> list[Bout]:
    """Return an animal's bouts of some behaviors."""
    (features, truth), bouts, first = animal, [], 0
    edges = np.append(features.time_s, 2 * features.time_s[-1] - features.time_s[-2])
    for name, run in groupby(truth):
        stop = first + len(list(run))
        bouts += [Bout(edges[first], edges[stop], name)] * (name in names)
        first = stop
    return bouts


def scorings(animals: list[Animal], names: list[str]) -> Iterator[tuple[str, list[list[Bout]]]]:
    """Yield each way to score the animals: every bout, and every third from each beginning."""
    every = [true_bouts(animal, names) for animal in animals]
    yield "in full", every
    for first in range(3):
        each = [[[b for b in own if b.behavior == name] for name in names] for own in every]
        for third in ([b[first::3] for b in every], [a[first::3] + b[first::3] for a, b in each]):
            if {bout.behavior for own in third for bout in own} == set(names):
                yield "every third", third


def score(labeled: list[Animal], unseen: list[Animal], names: list[str]) -> pd.DataFrame:
    """Return a row for each scoring, arm, unseen animal and behavior. Errors are in points."""
    rows = []
    for scoring, bouts in scorings(labeled, names):
        features = [own for own, _ in labeled]
        steps = [training_targets(b, f.time_s, names) for b, f in zip(bouts, features, strict=True)]
        for arm, unscored in ARMS.items():
            targets = [np.where(own == UNSCORED, unscored, own) for own in steps]
            sample = draw_sample(zip(features, targets, strict=True), list(map(str, features)))
            model, classes, _ = fit_labels(sample, OTHER)
            for own, truth in unseen:
                found = np.append(classes, -1)[model.predict(own)[0]]
                for number, name in enumerate(names):
                    error = 100 * abs((found == number).mean() - (truth == name).mean())
                    f1 = f1_score(truth == name, found == number)
                    rows.append((scoring, arm, name, error, f1))
    return pd.DataFrame(rows, columns=["scoring", "arm", "behavior", "error", "f1"])


def main() -> None:
    """Print each cohort's table, and then the figures as JSON."""
    options = projects.parser(__doc__).parse_args()
    os.chdir(projects.run(options.runs / "demo", command="demo"))
    drawn = [
        (
            open_features(Project(Path()), name, WINDOW_S),
            np.load(f"synthetic/truth/{name}/truth.npz")["behavior"],
        )
        for name in ("mouse1", "mouse2", "mouse3")
    ]
    cohorts = {"demo": (drawn[:2], drawn[2:], ["groom", "rear"])}
    if (options.data / "avatar_mice").is_dir():
        labeled, unseen = (
            [avatar.read(options.data, name, WINDOW_S) for name in names]
            for names in (avatar.LABELED, avatar.UNSEEN)
        )
        cohorts["real"] = labeled, unseen, ["grooming", "rearing"]
    result = {}
    for cohort, parts in cohorts.items():
        table = score(*parts).groupby(["scoring", "arm"], sort=False)
        table = table.agg(error=("error", "mean"), worst=("error", "max"), f1=("f1", "mean"))
        print(f"{cohort}\n{table.round(3).to_string()}")
        for scoring, row in table.xs("ours", level="arm").iterrows():
            key = f"{cohort}_{scoring.split()[-1]}"
            result |= {f"{key}_worst_error": row["worst"] / 100, f"{key}_f1": row["f1"]}
    print(json.dumps({key: round(value, 4) for key, value in result.items()}))


if __name__ == "__main__":
    main()
