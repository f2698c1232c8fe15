"""From one recording to its animal's skin."""

from collections.abc import Sequence

import numpy as np
import torch

from ethosplat.errors import InputError
from ethosplat.project.config import SkinningConfig
from ethosplat.project.skins import LEAST_KEYPOINTS, LEAST_STEPS
from ethosplat.sampling import evenly
from ethosplat.skinning.angles import fit_motion, posable
from ethosplat.skinning.baking import find_morphs
from ethosplat.skinning.inputs import SkinInputs, transform_points
from ethosplat.skinning.mesh import extract
from ethosplat.skinning.network import SkinNetwork
from ethosplat.skinning.poses import Poses
from ethosplat.skinning.rigging import make_skeleton
from ethosplat.skinning.skin import Skin
from ethosplat.skinning.training import Examples, train

_RIGGING_STEPS = 2000  # that the bones' lengths and rest pose are measured on
_BEST_SHARE = 0.8  # of the posed steps, those that fit best, which may be trained on
_CANDIDATES = 10_000  # steps, among which the most varied are chosen
_TRAINING_STEPS = 300  # at most, whatever the recording's length
_CLEAR = 0.03  # the hidden share of a step's masks, up to which it counts as in plain view
_MORPH_STEPS = 150  # of those, that the morph targets are found from
_COLOR_STEPS = 60  # of those, that the vertices take their colors from


def learn_skin(
    inputs: SkinInputs,
    count: int,
    settings: SkinningConfig,
    default_bones: Sequence[Sequence[str]],
    seed: int,
    device: torch.device,
) -> tuple[Skin, int]:
    """Learn from the first ``count`` steps. Return the skin, and how many steps it saw.

    The ``default_bones`` serve if the settings name none and their keypoints are there.
    """
    frames, unit_mm = inputs.frames[:count], inputs.unit_mm
    points = inputs.points(inputs.names)[:count]
    rows = _require_steps(
        np.isfinite(points[..., 0]).sum(1) >= LEAST_KEYPOINTS, "are valid and have three keypoints"
    )
    rows = evenly(rows, _RIGGING_STEPS, np.floor)
    in_body = transform_points(np.linalg.inv(frames[rows]), points[rows])
    heights = inputs.track.read("hull_height_mm", rows)
    skeleton = make_skeleton(inputs.names, in_body, heights, settings.bones, default_bones)

    points = inputs.points(skeleton.keypoints)[:count]
    _require_steps(posable(points), "are valid and have half of their keypoints")
    motion = fit_motion(skeleton, points, frames, unit_mm, inputs.track.attributes["fps"])
    rows = _require_steps(np.isfinite(motion.joints[:, 0, 0]), "fit a skeleton of fixed lengths")
    misfits = motion.errors[rows] / unit_mm + 0.2 * (1 - motion.seen[rows].mean(1))
    rows = evenly(rows[misfits <= np.quantile(misfits, _BEST_SHARE)], _CANDIDATES, np.floor)
    if inputs.track.attributes.get("together"):
        rows = _in_plain_view(inputs, rows[_most_varied(motion.joints[rows], 3 * _TRAINING_STEPS)])
    rows = rows[_most_varied(motion.joints[rows], _TRAINING_STEPS)]

    pose = motion.joints[rows, 0], motion.angles[rows]
    transforms = skeleton.transforms(*pose)
    poses, rng = Poses.of(transforms, skeleton.segments, unit_mm), np.random.default_rng(seed)
    labeled, inside = map(torch.from_numpy, inputs.labels(rows, transforms[:, 0], rng))
    examples = Examples(poses, poses.from_floor(labeled), inside).to(device)
    torch.manual_seed(seed)
    network = SkinNetwork(skeleton.segments / unit_mm).to(device)
    train(network, examples, settings.iterations, seed)
    if settings.invertible:
        network.add_invertible()
        train(network, examples, settings.iterations, seed + 1)

    # The body may reach far past its keypoints, as a tail does.
    reach = examples.points[examples.inside]
    ends = torch.cat([network.weights.segments.flatten(0, 1), reach])
    vertices, faces = extract(
        network.occupancy, torch.stack([ends.amin(0) - 0.2, ends.amax(0) + 0.2])
    )
    if not len(faces):
        raise InputError("No body was learned. Raise `skinning.iterations`, and look at the masks.")
    resting = vertices.cpu().numpy() * unit_mm
    blank = np.zeros((1, *resting.shape), np.float32)
    skin = Skin(skeleton, network, unit_mm, resting, faces, blank[0], blank[:0])
    *painted, shown = (evenly(part, _COLOR_STEPS, np.floor) for part in (*pose, rows))
    skin.colors = inputs.colors(shown, skin.repose(*painted))
    skin.morphs = find_morphs(skin, *(evenly(part, _MORPH_STEPS, np.floor) for part in pose))
    return skin, len(rows)


def _require_steps(good: np.ndarray, what: str) -> np.ndarray:
    if good.sum() < LEAST_STEPS:
        raise InputError(
            f"Only {good.sum()} of its {len(good)} training steps {what}, and {LEAST_STEPS} are "
            "needed. Mend its masks or its keypoints."
        )
    return np.flatnonzero(good)


def _in_plain_view(inputs: SkinInputs, rows: np.ndarray) -> np.ndarray:
    """Keep the steps that others hide least, since a hull takes in some of what touches it."""
    shares = inputs.hidden_shares(rows)
    return rows[shares <= max(_CLEAR, np.quantile(shares, 1 / 3))]


def _most_varied(joints: np.ndarray, count: int) -> np.ndarray:
    """Choose poses, each the least like those before, so that a long rest counts as one."""
    shapes = (joints - joints.mean(1, keepdims=True)).reshape(len(joints), -1)
    chosen, gaps = [0], np.full(len(shapes), np.inf)
    for _ in range(min(count, len(shapes)) - 1):
        gaps = np.minimum(gaps, np.linalg.norm(shapes - shapes[chosen[-1]], axis=1))
        chosen.append(int(gaps.argmax()))
    return np.unique(chosen)
