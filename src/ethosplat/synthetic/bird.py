"""A simple finch, to see how a network that knows only rodents fares on another species."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from ethosplat.synthetic.capsules import Capsule, mesh
from ethosplat.synthetic.specimens import Specimen

_PLUMAGE, _WING, _HORN = range(3)
_COLORS = np.array([[0.66, 0.63, 0.6], [0.36, 0.28, 0.22], [0.9, 0.42, 0.15]])


def finches(count: int, seed: int) -> Iterator[Specimen]:
    """Yield birds that stand, peck and look around, some with their wings lifted."""
    rng = np.random.default_rng([4, seed])
    for _ in range(count):
        parts = _capsules(rng)
        vertices, faces = mesh(parts, np.array([-85, -52, -4]), (118, 82, 76), 1.3)
        nearest = np.argmin([part.distance(vertices) for part in parts], axis=0)
        colors = _COLORS[[part.bone for part in parts]][nearest]
        yield Specimen.standing(vertices, faces, colors, rng)


def _capsules(rng: np.random.Generator) -> list[Capsule]:
    pitch, girth, lift = rng.uniform(-15, 50), rng.uniform(0.9, 1.1), 22 * rng.random() ** 3
    trunk = Rotation.from_euler("y", -pitch, degrees=True)
    gaze = Rotation.from_euler("yz", rng.uniform((-15, -70), (45, 70)), degrees=True)

    def on_trunk(*points: tuple[float, float, float]) -> np.ndarray:
        placed = trunk.apply(np.array(points)) + np.array([0, 0, 33])
        return np.maximum(placed, [-np.inf, -np.inf, 7])

    (head,) = on_trunk((26, 0, 11))
    parts = [
        Capsule(_PLUMAGE, on_trunk((-16, 0, 0), (6, 0, 0)), (10 * girth, 16 * girth), 3),
        Capsule(_PLUMAGE, np.array([on_trunk((14, 0, 5))[0], head]), (11, 9.5), 4),
        Capsule(_HORN, head + gaze.apply([(8, 0, -1), (18, 0, -3)]), (4, 0.9), 0.5),
        Capsule(_WING, on_trunk((-24, 0, 2), (-62, 0, 8)), (6, 7), 3, trunk.apply([0, 0, 2.5])),
    ]
    for side in (-1, 1):
        wing = on_trunk((6, 13 * side, 5), (-30, (9 + lift) * side, 3 + lift / 2))
        ankle = np.array([rng.uniform(-3, 6), 7 * side, 1.3])
        toes = np.array([[-6, 0, 0], [10, 2 * side, 0]])
        parts += [
            Capsule(_WING, wing, (11, 4), 1.5, (0, 1.8, 0)),
            Capsule(_HORN, np.array([(-5, 6 * side, 22), ankle]), (1.8, 1.3), 1.5),
            Capsule(_HORN, ankle + toes, (1.3, 1.3), 0.5),
        ]
    return parts
