"""From one instant of motion to the place of every joint and bone."""

import numpy as np
from scipy.spatial.transform import Rotation

from ethosplat.synthetic.anatomy import CHEST, EARS, HEAD, JOINTS, LEGS, PELVIS, REST, SPINE, TAIL
from ethosplat.synthetic.build import Build
from ethosplat.synthetic.motion import ARENA_RADIUS_MM

_MIRROR = np.array([[1, 1, 1], [1, -1, 1]])
_ROOTS = np.array([CHEST, CHEST, PELVIS, PELVIS])  # the bone that each leg hangs from


def articulate(build: Build, state: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Pose the skeleton for one `Motion.at`, in the arena's frame.

    Returns
    -------
    joints, bones
        (J, 3) and (J, 3, 3). Bone j takes the resting point p to
        ``joints[j] + bones[j] @ (p - REST[j])``; it holds the build's scale as well as a rotation.
    """
    joints, bones = np.zeros((len(JOINTS), 3)), np.zeros((len(JOINTS), 3, 3))
    turns = place_spine(build, state, joints, bones)
    _legs(build, state, turns, joints, bones)
    _tail(build, state, joints, bones)
    return joints, bones


def place_spine(
    build: Build, state: dict[str, np.ndarray], joints: np.ndarray, bones: np.ndarray
) -> np.ndarray:
    """Place the spine and the ears, and return the spine's (5, 3, 3) rotations."""
    pitch = np.radians([state[JOINTS[bone]] for bone in SPINE[:-1]])
    bend = state["bend"] * np.array([-0.4, 0, 0.5, 0.8, 1])
    yaw = state["heading"] + np.radians(bend + state["look"] * np.array([0, 0, 0, 0.5, 1]))
    turns = _turned(yaw, pitch)
    shrink = 1 - state["hunch"]
    girth = build.girth * shrink**-0.4
    trunk, head = np.array([build.length * shrink, girth, girth]), np.full(3, build.head)
    scales = build.size * np.array([trunk, trunk, trunk, (trunk + head) / 2, head])
    bones[SPINE[:-1]] = turns * scales[:, None]

    behind = REST[PELVIS, 0] * build.size * trunk[0]
    height = build.size * (REST[PELVIS, 2] * (build.legs + build.girth) / 2 + state["lift"])
    joints[PELVIS] = *(state["position"] + behind * _forward(state["heading"])), height
    for bone in SPINE[:-1]:
        joints[bone + 1] = _transform_points(joints, bones, bone, REST[bone + 1])
    joints[EARS] = _transform_points(joints, bones, HEAD, REST[EARS])
    bones[EARS] = turns[HEAD] @ _turned(state["ears"], 0) * build.size * build.ears
    return turns


def _legs(
    build: Build,
    state: dict[str, np.ndarray],
    turns: np.ndarray,
    joints: np.ndarray,
    bones: np.ndarray,
) -> None:
    """Reach each paw to its foothold, the chest or the face, by two-bone inverse kinematics."""
    top, middle, end, paw = LEGS.T
    stroke, wash, raised = state["stroke"], state["wash"], state["paws_up"]
    at_chest = _transform_points(joints, bones, CHEST, _MIRROR * (9 + 2 * stroke, 5.5, 1))
    at_face = _transform_points(
        joints, bones, HEAD, _MIRROR * (32 - 3 * stroke, 6.5, 9 + 2 * stroke)
    )
    joints[end] = state["paws"]
    joints[end[:2]] += raised * (at_chest + wash * (at_face - at_chest) - joints[end[:2]])
    joints[top] = joints[_ROOTS] + np.einsum("lij,lj->li", bones[_ROOTS], REST[top] - REST[_ROOTS])

    upper, lower = (_norm(REST[j + 1] - REST[j]) * build.size * build.legs for j in (top, middle))
    reach = joints[end] - joints[top]
    distance = _norm(reach)
    reach /= distance
    # Elbows point back and knees forward, both a little outward. A leg at full reach stretches.
    pole = np.cross(reach, turns[_ROOTS, :, 1]) * [[-1], [-1], [1], [1]]
    pole += turns[_ROOTS, :, 1] * [[0.3], [-0.3], [0.3], [-0.3]]
    pole -= reach * (pole * reach).sum(1, keepdims=True)
    along = (distance**2 + upper**2 - lower**2) / (2 * distance)
    aside = np.sqrt(np.maximum(upper**2 - along**2, 0))
    joints[middle] = joints[top] + along * reach + aside * pole / _norm(pole)
    for bone, thickness in ((top, build.girth), (middle, 1)):
        bones[bone] = _aimed(joints, bone, turns[_ROOTS], build.size * thickness)

    curl = raised * np.radians(110 * wash - 45)
    yaw = state["heading"] + np.array([0, 0, 0.15, -0.15])
    bones[end] = _turned(yaw, np.array([curl, curl, 0, 0])) * build.size
    joints[paw] = joints[end] + np.einsum("lij,lj->li", bones[end], REST[paw] - REST[end])


def _tail(
    build: Build, state: dict[str, np.ndarray], joints: np.ndarray, bones: np.ndarray
) -> None:
    """Let the tail droop to the floor or ride above it, and curl up the wall."""
    link = (REST[TAIL[0], 0] - REST[TAIL[1], 0]) * build.size * build.tail
    joints[TAIL[0]] = _transform_points(joints, bones, PELVIS, REST[TAIL[0]])
    shares = np.linspace(0, 1, len(TAIL))[1:]
    heights = 2 + (joints[TAIL[0], 2] - 2) * (1 - shares) ** 3 + state["tail_up"] * shares**1.5
    heights = np.maximum(heights, state.get("tail_over", -np.inf))  # it lies on another animal
    for bone, heading, height in zip(TAIL[:-1], state["tail"], heights, strict=True):
        step = np.append(-link * _forward(heading), height - joints[bone, 2])
        end = joints[bone] + step * link / np.linalg.norm(step)
        # A link that would pass through the wall bends upward instead.
        end[:2] *= min(1, (ARENA_RADIUS_MM - 3) / np.hypot(*end[:2]))
        rise = np.sqrt(max(link**2 - ((end - joints[bone])[:2] ** 2).sum(), 0))
        end[2] += max(rise - abs(end[2] - joints[bone, 2]), 0)
        joints[bone + 1] = end
    bones[TAIL[:-1]] = _aimed(joints, TAIL[:-1], _turned(state["tail"], 0), build.size)


def _aimed(joints: np.ndarray, bone: np.ndarray, turns: np.ndarray, width: float) -> np.ndarray:
    """Swing and stretch bones, already rotated by ``turns``, to end at their next joints."""
    rest = np.einsum("lij,lj->li", turns, REST[bone + 1] - REST[bone])
    posed = joints[bone + 1] - joints[bone]
    old, new = rest / _norm(rest), posed / _norm(posed)
    swing = Rotation.from_quat(np.column_stack([np.cross(old, new), 1 + (old * new).sum(1)]))
    extra = (_norm(posed) / _norm(rest) - width) * old
    return swing.as_matrix() @ (width * np.eye(3) + extra[:, :, None] * old[:, None]) @ turns


def _transform_points(
    joints: np.ndarray, bones: np.ndarray, bone: int, points: np.ndarray
) -> np.ndarray:
    return joints[bone] + (points - REST[bone]) @ bones[bone].T


def _turned(yaw: np.ndarray, pitch: np.ndarray | float) -> np.ndarray:
    angles = np.column_stack(np.broadcast_arrays(yaw, -pitch))
    return Rotation.from_euler("ZY", angles).as_matrix()


def _forward(heading: np.ndarray) -> np.ndarray:
    return np.array([np.cos(heading), np.sin(heading)])


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1, keepdims=True)
