"""Rodents in postures far looser than the synthetic mouse's own, as a live one takes them.

A live mouse arches its back, stands tall on its toes, sets each paw anywhere, and has a rump that
tapers into the tail. A detector that has seen none of that puts paws where they usually are, and
the tail's base inside the body. Lengths are the standard mouse's millimeters.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from ethosplat.synthetic.anatomy import EARS, HEAD, LEGS, NOSE, PELVIS, REST, TAIL, skin
from ethosplat.synthetic.animal import follow_bones
from ethosplat.synthetic.bouts import CHANNELS, perform
from ethosplat.synthetic.skeleton import articulate
from ethosplat.synthetic.specimens import Specimen, any_build, any_coat

_POSES = 8  # of each animal
_BEHAVIORS = {"walk": 0.4, "rear": 0.25, "groom": 0.13, "head_up": 0.11, "still": 0.11}  # shares
# What a fully arched back adds to the `CHANNELS`, and the standard deviations of their noise.
_ARCH = {"pelvis": 14, "lumbar": 5, "chest": -20, "neck": -10, "head": -8, "hunch": 0.1, "lift": 4}
_NOISE = {"pelvis": 7, "lumbar": 5, "chest": 7, "neck": 12, "head": 13, "bend": 24, "look": 15}
_TAIL_RADIUS = 2.6  # mm, at its base
_SIDES = np.array([1, -1, 1, -1])  # of the `LEGS`, along y

State = dict[str, np.ndarray]
"""What `articulate` reads."""


def loose_rodents(count: int, seed: int) -> Iterator[Specimen]:
    """Yield rodents of widely varied build and posture, which face +x."""
    rng = np.random.default_rng([7, seed])
    for index in range(count):
        if index % _POSES == 0:
            build, colors = any_build(rng), _painted(rng)
        state = _posture(rng)
        state["paws"] = _paws(articulate(build, state)[0][LEGS[:, 0]], state, rng)
        joints, bones = articulate(build, state)
        _turn_ends(joints, bones, rng)
        vertices = follow_bones(_reshaped(rng), joints, bones)
        yield Specimen.standing(vertices * rng.uniform(0.9, 1.1, 3), skin().faces, colors, rng)


def _lower_legs() -> np.ndarray:
    """Return (V,) how far each vertex belongs to a leg below its elbow or knee."""
    return skin().weights[:, LEGS[:, 1:].ravel()].sum(1)


def _painted(rng: np.random.Generator) -> np.ndarray:
    """Draw a coat. Paws and nose may be as dark as it, and it mostly ends at the tail's base."""
    coat, x = any_coat(rng), skin().vertices[:, 0]
    colors = coat.paint(rng)
    for share, color in (
        (_lower_legs() * rng.uniform(0, 0.8), coat.back),
        ((x > REST[NOSE, 0] - 5) * min(rng.uniform(0, 1.5), 1), coat.back),
        (np.clip(REST[TAIL[0], 0] - x, 0, 1) * (rng.random() < 0.7), coat.ears_and_tail),
    ):
        colors += share[:, None] * (color - colors)
    return colors


def _posture(rng: np.random.Generator) -> State:
    """Draw a posture on the way from one behavior to another, and loosen it."""
    behaviors = rng.choice(list(_BEHAVIORS), 2, p=list(_BEHAVIORS.values()))
    main, other = (perform(behavior, np.zeros(1), rng)[0] for behavior in behaviors)
    state = dict(zip(CHANNELS, main + rng.random() ** 2 / 2 * (other - main), strict=True))
    arch = rng.uniform(-0.2, 1.1) * np.cos(np.radians(state["pelvis"]))
    for name in CHANNELS:
        state[name] += arch * _ARCH.get(name, 0) + rng.normal(0, _NOISE.get(name, 0))
    state["lift"] += rng.uniform(-2, 6)
    state["tail_up"] += rng.uniform(0, 10)
    # Only grooming sets the forepaws itself.
    state["paws_up"] = state["paws_up"].round() * (state["wash"] > 0.2)
    tail = rng.normal(0, 0.35) + np.cumsum(rng.normal(rng.normal(0, 0.15), 0.1, len(TAIL) - 1))
    placed = {"position": np.zeros(2), "heading": np.zeros(()), "paws": REST[LEGS[:, 2]]}
    return state | placed | {"tail": tail, "ears": rng.normal(0, 0.3, 2)}


