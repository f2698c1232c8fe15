"""Whether `heading_confidence` is the probability that the heading is within 90° of the truth.

The calibration is fitted on one set of synthetic clips, and the shipped one is scored on another,
on birds, and on the real home-cage mouse. Beside it stand the heading model's own belief, and a
constant: the share of right headings in the first set. Each clip weighs as the root of its length,
since its steps share their errors.
"""

import json
import pickle
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from support import clips, projects
from support.relative import HERE

from ethosplat.carve.agreement import CropCameras, check_views
from ethosplat.store.arrays import Store
from ethosplat.track.heading import CALIBRATION, PAIR_CALIBRATION, find_heading
from ethosplat.track.shape import ShapeSummary, summarize
from ethosplat.track.trajectory import smooth_path

FIT_SEED, SCORE_SEED = 0, 1
BINS = (0, 0.5, 0.8, 0.9, 0.97, 0.99, 1)
ARMS = ("calibrated", "uncalibrated", "constant")
SUPPORT = ["taper", "lean", "motion"]
PAIR_SUPPORT = ["weaker cue", "doubt"]


def kept(file: Path, make: Callable[[], list[clips.Clip]]) -> list[clips.Clip]:
    """Film clips once, and later read them back."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(make()))
    return pickle.loads(file.read_bytes())


def judged(
    made: list[clips.Clip], fps: float = clips.FPS, level: np.ndarray | None = None
) -> pd.DataFrame:
    """Return a row for each step with a body."""
    level, tables = np.eye(3) if level is None else level, []
    for clip in made:
        shape = ShapeSummary.unpack(clip.shapes)
        valid, count = np.isfinite(shape.volume), len(shape.volume)
        velocity = smooth_path(shape.center, np.arange(count) / fps, valid, fps)[1] @ level[:2].T
        found = find_heading(shape, level, velocity, valid, fps, clip.sights)
        error = np.degrees(np.abs(np.angle(np.exp(1j * (found.angle - clip.headings)))))
        columns = {"error": error, "right": error < 90, "weight": count**-0.5}
        columns |= {"calibrated": found.confidence, "uncalibrated": found.belief}
        columns |= dict(zip(SUPPORT, found.support.T, strict=True))
        columns |= dict(zip(PAIR_SUPPORT, found.pair_support.T, strict=True))
        tables.append(pd.DataFrame(columns | clip.conditions)[valid])
    return pd.concat(tables, ignore_index=True)


def home_cage(runs: Path, folder: Path) -> pd.DataFrame:
    """Judge the real mouse against its lab's keypoints, with all four cameras and each three."""
    project = projects.homecage_track(runs, folder)
    masks, track = (Store(project / HERE.store(projects.MOUSE, n)) for n in ("masks", "track"))
    level = np.array(track.attributes["world_to_floor"])[:3, :3]
    with h5py.File(next(folder.glob("top/*.analysis.h5"))) as file:
        names = [name.decode() for name in file["node_names"]]
    with h5py.File(folder / "points3d.h5") as file:
        nose, base = (file["tracks"][:, 0, names.index(name)] for name in ("Nose", "TTI"))
    headings, made = np.angle((nose - base) @ level[:2].T @ [1, 1j]), []
    steps = list(
        zip(*map(masks.read, ("mask", "crop_center", "viewmat", "intrinsics")), strict=True)
    )
    for views in map(list, [range(4), *combinations(range(4), 3)]):
        rows = []
        for mask, center, viewmats, matrices in steps:
            crop_cameras = CropCameras(
                center, viewmats[views], matrices[views], masks.attributes["extent_mm"]
            )
            rows.append(
                summarize(check_views(mask[views], crop_cameras).occupied, crop_cameras, level[2])
            )
        made.append(clips.Clip(np.stack(rows), headings, {}))
    return judged(made, masks.attributes["fps"], level)


def scores(steps: pd.DataFrame) -> dict[str, float]:
    """Return the share of right headings, and each arm's mean and Brier score."""
    mean = partial(np.average, weights=steps.weight)
    found = {"steps": len(steps), "error_deg": steps.error.median(), "right": mean(steps.right)}
    found |= {arm: mean(steps[arm]) for arm in ARMS[:2]}
    return found | {f"brier_{arm}": mean((steps[arm] - steps.right) ** 2) for arm in ARMS}


def reliability(steps: pd.DataFrame, arm: str) -> pd.DataFrame:
    """Return how often each level of an arm's confidence is right."""
    bins = steps.groupby(pd.cut(steps[arm].clip(1e-9, 1), BINS), observed=True)
    rows = {
        level: {"share": own.weight.sum() / steps.weight.sum()}
        | {name: np.average(own[name], weights=own.weight) for name in (arm, "right")}
        for level, own in bins
    }
    return pd.DataFrame(rows).T


def main() -> None:
    """Print the tables, and then the figures as JSON."""
    options = projects.parser(__doc__).parse_args()
    folder = options.runs / "heading"
    fit, test, pair_fit, pair_test = (
        judged(kept(folder / f"{seed}{'-pair' * pair}.pickle", partial(clips.film, seed, pair)))
        for pair in (False, True)
        for seed in (FIT_SEED, SCORE_SEED)
    )
    fits = (fit, SUPPORT, CALIBRATION), (pair_fit, PAIR_SUPPORT, PAIR_CALIBRATION)
    for own, support, shipped in fits:
        model = LogisticRegression(C=10, max_iter=1000).fit(own[support], own.right, own.weight)
        print(f"Fitted {np.r_[model.intercept_, model.coef_[0]].round(1)}, shipped {shipped}\n")

    conditions = sorted(set(test) - {"error", "right", "weight", *ARMS, *SUPPORT, *PAIR_SUPPORT})
    sets = {"all rodents": test} | {name: test[test[name].eq(True)] for name in conditions}
    sets["two cameras"] = pair_test
    sets["still birds"] = judged(kept(folder / "birds.pickle", partial(clips.birds, SCORE_SEED)))
    if (cage := options.data / "homecage_mouse").is_dir():
        sets["real home cage"] = home_cage(options.runs, cage)
    constant = np.average(fit.right, weights=fit.weight)
    table = pd.DataFrame({n: scores(s.assign(constant=constant)) for n, s in sets.items()}).T
    print(table.astype({"steps": int}).round(4).to_string(), end="\n\n")

    result = table.loc["all rodents"].to_dict()
    for arm in ARMS[:2]:
        levels = reliability(test, arm)
        print(levels.round(3).to_string(), end="\n\n")
        result[f"calibration_error_{arm}"] = levels.share @ (levels[arm] - levels.right).abs()
    if "real home cage" in sets:
        result |= table.loc["real home cage", ["right", "calibrated"]].add_prefix("real_").to_dict()
    print(json.dumps({name: round(value, 4) for name, value in result.items()}))


if __name__ == "__main__":
    main()
