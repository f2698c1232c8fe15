"""The mouse at rest: its skeleton, and one closed skin that every build shares.

Lengths are in millimeters, with +x forward, +y to the animal's left, and the floor at z = 0.
A bone is named after the joint at which it starts.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import sparse

from ethosplat.synthetic.capsules import Capsule, mesh
from ethosplat.synthetic.surface import vertex_normals

_SIDES = {"left": np.array([1, 1, 1]), "right": np.array([1, -1, 1])}
_SPINE = {
    "pelvis": (-26, 0, 18),
    "lumbar": (-12, 0, 19),
    "chest": (3, 0, 18.5),
    "neck": (15, 0, 18),
    "head": (23, 0, 19),
    "nose": (47, 0, 14),
}
_FORELEG = {
    "shoulder": (11, 7, 17),
    "elbow": (6, 9, 9.5),
    "wrist": (13, 8.5, 2),
    "forepaw": (18, 8.5, 1.3),
}
_HINDLEG = {
    "hip": (-26, 8, 18),
    "knee": (-17, 12, 11),
    "ankle": (-29, 12.5, 2.6),
    "hindpaw": (-15, 13.5, 1.3),
}
_TAIL = ("tail_base", *(f"tail_{k}" for k in range(1, 7)), "tail_tip")
_REST = (
    _SPINE
    | {f"ear_{side}": flip * (25, 6, 25) for side, flip in _SIDES.items()}
    | {
        f"{name}_{side}": flip * place
        for leg in (_FORELEG, _HINDLEG)
        for side, flip in _SIDES.items()
        for name, place in leg.items()
    }
    | {name: (-41 - 11 * k, 0, 14.3) for k, name in enumerate(_TAIL)}
)

JOINTS = tuple(_REST)
REST = np.array(list(_REST.values()), float)
# Joint numbers. LEGS has a row for each of left fore, right fore, left hind and right hind.
SPINE, EARS, LEGS, TAIL = np.split(np.arange(len(JOINTS)), [6, 8, 24])
LEGS = LEGS.reshape(4, 4)
PELVIS, LUMBAR, CHEST, NECK, HEAD, NOSE = SPINE
EYE = np.array([35.5, 5.2, 20.3])

_CELL_MM = 1.1
_SURFACE_POINTS = 2000


@dataclass(frozen=True)
class Skin:
    """The resting surface.

    Attributes
    ----------
    vertices, normals, faces
        (V, 3), (V, 3) and (F, 3). Faces run counterclockwise, seen from outside.
    weights
        (V, J) how far each vertex follows each bone. Rows sum to one.
    landmarks
        (2000,) numbers of the vertices that serve as lasting surface points.
    """

    vertices: np.ndarray
    normals: np.ndarray
    faces: np.ndarray
    weights: np.ndarray
    landmarks: np.ndarray


def _capsules() -> list[Capsule]:
    parts = [
        Capsule(PELVIS, np.array([(-27, 0, 17.5), (-19, 0, 18.5)]), (12, 13.2), 3),
        Capsule(LUMBAR, np.array([(-11, 0, 18.5), (-4, 0, 18)]), (13.2, 12), 3),
        Capsule(CHEST, np.array([(3, 0, 18), (9, 0, 17.5)]), (11, 10), 3),
        Capsule(NECK, np.array([(15, 0, 18), (20, 0, 18.5)]), (9, 8.4), 3),
        Capsule(HEAD, np.array([(27, 0, 18.5), (44.5, 0, 14.2)]), (8.8, 2.6), 2),
    ]
    radii = np.linspace(2.3, 0.9, len(TAIL))
    for bone, taper in zip(TAIL[:-1], pairwise(radii), strict=True):
        parts.append(Capsule(bone, REST[[bone, bone + 1]], taper, 6 if bone == TAIL[0] else 0.1))
    fore = [((4.5, 3.2), 3), ((2.8, 1.5), 1.5), ((1.6, 2.1), 0.5)]
    hind = [((8, 5.2), 3), ((4.2, 1.8), 1.5), ((1.8, 2.3), 0.5)]
    for leg, bones in zip(LEGS, (fore, fore, hind, hind), strict=True):
        for bone, (taper, blend), flat in zip(leg[:3], bones, (0, 0, 0.5), strict=True):
            parts.append(Capsule(bone, REST[[bone, bone + 1]], taper, blend, (0, 0, flat)))
    for ear, flip in zip(EARS, _SIDES.values(), strict=True):
        ends = REST[ear] + flip * np.array([(0, 0, 0), (-1.6, 4, 5)])
        parts.append(Capsule(ear, ends, (3.5, 6), 1, flip * np.array([2.5, 1.8, -0.7])))
        parts.append(Capsule(HEAD, flip * np.array([EYE, EYE]), (1.6, 1.6), 0.3))
    return parts


@cache
def skin() -> Skin:
    """Mesh the smooth union of the flesh, and bind it to the bones."""
    parts = _capsules()
    vertices, faces = mesh(parts, np.array([-112, -21, -2]) * _CELL_MM, (160, 43, 39), _CELL_MM)

    # Each vertex starts on its nearest bone. Weights then spread along the skin, farthest
    # where the flesh is thick, so that the trunk bends softly and the paws stay rigid.
    nearest = np.argmin([part.distance(vertices) for part in parts], axis=0)
    weights = np.eye(len(JOINTS))[[part.bone for part in parts]][nearest]
    rate = np.array([min(np.mean(part.radii) / 8, 1) ** 2 for part in parts])[nearest, None]
    edges = sparse.csr_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, 1).ravel())))
    average = sparse.diags_array(1 / edges.sum(1)) @ edges
    for _ in range(50):
        weights += rate * (average @ weights - weights)

    landmarks = np.sort(np.random.default_rng(0).permutation(len(vertices))[:_SURFACE_POINTS])
    normals = vertex_normals(vertices, faces)
    return Skin(vertices, normals, faces, weights.astype(np.float32), landmarks)
