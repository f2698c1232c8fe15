"""Real mice's 3D keypoints from the AVATAR rig, with the behavior labels of that lab's people.

There is no video, so the keypoints in the body frame stand in for the embedding.
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from ethosplat.behavior.features import Features

FPS, FLOOR_MM, FLESH_MM = 20, -4, 10
NECK, ANUS, CHEST = 1, 2, 3
# No animal is in both lists, and no setting was chosen on the second.
LABELED = ["adult_6112", "young_8294", "adult_7678", "young_7678"]
UNSEEN = ["adult_6115", "young_8296", "young_8301"]


def read(data: Path, name: str, window_s: float) -> tuple[Features, np.ndarray]:
    """Return a recording's features, and each frame's label."""
    folder = data / "avatar_mice"
    labels = pd.read_csv(folder / f"annots/{name}.csv", keep_default_na=False)["0"].to_numpy(str)
    points = 10 * np.loadtxt(folder / f"coords/{name}.csv", delimiter=",").reshape(-1, 9, 3)
    points, labels = points[: len(labels)] - [0, 0, FLOOR_MM], labels[: len(points)]
    time_s, axis = np.arange(len(points)) / FPS, points[:, NECK] - points[:, ANUS]
    center = gaussian_filter1d(points[:, [NECK, ANUS, CHEST]].mean(axis=1), 0.04 * FPS, axis=0)
    heading = gaussian_filter1d(np.unwrap(np.arctan2(axis[:, 1], axis[:, 0])), 1)
    size, around = np.median(np.linalg.norm(axis, axis=1)) / 2, points - center[:, None]
    flat = (around[..., :2] @ [1, 1j]) * np.exp(-1j * heading)[:, None]
    posture = np.column_stack([flat.real, flat.imag, around[..., 2]]) / size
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
    return Features(track, posture.__getitem__, window_s), labels
