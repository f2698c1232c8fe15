"""What differs in gait and posture between the young and the adult mice of ``avatar_mice``.

There is no video, so nine keypoints at 20 frames a second stand in for the splats. That is too slow
for a tremor. Seven animals are in both groups, and two are only adult.

python -m support.ages DATA [FIGURE.png]
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from support import avatar, replay_fit

from ethosplat.compare.comparison import LEVEL, contrast_groups
from ethosplat.kinematics import strides
from ethosplat.kinematics.paws import named_paws
from ethosplat.kinematics.posture import keypoint_posture
from ethosplat.kinematics.turning import turning_bias
from ethosplat.measurements import gait, posture, within
from ethosplat.report.figures.gait import plot_footfalls
from ethosplat.track.trajectory import smooth_path

# The rig's "chest" is its only point between neck and anus.
NAMES = ["nose", "neck", "anus", "back", "right foot", "left foot", "right hand", "left hand"]
NAMES += ["tail tip"]
WHOLE = [slice(None)]
_SIZES = 3  # cube roots of its volume in a walking mouse's length
_WINDOW_S = 0.6


def walker(points: np.ndarray) -> gait.Walker:
    """Find the strides of (T, 9, 3) keypoints in mm."""
    time_s, valid = np.arange(len(points)) / avatar.FPS, np.ones(len(points), bool)
    trunk = points[:, [avatar.NECK, avatar.ANUS, avatar.CHEST], :2]
    center, axis = (
        smooth_path(own, time_s, valid, avatar.FPS)[0]
        for own in (trunk.mean(axis=1), trunk[:, 0] - trunk[:, 1])
    )
    lengths = keypoint_posture(points, NAMES)["nose_to_tail_mm"]
    size_mm = float(np.percentile(lengths, 75)) / _SIZES
    path = strides.Path(time_s, center, np.angle(axis @ [1, 1j], deg=True), size_mm)
    found = strides.find_strides(named_paws(points, NAMES)[..., :2], path)
    walking = lengths[np.searchsorted(time_s, found["start_s"])]
    return gait.Walker(found, path, float(np.median(walking)))


def postures(folder: Path, points: dict[str, np.ndarray]) -> dict[str, dict]:
    """Measure posture within the behaviors that the lab's labels teach the classifier."""
    taught = {n: avatar.read_folder(folder, n, _WINDOW_S) for n in avatar.labeled_names(folder)}
    features = (avatar.features_of(avatar.read_points(folder, name), _WINDOW_S) for name in points)
    doing = np.unique(np.concatenate(avatar.classify(taught, features)), return_inverse=True)[1]
    splits = np.cumsum([len(own) for own in points.values()])[:-1]
    steps = [keypoint_posture(own, NAMES) for own in points.values()]
    keys = {key: name for key, name in posture.VARIABLES.items() if name in steps[0]}
    keys.pop(posture.RELATIVE_LENGTH, None)  # Keypoints give no volume.
    values = within.adjusted(
        [within.summarize(np.column_stack([own[n] for n in keys.values()]), did, doing.max() + 1)]
        for own, did in zip(steps, np.split(doing, splits), strict=True)
    )
    return {n: dict(zip(keys, own[0], strict=True)) for n, own in zip(points, values, strict=True)}


def speed_effects(walkers: dict[str, gait.Walker]) -> dict[str, float]:
    """Take each animal's slower and faster strides for two animals, which should not differ."""
    halves = {}
    for name, own in walkers.items():
        hind = own.strides[own.strides["paw"].isin(strides.PAWS[2:])]
        fast = hind["speed_mm_s"] > hind["speed_mm_s"].median()
        if fast.sum() >= gait.FEWEST_STRIDES:
            halves |= {f"{name} {k}": own._replace(strides=hind[fast == k]) for k in (0, 1)}
    values = gait.stride_measures(halves, dict.fromkeys(halves, WHOLE)).values()
    lengths = {
        "plain": [own.strides["length_mm"].median() for own in halves.values()],
        "adjusted": [own[0][gait.LENGTH] for own in values],
    }
    return {
        f"faster_half_longer_{kind}": float(np.mean(np.divide(own[1::2], own[::2])) - 1)
        for kind, own in lengths.items()
    }


def compare_ages(data: Path, figure: Path | None = None) -> dict[str, object]:
    """Print the tests of adult against young, and return the findings."""
    folder = data / "avatar_mice"
    points = {f.stem: replay_fit.read_keypoints(f) for f in sorted(folder.glob("coords/*.csv"))}
    walkers = {name: walker(own) for name, own in points.items()}
    walks = gait.stride_measures(walkers, dict.fromkeys(walkers, WHOLE))
    held = postures(folder, points)
    rows = [
        walks[name][0] | {gait.TURNING: turning_bias(own.path, WHOLE)[0]} | held[name]
        for name, own in walkers.items()
    ]
    units = pd.MultiIndex.from_tuples([n.split("_") for n in points], names=["group", "animal"])
    values = pd.DataFrame(rows, units)
    values.columns = pd.MultiIndex.from_tuples(values.columns, names=["family", "measure"])
    tests = contrast_groups(values, ["young", "adult"], seed=0)[0].set_index("measure")
    means = values.groupby("group").mean().T.droplevel("family")
    print(means[["young", "adult"]].join(tests[["g", "p", "p_corrected"]]).round(3).to_string())
    if figure:
        _draw(walkers, figure)
    return {
        "age_findings": tests.index[tests["p_corrected"] <= LEVEL].tolist(),
        "fewest_strides": min(len(own.strides) for own in walkers.values()),
        **speed_effects(walkers),
    }


def _draw(walkers: dict[str, gait.Walker], path: Path) -> None:
    figure = Figure(figsize=(16, 12), layout="constrained")
    panels = figure.subplots(-(-len(walkers) // 2), 2).T.flat
    for axes, (name, own) in zip(panels, walkers.items(), strict=False):
        plot_footfalls(axes, own.strides)
        axes.set(title=f"{name}: {len(own.strides)} strides", xlabel="")
    figure.savefig(path)


if __name__ == "__main__":
    print(json.dumps(compare_ages(*map(Path, sys.argv[1:]))))
