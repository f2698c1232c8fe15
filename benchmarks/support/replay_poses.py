"""What a single step's posture tells of the replayed mouse's true joints."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.avatar import number
from support.study import NOISE_MM

from ethosplat.behavior.features import Features
from ethosplat.behavior.motifs import draw_runs, fit_motifs
from ethosplat.behavior.similar import Timeline, nearest
from ethosplat.project.config import BehaviorConfig
from ethosplat.project.paths import Project
from ethosplat.store.arrays import Store
from ethosplat.synthetic.anatomy import NOSE

_QUERY_STRIDE = 25  # steps
_TURNING_DEG_S = 90  # from which a step counts as turning
_RIDGE = 100  # on standardized columns


def _true_joints(project: Project, name: str) -> np.ndarray:
    """Return (T, J, 3) in the true body frame."""
    truth = np.load(project.folder(name) / "truth.npz")
    joints = truth["joints"] - truth["center"][:, None]
    flat = (joints[..., :2] @ [1, 1j]) * np.exp(-1j * truth["heading"])[:, None]
    return np.stack([flat.real, flat.imag, joints[..., 2]], -1)


def sides(
    project: Project, features: Mapping[str, Features], splits: Sequence[tuple[list, list]]
) -> dict[str, float]:
    """Read left from right, and the heading, by ridge regression on other animals' steps."""
    postures, facts = {}, {}
    for name, own in features.items():
        heading = np.load(project.folder(name) / "truth.npz")["heading"]
        turning = np.degrees(np.gradient(np.unwrap(heading), own.time_s))
        way = np.sign(turning) * (np.abs(turning) > _TURNING_DEG_S)
        known = [_true_joints(project, name)[:, NOSE, 1], way, np.cos(heading), np.sin(heading)]
        postures[name] = own.posture(slice(None))[own.valid]
        facts[name] = np.column_stack(known)[own.valid]

    def joined(values: Mapping[str, np.ndarray], names: list[str]) -> np.ndarray:
        return np.concatenate([values[name] for name in names])

    pairs = []
    for taught, tested in splits:
        model = make_pipeline(StandardScaler(), Ridge(_RIDGE))
        model.fit(joined(postures, taught), joined(facts, taught))
        pairs.append((joined(facts, tested), model.predict(joined(postures, tested))))
    true, read = map(np.concatenate, zip(*pairs, strict=True))
    return {
        "nose_side_r2": float(r2_score(true[:, 0], read[:, 0])),
        "turn_side_accuracy": float((np.sign(read[:, 1]) == true[:, 1])[true[:, 1] != 0].mean()),
        "heading_r2": float(r2_score(true[:, 2:], read[:, 2:], multioutput="variance_weighted")),
    }


def neighbors(
    project: Project, features: Mapping[str, Features], found: Mapping[str, np.ndarray]
) -> dict[str, float]:
    """Search the recordings that have ``found`` behaviors as ``ethosplat similar`` does.

    The rival is that of ``behavior.py``: all the true joints with noise, in the track's body frame.
    """
    motifs = fit_motifs(*draw_runs(features.values(), len(features)), BehaviorConfig().motifs, 0)
    rng, joints = np.random.default_rng(0), {name: _true_joints(project, name) for name in found}
    embeddings, points, timelines = {}, {}, {}
    for name, behaviors in found.items():
        own = features[name]
        shift = motifs.posture_shift(motifs.recording_offset(own))
        embeddings[name] = (own.posture(slice(None)) - shift).astype(np.float32)
        pose = Store(project.store(name, "track")).read("body_to_world")
        noisy = rng.normal(np.load(project.folder(name) / "truth.npz")["joints"], NOISE_MM)
        seen = (noisy - pose[:, None, :3, 3]) @ pose[:, :3, :3]
        points[name] = seen.reshape(len(pose), -1).astype(np.float32)
        numbers = np.unique(behaviors, return_inverse=True)[1]
        timelines[name] = Timeline(own.time_s, np.where(own.valid, numbers, -1))

    def error(poses: Mapping[str, np.ndarray], apart: bool) -> float:
        errors = []
        for name, own in poses.items():
            for row in np.flatnonzero(features[name].valid)[::_QUERY_STRIDE]:
                distances = {
                    other: np.linalg.norm(values - own[row], axis=1)
                    + (np.inf if apart and number(other) == number(name) else 0)
                    for other, values in poses.items()
                }
                match, place, _ = next(nearest(distances, timelines.__getitem__, name, row))
                errors.append(np.linalg.norm(joints[match][place] - joints[name][row], axis=1))
        return float(np.mean(errors))

    result = {}
    for apart in (False, True) if len(set(map(number, found))) > 1 else (False,):
        own, rival = error(embeddings, apart), error(points, apart)
        where = " among other animals" * apart
        print(f"The nearest pose{where} is {own:.2f} mm off, and {rival:.2f} mm by the joints.")
        result[f"neighbor_ratio{'_across_animals' * apart}"] = own / rival
    return result
