"""Whether the pose code and the build code each tell their own factor, and not the other.

First on true synthetic surfaces. Then on the study's 24 mice as the pipeline reconstructed them
from video, where models learn from eight and retrieval is scored on the other sixteen. Last on the
real mouse. An error is that of the three nearest neighbors in other animals, over a random one's.
"""

import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import adjusted_mutual_info_score, f1_score
from support import bodies, disentangling, projects, study
from support.measured import from_tallies
from support.relative import HERE

from ethosplat.behavior.features import Features, open_features
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.motifs import draw_runs, fit_motifs
from ethosplat.behavior.sample import draw_sample
from ethosplat.compare.comparison import LEVEL, compare
from ethosplat.compare.permutation import contrast
from ethosplat.embedding.nuisances import body_size
from ethosplat.measurements.bodies import BODY, BUILD, body_measures
from ethosplat.measurements.tally import MOTION, tally
from ethosplat.morphology.coding import encode_surfaces
from ethosplat.morphology.cohort import fit_cohort
from ethosplat.morphology.model import Model
from ethosplat.morphology.surface import Surface, read_surfaces
from ethosplat.morphology.training import Body, usual_size
from ethosplat.project import groups
from ethosplat.project.config import MorphologyConfig
from ethosplat.project.plan import Plan
from ethosplat.store.arrays import Store
from ethosplat.store.schema import motif_names
from ethosplat.synthetic.bouts import BEHAVIORS

STRIDE, COLUMNS = 6, ("size", "coat", "rearing")
Rows = dict[str, np.ndarray]


def fitted(min_animals: int) -> tuple[Model, dict]:
    """Fit the current project's model as the stage does."""
    plan = Plan.load(HERE)
    settings = MorphologyConfig(enabled=True, min_animals=min_animals)
    config = plan.config.model_copy(update={"morphology": settings})
    model, info = fit_cohort(plan.model_copy(update={"config": config}), torch.device("cpu"))
    return model, info | {"live_build": model.live_dimensions()[1]}


def surfaces_of(name: str) -> list[Surface | None]:
    """Return every step's surface."""
    track, splats = (Store(HERE.store(name, kind)) for kind in ("track", "splats"))
    return list(read_surfaces(splats, body_size(track), slice(0, len(track.steps))))


def spread(codes: np.ndarray) -> float:
    """Return the root of the total variance."""
    return np.sqrt(np.nanvar(codes, axis=0, ddof=1).sum())


def score_retrieval(coded: dict[str, Rows]) -> dict[str, float]:
    """Score both codes and the embedding on the unseen mice's valid steps."""
    moments, owners, columns = [], [], []
    for number, name in enumerate(study.UNSEEN):
        own, mouse = coded[name], study.animal(study.NAMES.index(name) + 1)
        rows = np.flatnonzero(np.isfinite(own["pose_code"][:, 0]))[::STRIDE]
        moments += [(mouse, row / Plan.load(HERE).recordings[name].fps) for row in rows]
        owners += [number] * len(rows)
        embedding = Store(HERE.store(name, "embedding")).read("embedding", rows)
        columns.append((own["pose_code"][rows], own["build_code"][rows], embedding))
    errors, animal = bodies.Factors.of(moments).errors(), np.array(owners)
    found = np.array(
        [bodies.retrieval(np.vstack(codes), errors, animal) for codes in zip(*columns, strict=True)]
    )
    build_error, pose_error = found[2].mean(1)
    beside = {"embedding_build_error": build_error, "embedding_pose_error": pose_error}
    return bodies.gaps(found[:2], animal) | beside


def score_behavior(features: Callable[[str], Features], measures: dict | None) -> dict[str, float]:
    """Fit motifs and the classifier to these features, and compare groups by the motifs."""
    plan, tallies, found, truth = Plan.load(HERE), {}, {}, {}
    runs = draw_runs(map(features, study.LABELED), len(study.LABELED))
    motifs = fit_motifs(*runs, plan.config.behavior.motifs, plan.config.model.seed)
    names = motif_names(len(motifs.transitions))
    for name, recording in plan.recordings.items():
        found[name] = motifs.predict(features(name))[0]
        stored = SimpleNamespace(
            read=dict.fromkeys(("behavior", "motif"), found[name]).get,
            attributes={"behaviors": names, "motifs": len(names)},
        )
        tallies[name] = tally(*map(recording.open, ("track", "body")), stored, recording.fps)
        true = np.load(f"synthetic/truth/{name}/truth.npz")["behavior"]
        truth[name] = np.searchsorted(sorted(BEHAVIORS), true)
    sample = draw_sample([(features(name), truth[name]) for name in study.LABELED], study.LABELED)
    classifier, true = fit_labels(sample).model, np.concatenate([truth[n] for n in study.UNSEEN])
    guessed = np.concatenate([classifier.predict(features(name))[0] for name in study.UNSEEN])
    figures = {
        "f1": f1_score(true, guessed, labels=range(len(BEHAVIORS)), average="macro"),
        "motif_ami": adjusted_mutual_info_score(true, np.hstack([found[n] for n in study.UNSEEN])),
    }
    measured = from_tallies(plan, tallies, names, measures)
    for column in COLUMNS:
        family = compare(plan, column, measured).findings["family"]
        figures[f"{column}_motif_findings"] = (~family.isin([MOTION, BUILD, BODY])).sum()
        if measures:
            figures[f"{column}_build_findings"] = (family == BUILD).sum()
            figures[f"{column}_body_findings"] = (family == BODY).sum()
    # Motifs remove each recording's offset first. This is what they would otherwise be given.
    sizes = groups.values_of(plan, "size")
    means = pd.DataFrame({n: np.nanmean(features(n).posture(slice(None)), 0) for n in sizes}).T
    small, large = (own.to_numpy(float) for _, own in means.groupby(sizes))
    differing = contrast(small, large, 0, 0).p_corrected <= LEVEL
    return figures | {"size_mean_findings": differing.sum()}


