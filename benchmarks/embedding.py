"""How far a turn moves the embedding, whether it hides heading, and how near it is to exact.

All figures come from steps that the basis was not fitted on. A turn's error is the median
distance between a splat's embedding and its turned copy's, over the median distance between the
poses of the same recording. The JSON line gives the worst recording's; its `heading_r2`, and the
share of the exact embedding's variance that is `explained`, are those of the recordings outside
the basis, if there are any.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import f1_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import projects
from support.relative import HERE

from ethosplat.compute import pick_device
from ethosplat.embedding.basis import COMPONENTS, Basis
from ethosplat.embedding.embedder import Embedder
from ethosplat.embedding.features import Featurizer
from ethosplat.embedding.fitting import Source, choose_rows, fit_basis, read_batches
from ethosplat.embedding.shipped import synthetic_splats
from ethosplat.embedding.views import rotate_about_z
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.store.arrays import Store
from ethosplat.store.weights import load_info


def embedded(batches: list, embed: Embedder) -> np.ndarray:
    """Embed all the batches."""
    return np.concatenate([embed(batch.gaussians, batch.extent_mm) for batch in batches])


def turn_errors(batches: list, embed: Embedder) -> dict:
    """Return the errors of both kinds of turn."""
    rng = np.random.default_rng(0)
    angles = {
        "turn_22_5": lambda count: np.full(count, np.radians(22.5)),
        "turn_random": lambda count: rng.uniform(0, 2 * np.pi, count),
    }
    plain, errors = embedded(batches, embed), {}
    for name, draw in angles.items():
        copies = [
            b._replace(gaussians=rotate_about_z(b.gaussians, draw(len(b.headings))))
            for b in batches
        ]
        moved = np.linalg.norm(embedded(copies, embed) - plain, axis=1)
        errors[name] = float(np.median(moved) / np.median(pdist(plain)))
    return errors


def heading_r2(values: np.ndarray, headings: np.ndarray, trees: bool = False) -> float:
    """Predict the heading's cosine and sine in each fifth of the time from the other four."""
    kept = np.isfinite(values[:, 0])
    target = np.column_stack([np.cos(headings), np.sin(headings)])[kept]
    # The ridge's strength is chosen on blocks of time too, since neighbors are near copies.
    ridge = RidgeCV(np.logspace(-1, 5, 7), cv=KFold(4), scoring="neg_mean_squared_error")
    forest = ExtraTreesRegressor(50, min_samples_leaf=5, max_features=0.3, random_state=0)
    model = forest if trees else make_pipeline(StandardScaler(), ridge)
    predicted = cross_val_predict(model, values[kept], target, cv=KFold(5))
    return float(r2_score(target, predicted, multioutput="variance_weighted"))


def check_project(project: Path, poses: int, start: int, device: torch.device) -> dict:
    """Print one row for each recording's steps outside the basis."""
    plan = Plan.load(Project(project))
    basis_file = project / HERE.model_file(plan.config.model.name, "basis.safetensors")
    basis, info = Basis.load(basis_file), load_info(basis_file)
    embed, featurize, rows = Embedder(basis, device), Featurizer(basis.view_size, device), {}
    for name, recording in plan.recordings.items():
        first = max(start, info["trained_on"].get(name, [0, recording.start])[1])
        splats, track, stored = (
            project / HERE.store(name, s) for s in ("splats", "track", "embedding")
        )
        source = Source(splats, track, range(first, recording.stop), recording.rig)
        batches = list(read_batches([source], choose_rows([source], poses)))
        features = np.concatenate([featurize(b.gaussians, b.extent_mm) for b in batches])
        plain = PCA(min(COMPONENTS, len(features)), random_state=0).fit_transform(features)
        fast = embedded(batches, embed)

        (valid,) = choose_rows([source], 5000)
        embedding = Store(stored).read("embedding", valid)
        headings = np.radians(Store(track).read("heading_deg", valid))
        # The control hides the heading in the embedding, at a tenth of its spread.
        waves = np.column_stack([np.cos(headings), np.sin(headings)])
        mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(COMPONENTS, 2)))[0].T
        planted = embedding + 0.1 * np.sqrt(np.nanvar(embedding, axis=0).sum()) * waves @ mixing
        rows[name] = turn_errors(batches, embed) | {
            "explained": r2_score(basis(features), fast, multioutput="variance_weighted"),
            "heading_r2": heading_r2(embedding, headings),
            "r2_trees": heading_r2(embedding, headings, trees=True),
            "r2_plain_pca": heading_r2(plain, np.concatenate([b.headings for b in batches])),
            "r2_planted": heading_r2(planted, headings),
            "steps": len(valid),
            "unseen": name not in info["trained_on"],
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.round(3).to_string())
    unseen = table[table.unseen] if table.unseen.any() else table
    worst = {**table[["turn_22_5", "turn_random"]].max(), **unseen.filter(like="r2").max()}
    worst["explained"] = unseen.explained.min()
    return worst | {"basis": info["basis"], "view_size": basis.view_size}


def compare_sizes(sizes: list[int], device: torch.device) -> dict:
    """Fit a basis to three synthetic animals at each size, and try it on a fourth."""
    *seen, (unseen, truth) = (synthetic_splats(index, 96, seed=7) for index in range(1, 5))
    batches, labels = [batch for batch, _ in seen], [b for _, names in seen for b in names]
    rows = {}
    for size in sizes:
        featurize = Featurizer(size, device)
        basis = fit_basis(batches, len(labels), featurize, seed=0)
        embed = Embedder(basis, device)
        started = time.process_time()
        known = embedded(batches, embed)
        cost = 1000 * (time.process_time() - started) / len(labels)
        spread = known.std(0).max()
        search = GridSearchCV(
            LogisticRegression(max_iter=2000), {"C": [10, 100, 1000]}, cv=KFold(3)
        )
        guessed = search.fit(known / spread, labels).predict(embedded([unseen], embed) / spread)
        f1 = f1_score(truth, guessed, average="macro")
        rows[size] = turn_errors([unseen], embed) | {"behavior_f1": f1, "cpu_ms_per_step": cost}
    print(pd.DataFrame.from_dict(rows, orient="index").round(3).to_string())
    return {"view_sizes": rows}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "-d", "--directory", type=Path, default=Path("demo"), help="a finished project"
    )
    parser.add_argument("--poses", type=int, default=160, help="splats to turn, per recording")
    parser.add_argument("--start", type=int, default=0, help="the first step to score")
    parser.add_argument("--view-sizes", type=int, nargs="*", help="compare these sizes instead")
    options, device = parser.parse_args(), pick_device("auto")
    if options.view_sizes is not None:
        result = compare_sizes(options.view_sizes or [32, 48, 64], device)
    else:
        if not (options.directory / HERE.report).exists():
            projects.run(options.directory, command="demo")
        result = check_project(options.directory, options.poses, options.start, device)
    print(json.dumps(result))