def _paws(tops: np.ndarray, state: State, rng: np.random.Generator) -> np.ndarray:
    """Return (4, 3) wrists and ankles, given the shoulders and hips that they hang from."""
    upright = np.sin(np.radians(state["pelvis"]))
    paws = tops + rng.normal(0, (4.5, 3.5, 0), (4, 3))
    # As one paw of a pair steps forward, the other stays behind.
    paws[:, 0] += np.repeat(rng.normal(0, 6.5, 2), 2) * _SIDES * (1 - upright / 2)
    paws[:, 0] += np.repeat([1, rng.normal(8 * upright - 3, 3)], 2)
    paws[:, 1] += _SIDES * [-1, -1, 2.5, 2.5]
    paws[:, 2] = REST[LEGS[:, 2], 2] + rng.random(4) ** 2 * [7, 7, 9, 9]
    # A forepaw that cannot reach the floor hangs, or leans on a wall.
    pitch = np.radians(rng.uniform(-85, -40 + 70 * upright) + rng.normal(0, 10, 2))
    held = np.column_stack([np.cos(pitch), _SIDES[:2] * rng.uniform(-0.5, 0.3), np.sin(pitch)])
    held = tops[:2] + held * rng.uniform(11, 18, (2, 1))
    raised = tops[:2, 2] > rng.uniform(24, 30, 2)
    paws[:2][raised] = held[raised]
    return paws


def _turn_ends(joints: np.ndarray, bones: np.ndarray, rng: np.random.Generator) -> None:
    """Turn the paws outward and drop their toes, lift the tail, and roll the head."""
    paws = LEGS[:, 2]
    length = np.linalg.norm(REST[paws + 1] - REST[paws], axis=1)
    drop = np.arcsin(((joints[paws, 2] - REST[paws, 2]) / length).clip(0, 0.9))
    drop *= np.where(joints[paws, 2] > 15, rng.uniform(-0.6, 1, 4), 1)
    turns = Rotation.from_euler("ZY", np.column_stack([_SIDES * rng.normal(0.15, 0.3, 4), drop]))
    bones[paws] = turns.as_matrix() @ bones[paws] * rng.uniform(0.75, 1.05)
    for part, axis, radians in (
        (TAIL, np.cross(joints[TAIL[1]] - joints[TAIL[0]], [0, 0, 1]), rng.uniform(0, 0.6)),
        (np.append(HEAD, EARS), bones[HEAD, :, 0], rng.normal(0, 0.2)),
    ):
        turn = Rotation.from_rotvec(radians * axis / np.linalg.norm(axis)).as_matrix()
        joints[part] = joints[part[0]] + (joints[part] - joints[part[0]]) @ turn.T
        bones[part] = turn @ bones[part]


def _reshaped(rng: np.random.Generator) -> np.ndarray:
    """Return the resting skin with a tapering rump, thinner legs, a hump and some swellings."""
    points, normals, trunk = skin().vertices.astype(np.float32), skin().normals, 1 - _lower_legs()
    x, base = points[:, 0].copy(), REST[TAIL[0]]

    def behind(start: float, length: float) -> np.ndarray:
        return np.clip((REST[PELVIS, 0] + start - x) / length, 0, 1) * trunk

    # The rump is pressed into a cone that ends at the tail's base, drawn out, and swung.
    across = points[:, 1:] - base[1:]
    cone = _TAIL_RADIUS + np.maximum(x - base[0], 0) / rng.uniform(0.4, 1.4)
    excess = np.clip(1 - cone / np.linalg.norm(across, axis=1).clip(min=0.1), 0, 1)
    points[:, 1:] -= across * (behind(6, 8) * excess)[:, None]
    points[:, 0] -= rng.uniform(0, 6) * behind(0, 15)
    points[:, 1:] += np.outer(behind(6, 20), [rng.normal(0, 3), rng.uniform(0, 6)])
    points -= normals * (rng.uniform(0, 0.6) * (1 - trunk))[:, None]
    back = np.clip((points[:, 2] - 10) / 20, 0, 1) * trunk
    points[:, 2] += rng.uniform(-1, 7) * back * np.exp(-(((x - rng.normal(-6, 5)) / 16) ** 2))
    nearness = np.exp(-cdist(points, rng.choice(points, 10), "sqeuclidean") / (2 * 17**2))
    swelling = (nearness @ rng.normal(0, 0.25, 10)).clip(-0.3) * trunk
    return points + nearness @ rng.normal(0, 1, (10, 3)) + normals * swelling[:, None]
