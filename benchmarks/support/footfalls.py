"""Strides and tremor of a finished synthetic project, against the true paws and center.

The baselines are the same methods on what the project stores smoothed: keypoints, and the track.

python -m support.footfalls PROJECT
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from ethosplat.kinematics import strides
from ethosplat.kinematics.gait_store import open_path
from ethosplat.kinematics.paws import named_paws
from ethosplat.kinematics.tremor import find_spectra
from ethosplat.project.plan import Plan
from ethosplat.synthetic.anatomy import LEGS

_ON_FLOOR_MM = 0.02  # from a wrist's or ankle's standing height, within which it bears weight
_MATCH_S = 0.1  # between a stride's start or stop and the true one
_SHAKING_MM = 0.5  # of true amplitude, from which a recording counts toward the gain


def true_strides(truth: np.lib.npyio.NpzFile, size_mm: float) -> pd.DataFrame:
    """Return the strides of walking, from the steps at which each paw is on the floor."""
    to_arena, fps, rows = truth["world_to_arena"], float(truth["fps"]), []
    ankles = truth["joints"][:, LEGS[:, 2]] @ to_arena[:3, :3].T + to_arena[:3, 3]
    ahead = np.vecdot(np.gradient(truth["center"], axis=0), truth["forward"]) * fps
    for paw, own in zip(strides.PAWS, ankles.swapaxes(0, 1), strict=True):
        down = np.abs(own[:, 2] - np.percentile(own[:, 2], 15)) < _ON_FLOOR_MM
        landings = 1 + np.flatnonzero(down[1:] & ~down[:-1])
        for start, stop in np.column_stack([landings[:-1], landings[1:]]):
            walking = ahead[start:stop].min() > strides.WALKING * size_mm
            length = np.linalg.norm(own[stop] - own[start])
            times = (start - 0.5) / fps, (stop - 0.5) / fps
            rows.append((paw, *times, length, down[start:stop].mean(), walking))
    return pd.DataFrame(rows, None, ["paw", "start_s", "stop_s", "length_mm", "duty", "walking"])


def matched(found: pd.DataFrame, true: pd.DataFrame) -> pd.DataFrame:
    """Join each found stride with the true one that starts and stops when it does, if any."""
    true = true.sort_values("start_s")
    both = pd.merge_asof(
        found, true, "start_s", by="paw", suffixes=("", "_true"), direction="nearest",
        tolerance=_MATCH_S,
    )  # fmt: skip
    return both.assign(right=(both["stop_s"] - both["stop_s_true"]).abs() <= _MATCH_S)


def amplitude(path: strides.Path, position: np.ndarray) -> float:
    """Return that of a sine with the power at 8 to 12 Hz."""
    spectra = find_spectra(path.time_s, position.astype(float), path.size_mm)
    return float(np.sqrt(2 * max(spectra.power(spectra.rows >= 0)[:, 1].mean(), 0)))


def score_gait(project: Path) -> dict[str, float]:
    """Return the share of strides found, their errors, and the share of a tremor that is read."""
    tables, walked, shaking = defaultdict[str, list](list), 0, []
    for name, recording in Plan.of_last_run(project).recordings.items():
        truth, path = np.load(project / f"synthetic/truth/{name}/truth.npz"), open_path(recording)
        track, keypoints = recording.open("track"), recording.open("keypoints")
        to_floor = np.array(track.attributes["world_to_floor"])
        stored = named_paws(keypoints.read("keypoints"), keypoints.attributes["keypoint_names"])
        found = {
            "": pd.read_csv(recording.project.folder(name) / "strides.csv"),
            "_smoothed": strides.find_strides(stored @ to_floor[:2, :3].T + to_floor[:2, 3], path),
        }
        true = true_strides(truth, path.size_mm)
        walked += true["walking"].sum()
        for kind, own in found.items():
            tables[kind] += [matched(own, true)] if len(own) else []
        ours = recording.open("gait").read("unsmoothed_position"), track.read("floor_position")
        shaking.append([amplitude(path, own) for own in (truth["center"], *ours)])

    figures, (planted, *read) = {}, np.transpose(shaking)
    for (kind, parts), amplitudes in zip(tables.items(), read, strict=True):
        table = pd.concat(parts)
        right, strong = table[table["right"]], planted >= _SHAKING_MM
        figures |= {
            f"strides_found{kind}": right["walking"].sum() / walked,
            f"strides_right{kind}": len(right) / len(table),
            f"stride_error_mm{kind}": (right["length_mm"] - right["length_mm_true"]).abs().median(),
            f"duty_factor_bias{kind}": (right["duty_factor"] - right["duty"]).mean(),
            f"tremor_error_mm{kind}": np.abs(amplitudes - planted).mean(),
        }
        if strong.any():
            figures[f"tremor_gain{kind}"] = amplitudes[strong].sum() / planted[strong].sum()
    return {key: float(value) for key, value in figures.items()}


if __name__ == "__main__":
    print(json.dumps(score_gait(Path(sys.argv[1]))))
