"""Behavior on an unseen synthetic animal, beside the exact embedding and motion alone.

In the demo, mouse1 and mouse2 are labeled and mouse3 is not. Its ``behavior.csv`` is scored
against the truth, step by step, and an invalid step counts as wrong.
"""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from support import projects

from ethosplat.behavior.features import MOTION, Features, open_features
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.sample import UNLABELED, draw_sample, label_steps
from ethosplat.compute import pick_device
from ethosplat.embedding.basis import Basis
from ethosplat.embedding.embedder import Embedder
from ethosplat.project.labels import read_labels
from ethosplat.project.plan import Plan
from ethosplat.store import paths
from ethosplat.store.arrays import Store, StoreWriter

TRAINING, UNSEEN = ["mouse1", "mouse2"], "mouse3"


def exact_features(project: Path, plan: Plan, name: str, scratch: Path) -> Features:
    """Return a recording's features, with ResNet-18 itself in place of the fast embedding."""
    basis = Basis.load(project / paths.model_file(plan.config.model.name, "basis.safetensors"))
    embed = Embedder(replace(basis, apprentice={}), pick_device("auto"))
    splats, track = (Store(project / paths.store(name, kind)) for kind in ("splats", "track"))
    writer = StoreWriter(scratch, splats.steps)
    for block in splats.blocks(splats.names, 64):
        writer.append(embedding=embed.stored(block, splats.attributes["extent_mm"]))
    writer.finish()
    return Features(track, Store(scratch), plan.config.behavior.window_s)


def main() -> None:
    """Print F1 per behavior, then the macro averages as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-d", dest="project", type=Path, default=Path("demo"))
    project = parser.parse_args().project
    table = project / paths.recording_file(UNSEEN, "behavior.csv")
    if not table.exists():
        projects.run(project, command="demo")
    plan = Plan.load(project)
    if plan.annotations[UNSEEN].labels:
        sys.exit(f"{UNSEEN} has labels in {project}, so it is not unseen. Use a fresh demo.")

    names = [*TRAINING, UNSEEN]
    bouts = {name: read_labels(project / "synthetic" / name / "labels.csv") for name in names}
    behaviors = sorted({bout.behavior for name in names for bout in bouts[name]})
    features = {name: open_features(name, plan.config.behavior.window_s, project) for name in names}
    truth = {name: label_steps(bouts[name], features[name].time_s, behaviors) for name in names}

    def refitted(features: dict[str, Features], columns: int | None = None) -> np.ndarray:
        sample = draw_sample([(features[name], truth[name]) for name in TRAINING], TRAINING)
        taught, target = np.unique(sample.target, return_inverse=True)
        model, _ = fit_labels(replace(sample, features=sample.features[:, :columns], target=target))
        guess = model.predict(features[UNSEEN])[0]
        return np.where(guess >= 0, taught[guess], -1)

    with TemporaryDirectory() as folder:
        exact = {name: exact_features(project, plan, name, Path(folder, name)) for name in names}
        found = {
            "f1": pd.Index(behaviors).get_indexer(pd.read_csv(table)["behavior"]),
            "exact_f1": refitted(exact),
            "motion_f1": refitted(features, MOTION),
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
