"""Each step's posture against the true joints, and a real mouse's splats against its keypoints.

The baseline is what the moments of the visual hull give. It has no head, and its arch has no unit,
so only its correlation is scored.

python -m support.postures PROJECT
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from ethosplat.kinematics.posture import keypoint_posture, splat_posture
from ethosplat.kinematics.sources import SPLATS, read_from
from ethosplat.project.plan import Plan, Recording
from ethosplat.synthetic.anatomy import EARS, HEAD, NOSE, SPINE, TAIL
from ethosplat.track.shape import ShapeSummary

_SPAN = 2 * np.sqrt(5)  # A solid ellipsoid is this many standard deviations across.
_FAR_MM = 10  # from the nose, beyond which a step has taken another part for it


def true_steps(path: Path) -> pd.DataFrame:
    """Return each step's measures, by the same definitions, from the true joints."""
    with np.load(path) as truth:
        to_arena = truth["world_to_arena"]
        joints = truth["joints"] @ to_arena[:3, :3].T + to_arena[:3, 3]
        heading = truth["forward"] @ to_arena[:3, :3].T
    tail = np.stack([joints[:, TAIL[0]], joints[:, TAIL[3:5]].mean(1), joints[:, TAIL[-1]]], 1)
    spine = joints[:, [TAIL[0], *SPINE[:HEAD], HEAD, NOSE]]
    return pd.DataFrame(splat_posture(spine, joints[:, EARS], tail, heading))


def hull_steps(recording: Recording) -> dict[str, np.ndarray]:
    """Return the measures that the hull's second and third moments give."""
    shape = ShapeSummary.unpack(recording.open("masks").read("shape_summary"))
    to_body = recording.open("track").read("body_to_world")[:, :3, :3].swapaxes(1, 2)
    moments = to_body @ shape.covariance @ to_body.swapaxes(1, 2)
    ahead, up, lean = moments[:, [0, 2, 0], [0, 2, 2]].T
    pitch = (np.arctan2(2 * lean, ahead - up) / 2 + np.pi / 4) % np.pi - np.pi / 4
    forward, left, upward = np.einsum("tij,tj->it", to_body, shape.taper)
    return {
        "spine_curvature_deg": forward * np.sin(pitch) - upward * np.cos(pitch),
        "spine_bend_deg": left,
        "trunk_pitch_deg": np.degrees(pitch),
        "nose_to_tail_mm": _SPAN * np.sqrt((ahead + up) / 2 + np.hypot((ahead - up) / 2, lean)),
    }


def measured_steps(recording: Recording) -> pd.DataFrame:
    """Return each step's measures by source, and the distance between the two sources' noses."""
    store, keypoints = recording.open("kinematics"), recording.open("keypoints")
    to_floor = np.array(recording.open("track").attributes["world_to_floor"])
    points = keypoints.read("keypoints") @ to_floor[:3, :3].T + to_floor[:3, 3]
    names = keypoints.attributes["keypoint_names"]
    sources = {
        "splats": {n: read_from(store, n, SPLATS) for n in store.attributes["posture_sources"]},
        "keypoints": keypoint_posture(points, names),
        "hull": hull_steps(recording),
    }
    apart = store.read("spine")[:, -1] - points[:, names.index("nose")]
    sources["noses"] = {"apart_mm": np.linalg.norm(apart, axis=1)}
    return pd.concat({name: pd.DataFrame(own) for name, own in sources.items()}, axis=1)


def score_posture(project: Path) -> dict[str, float]:
    """Score all steps against the truth, or against the keypoints if the animal is real."""
    frames = []
    for name, recording in Plan.of_last_run(project).recordings.items():
        own, truth = measured_steps(recording), project / f"synthetic/truth/{name}/truth.npz"
        wanted = true_steps(truth) if truth.exists() else own["keypoints"]
        frames.append(own.join(pd.concat({"truth": wanted}, axis=1)))
    steps, rows = pd.concat(frames, ignore_index=True), {}
    for measure, wanted in steps["truth"].items():
        for source in ("splats", "keypoints", "hull"):
            if (source, measure) in steps:
                found = steps[source, measure]
                offset = (found - wanted).median()
                row = {"known": found.notna().mean(), "r": found.corr(wanted), "offset": offset}
                row["error"] = (found - wanted - offset).abs().median()
                rows[measure, source] = {"r": row["r"]} if source == "hull" else row
    table, apart = pd.DataFrame(rows).T, steps["noses", "apart_mm"].dropna()
    print(f"Steps' posture, with the median error about the offset\n{table.round(2).to_string()}")
    figures = {f"{name}_r": r for name, r in table["r"].xs("splats", level=1).items()}
    return figures | {"nose_mm": apart.median(), "far_noses": (apart > _FAR_MM).mean()}


if __name__ == "__main__":
    print(json.dumps({k: round(float(v), 4) for k, v in score_posture(Path(sys.argv[1])).items()}))