def score_study() -> tuple[pd.DataFrame, dict[str, float]]:
    """Score a model of the first eight mice, the shipped one, and the embedding."""
    window_s, began = Plan.load(HERE).config.behavior.window_s, time.process_time()
    models = {"cohort": fitted(len(study.LABELED))}
    figures = {"fitting_s": time.process_time() - began}
    models["shipped"] = fitted(len(study.LABELED) + 1)
    coded, spent = {kind: dict[str, Rows]() for kind in models}, 0.0
    for name in study.NAMES:
        began, surfaces = time.process_time(), surfaces_of(name)
        coded["cohort"][name] = encode_surfaces(models["cohort"][0], surfaces)
        spent += time.process_time() - began
        coded["shipped"][name] = encode_surfaces(models["shipped"][0], surfaces)
    table = {"embedding": score_behavior(partial(open_features, HERE, window_s=window_s), None)}
    for kind, (_, info) in models.items():

        def features(name: str, own: dict[str, Rows] = coded[kind]) -> Features:
            track = Store(HERE.store(name, "track"))
            return Features(track, own[name]["pose_code"].__getitem__, window_s)

        measures = {
            name: body_measures(
                SimpleNamespace(read=rows.get, attributes=info), Store(HERE.store(name, "body"))
            )
            for name, rows in coded[kind].items()
        }
        builds = [rows["build_code"] for rows in coded[kind].values()]
        errors = [coded[kind][name]["surface_error_mm"] for name in study.UNSEEN]
        table[kind] = score_retrieval(coded[kind]) | score_behavior(features, measures)
        table[kind] |= {
            "spread_between": spread(np.nanmedian(builds, axis=1)),
            "spread_within": np.mean([spread(own) for own in builds]),
            "surface_error_mm": np.nanmean(errors),
            "variance_ratio": info["variance_ratio"],
        }
    figures["step_ms"] = 1000 * spent / (len(study.NAMES) * study.STEPS)
    return pd.DataFrame(table).T, figures


def score_cylinder(adults: list[Body]) -> dict[str, float]:
    """Set the shipped build code's spread over the clip beside that between adults' medians."""
    model, _ = fitted(2)
    rows = encode_surfaces(model, surfaces_of(projects.MOUSE))
    later = int(len(rows["build_code"]) * Plan.load(HERE).config.model.train_share)
    model.unit_mm = usual_size(adults)
    medians = [np.median(model.encode(body.surfaces)[1], axis=0) for body in adults]
    return {
        "cylinder_spread": spread(rows["build_code"]),
        "cylinder_later_spread": spread(rows["build_code"][later:]),
        "cylinder_surface_error_mm": np.nanmean(rows["surface_error_mm"]),
        "adults_spread_between": spread(np.array(medians)),
    }


def flattened(table: pd.DataFrame, prefixes: dict[str, str]) -> dict[str, float]:
    """Print a table, and name its cells by row and column."""
    print(table.T.round(3).to_string(na_rep=""), end="\n\n", flush=True)
    cells = table.stack().dropna()
    return {prefixes.get(row, f"{row}_") + key: value for (row, key), value in cells.items()}


def main() -> None:
    """Print the tables, and then the figures as JSON."""
    options = projects.parser(__doc__).parse_args()
    targets = [HERE.store(name, "embedding") / "zarr.json" for name in study.NAMES]
    filmed = projects.run(study.write(options.runs / "study"), *targets)
    real: Path = projects.cylinder_splats(options.runs, options.data, ["CameraE"])["CameraE"]
    torch.set_num_threads(1)

    adults = disentangling.training_bodies()
    result = flattened(disentangling.experiment(adults, disentangling.Test()), {"full": ""})
    os.chdir(filmed)
    table, figures = score_study()
    prefixes = {"cohort": "video_", "shipped": "video_shipped_"}
    result |= flattened(table, prefixes) | figures
    os.chdir(real)
    result |= score_cylinder(adults)
    print(json.dumps({key: round(float(value), 4) for key, value in result.items()}))


if __name__ == "__main__":
    main()
