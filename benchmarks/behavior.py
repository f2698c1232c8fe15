"""Behavior on an unseen synthetic animal, beside the same classifier on motion alone.

In the demo, mouse1 and mouse2 are labeled and mouse3 is not. Its ``behavior.csv`` is scored
against the truth, step by step, and an invalid step counts as wrong.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from ethosplat.behavior.features import MOTION, open_features
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.sample import UNLABELED, draw_sample, label_steps
from ethosplat.project.labels import read_labels
from ethosplat.project.plan import Plan
from ethosplat.store import paths

TRAINING, UNSEEN = ["mouse1", "mouse2"], "mouse3"


def main() -> None:
    """Print F1 per behavior, then the macro averages as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-d", dest="project", type=Path, default=Path("demo"))
    project = parser.parse_args().project
    table = project / paths.recording_file(UNSEEN, "behavior.csv")
    if not table.exists():
        command = [Path(sys.executable).with_name("ethosplat"), "demo", "-d", project]
        subprocess.run(command, check=True, stdout=sys.stderr)
    plan = Plan.load(project)
    if plan.annotations[UNSEEN].labels:
        sys.exit(f"{UNSEEN} has labels in {project}, so it is not unseen. Use a fresh demo.")

    names = [*TRAINING, UNSEEN]
    bouts = {name: read_labels(project / "synthetic" / name / "labels.csv") for name in names}
    behaviors = sorted({bout.behavior for name in names for bout in bouts[name]})
    features = {name: open_features(name, plan.config.behavior.window_s, project) for name in names}
    truth = {name: label_steps(bouts[name], features[name].time_s, behaviors) for name in names}

    sample = draw_sample([(features[name], truth[name]) for name in TRAINING], TRAINING)
    taught, target = np.unique(sample.target, return_inverse=True)
    baseline, _ = fit_labels(replace(sample, features=sample.features[:, :MOTION], target=target))
    by_motion = baseline.predict(features[UNSEEN])[0]
    found = {
        "f1": pd.Index(behaviors).get_indexer(pd.read_csv(table)["behavior"]),
        "motion_f1": np.where(by_motion >= 0, taught[by_motion], -1),
    }

    scored = truth[UNSEEN] != UNLABELED
    shown, counts = np.unique(truth[UNSEEN][scored], return_counts=True)
    scores = pd.DataFrame(
        {
            key: f1_score(truth[UNSEEN][scored], guess[scored], labels=shown, average=None)
            for key, guess in found.items()
        },
        index=[behaviors[number] for number in shown],
    )
    print(scores.assign(steps=counts).round(3).to_string())
    print(json.dumps(scores.mean().round(4).to_dict()))


if __name__ == "__main__":
    main()
