"""Real mice's 3D keypoints from the AVATAR rig, with the behavior labels of that lab's people.

There is no video, so the keypoints stand in for the embedding, as in the report's validation.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from sklearn.metrics import f1_score

from ethosplat.behavior.baselines import keypoint_posture
from ethosplat.behavior.bouts import find_bouts
from ethosplat.behavior.features import Features
from ethosplat.behavior.learning import Learned, learn
from ethosplat.io.labels import Bout

FPS, FLOOR_MM, FLESH_MM = 20, -4, 10
NECK, ANUS, CHEST = 1, 2, 3
# No animal is in both lists, and no setting was chosen on the second.
LABELED = ["adult_6112", "young_8294", "adult_7678", "young_7678"]
UNSEEN = ["adult_6115", "young_8296", "young_8301"]
NAMED = ["grooming", "rearing", "standing", "walking"]
FOLDS = 3

Labeled = tuple[Features, np.ndarray]
"""A recording's features, and the name that each of its steps was given."""


def read(data: Path, name: str, window_s: float) -> Labeled:
    """Return the features of a recording in the real data, and each frame's label."""
    return read_folder(data / "avatar_mice", name, window_s)


def read_folder(folder: Path, name: str, window_s: float) -> Labeled:
    """Like `read`, for any folder with ``coords/`` and ``annots/``."""
    labels = pd.read_csv(folder / f"annots/{name}.csv", keep_default_na=False)["0"].to_numpy(str)
    points = read_points(folder, name)
    return features_of(points[: len(labels)], window_s), labels[: len(points)]


def read_points(folder: Path, name: str) -> np.ndarray:
    """Return a recording's (T, 9, 3) keypoints in mm, with the floor at 0."""
    points = 10 * np.loadtxt(folder / f"coords/{name}.csv", delimiter=",").reshape(-1, 9, 3)
    return points - [0, 0, FLOOR_MM]


def features_of(points: np.ndarray, window_s: float) -> Features:
    """Return what the classifier reads of such keypoints."""
    time_s, axis = np.arange(len(points)) / FPS, points[:, NECK] - points[:, ANUS]
    center = gaussian_filter1d(points[:, [NECK, ANUS, CHEST]].mean(axis=1), 0.04 * FPS, axis=0)
    heading = gaussian_filter1d(np.unwrap(np.arctan2(axis[:, 1], axis[:, 0])), 1)
    size, around = np.median(np.linalg.norm(axis, axis=1)) / 2, points - center[:, None]
    posture = keypoint_posture(around / size)
    arrays = {
        "time_s": time_s,
        "valid": np.ones(len(points), bool),
        "hull_volume_mm3": np.full(len(points), size**3),
        "heading_deg": np.degrees(heading),
        "floor_position": center,
        "speed_mm_s": np.linalg.norm(np.gradient(center[:, :2], time_s, axis=0), axis=1),
        "hull_height_mm": points[:, : CHEST + 1, 2].max(axis=1) + FLESH_MM,
    }
    track = SimpleNamespace(steps=time_s, read=lambda key, rows=slice(None): arrays[key][rows])
    return Features(track, posture.__getitem__, window_s)


def slowed(recording: Labeled, fps: int) -> Labeled:
    """Drop frames until there are so many a second."""
    (own, labels), kept = recording, slice(None, None, FPS // fps)
    track = SimpleNamespace(
        steps=own.steps[kept], read=lambda key, rows=slice(None): own._track.read(key)[kept][rows]
    )
    return Features(track, own.posture(kept).__getitem__, own.window_s), labels[kept]


def labeled_names(folder: Path) -> list[str]:
    """Return the recordings of such a folder that have labels."""
    return sorted(
        f.stem for f in folder.glob("annots/*.csv") if (folder / "coords" / f.name).exists()
    )


def number(name: str) -> str:
    """Return the animal of a recording, which is filmed at more than one age."""
    return name.rsplit("_", 1)[-1]


def folds(names: Iterable[str]) -> list[tuple[list[str], list[str]]]:
    """Deal out the animals in the order of their numbers, and return who teaches and who tests."""
    names = sorted(names)
    animals = sorted(set(map(number, names)))
    tested = [[n for n in names if number(n) in animals[k::FOLDS]] for k in range(FOLDS)]
    return [([n for n in names if n not in own], own) for own in tested if own]


def bouts_of(time_s: np.ndarray, labels: np.ndarray, names: Sequence[str] = NAMED) -> list[Bout]:
    """Return the label file that a scorer of these behaviors would hand over."""
    runs = find_bouts(
        np.unique(labels, return_inverse=True)[1], time_s, 1 / np.median(np.diff(time_s))
    )
    spans = zip(runs.start_s, runs.stop_s, labels[runs.first].tolist(), strict=True)
    return [Bout(start, stop, name) for start, stop, name in spans if name in names]


def teach(features: Mapping[str, Features], bouts: Mapping[str, Sequence[Bout]]) -> Learned:
    """Fit the product's classifier to some recordings' bouts."""
    return learn(features.__getitem__, bouts, {name: number(name) for name in bouts})


def named(learned: Learned, features: Features) -> np.ndarray:
    """Return the behavior that a classifier gives each step, or an empty name."""
    if not learned.fit:
        return np.full(len(features.valid), "")
    return np.array([*learned.behaviors, ""])[learned.fit.model.predict(features)[0]]


def classify(taught: Mapping[str, Labeled], tested: Iterable[Features]) -> list[np.ndarray]:
    """Learn from some recordings' label files, and name each step of others."""
    bouts = {name: bouts_of(own.time_s, labels) for name, (own, labels) in taught.items()}
    learned = teach({name: own for name, (own, _) in taught.items()}, bouts)
    return [named(learned, own) for own in tested]


def score(truths: Sequence[np.ndarray], found: Sequence[np.ndarray]) -> dict[str, float]:
    """Score recordings' predicted names on every frame, whether or not it was assigned.

    A behavior that no frame was given has no F1, so the mean is over the others.
    """
    errors = [
        abs((true == name).mean() - (own == name).mean())
        for true, own in zip(truths, found, strict=True)
        for name in NAMED
    ]
    pooled = np.concatenate(truths), np.concatenate(found)
    labeled = [name for name in NAMED if name in pooled[0]]
    f1 = f1_score(*pooled, labels=labeled, average="macro", zero_division=0)
    return {"f1": float(f1), "budget_error": float(np.mean(errors))}
