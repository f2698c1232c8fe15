"""A synthetic mouse whose belly sags and whose skin slides with its pose, with its true bones."""

from typing import NamedTuple

import numpy as np
from numba import njit

from ethosplat.synthetic.anatomy import LEGS, NOSE, REST, SPINE, TAIL, skin
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.skeleton import articulate
from ethosplat.synthetic.surface import vertex_normals

BONES = np.concatenate([SPINE[:-1], SPINE[-1:] + 1, SPINE[-1:] + 2, LEGS[:, :3].ravel(), TAIL[:-1]])
SAG_MM, SLIDE_MM = 5.0, 4.0
_EAR = np.array([[-1.6, 4, 5], [-1.6, -4, 5]])
SEGMENTS = np.stack([REST[BONES], REST[BONES + 1]], axis=1)
SEGMENTS[5:7, 1] = SEGMENTS[5:7, 0] + _EAR


class Posed(NamedTuple):
    """(V, 3) vertices and normals, and (J, 3, 4) transforms of `BONES`, in the arena's frame."""

    vertices: np.ndarray
    normals: np.ndarray
    transforms: np.ndarray


def body_length(mouse: Mouse) -> float:
    """Return the median length in mm along the spine, from the nose to the base of the tail."""
    chain = [TAIL[0], *range(NOSE + 1)]
    joints = np.array([mouse.pose(t).joints[chain] for t in np.linspace(0, mouse.seconds, 25)])
    return float(np.median(np.linalg.norm(np.diff(joints, axis=1), axis=-1).sum(1)))


def pose(mouse: Mouse, time_s: float, softness: float = 1.0) -> Posed:
    """Add to the mouse's own soft motion a sag toward the floor and a slide along the surface."""
    plain, rest, state = mouse.pose(time_s), skin(), mouse.motion.at(time_s)
    joints, bones = articulate(mouse.build, state)
    x, y, z = rest.vertices.T
    trunk = rest.weights[:, SPINE[:3]].sum(1)
    # The belly hangs the lower the more the back is hunched or bent aside.
    slack = np.tanh(5 * state["hunch"] + abs(state["bend"]) / 40)
    belly = trunk * np.exp(-(((x + 10) / 24) ** 2)) * np.clip((34 - z) / 20, 0, 1)
    vertices = plain.vertices - np.outer(softness * SAG_MM * slack * belly, [0, 0, 1])
    # The flanks are dragged after the elbows and knees, and the back after the raised chest.
    drag = np.outer(trunk * np.clip((z - 18) / 12, 0, 1), bones[1, :, 0] * -bones[1, 2, 0])
    for (top, middle, *_), root in zip(LEGS, (2, 2, 0, 0), strict=True):
        swing = joints[middle] - joints[root] - bones[root] @ (REST[middle] - REST[root])
        near = np.exp(-((x - REST[top, 0]) ** 2 + (y - 1.5 * REST[top, 1]) ** 2) / 16**2)
        drag += np.outer(trunk * near, np.tanh(swing / 6))
    drag -= plain.normals * (drag * plain.normals).sum(1, keepdims=True)
    vertices += softness * SLIDE_MM * drag
    vertices[:, 2] = vertices[:, 2].clip(0)
    shifts = joints - np.einsum("jik,jk->ji", bones, REST)
    transforms = np.concatenate([bones, shifts[..., None]], -1)[BONES]
    return Posed(vertices, vertex_normals(vertices, rest.faces), transforms)


def contains(vertices: np.ndarray, faces: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Tell exactly which points are in a closed mesh, by the signed crossings of a ray upward."""
    order = np.argsort(points[:, 0])
    inside = np.empty(len(points), bool)
    inside[order] = _windings(vertices[faces].astype(float), points[order].astype(float)) > 0
    return inside


@njit(cache=True)
def _windings(triangles: np.ndarray, points: np.ndarray) -> np.ndarray:
    windings, xs = np.zeros(len(points), np.int64), points[:, 0].copy()
    for t in triangles:
        ux, uy, vx, vy = t[1, 0] - t[0, 0], t[1, 1] - t[0, 1], t[2, 0] - t[0, 0], t[2, 1] - t[0, 1]
        area = ux * vy - uy * vx
        if area == 0:
            continue
        low, high = min(t[0, 0], t[1, 0], t[2, 0]), max(t[0, 0], t[1, 0], t[2, 0])
        for k in range(np.searchsorted(xs, low), np.searchsorted(xs, high)):
            x, y = points[k, 0] - t[0, 0], points[k, 1] - t[0, 1]
            u, v = (x * vy - y * vx) / area, (ux * y - uy * x) / area
            height = t[0, 2] + u * (t[1, 2] - t[0, 2]) + v * (t[2, 2] - t[0, 2])
            if u >= 0 and v >= 0 and u + v < 1 and height > points[k, 2]:
                windings[k] += 1 if area > 0 else -1
    return windings
