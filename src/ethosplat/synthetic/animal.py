"""A moving mouse: a posed, colored mesh at any time, with no filming."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from ethosplat.synthetic.anatomy import HEAD, NOSE, REST, SPINE, skin
from ethosplat.synthetic.build import COATS, Build, Coat
from ethosplat.synthetic.motion import Motion
from ethosplat.synthetic.phenotype import HEALTHY, Phenotype
from ethosplat.synthetic.skeleton import articulate
from ethosplat.synthetic.surface import vertex_normals


@dataclass(frozen=True)
class Pose:
    """The animal at one instant, in the arena's frame: millimeters, with the floor at z = 0.

    Attributes
    ----------
    vertices, normals, colors
        (V, 3) each. Colors are unlit RGB from 0 to 1. Vertices correspond across all animals.
    faces
        (F, 3) counterclockwise from outside.
    joints
        (J, 3) in the order of `anatomy.JOINTS`.
    center
        (3,) the approximate center of mass.
    heading
        Radians from +x toward +y, between -pi and pi. It follows the trunk, also when upright.
    """

    vertices: np.ndarray
    normals: np.ndarray
    colors: np.ndarray
    faces: np.ndarray
    joints: np.ndarray
    center: np.ndarray
    heading: float
    behavior: str

    @property
    def head_direction(self) -> np.ndarray:
        """(3,) The unit vector from the back of the skull to the nose."""
        direction = self.joints[NOSE] - self.joints[HEAD]
        return direction / np.linalg.norm(direction)

    @property
    def body_axes(self) -> np.ndarray:
        """(3, 3) Columns forward, left and up. ``normals @ body_axes`` are in the body frame."""
        cos, sin = np.cos(self.heading), np.sin(self.heading)
        return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])

    def to_body(self, points: np.ndarray) -> np.ndarray:
        """Map points (..., 3) to the body frame: origin at the center, +x along the heading."""
        return (points - self.center) @ self.body_axes


def follow_bones(resting: np.ndarray, joints: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """Carry the skin's (V, 3) resting vertices along with what `articulate` gives."""
    weights = skin().weights
    shifts = joints - np.einsum("jik,jk->ji", bones, REST)
    linear = weights @ bones.reshape(-1, 9).astype(np.float32)
    vertices = weights @ shifts.astype(np.float32)
    vertices += np.einsum("vik,vk->vi", linear.reshape(-1, 3, 3), resting.astype(np.float32))
    # Flesh flattens against the floor.
    vertices[:, 2] = np.maximum(vertices[:, 2], 0)
    return vertices


class Mouse:
    """An animal that moves for ``seconds``. The same ``rng`` gives any build the same bouts.

    With ``motion``, it moves as given, and ``rng`` only paints its coat.
    """

    def __init__(
        self,
        build: Build,
        coat: Coat,
        seconds: float,
        rng: np.random.Generator,
        rearing: float = 1.0,
        phenotype: Phenotype = HEALTHY,
        motion: Motion | None = None,
    ) -> None:
        fur, moves = rng.spawn(2)
        self.build, self.seconds, self.phenotype = build, seconds, phenotype
        self.colors = coat.paint(fur)
        self.motion = motion or Motion(build, seconds, moves, rearing, phenotype.stride)
        rest = skin()
        x, _, z = rest.vertices.T
        trunk = rest.weights[:, SPINE].sum(1)
        belly = trunk * np.exp(-(((x + 12) / 14) ** 2)) * np.clip((26 - z) / 16, 0, 1)
        self._breath = (0.4 * trunk * np.exp(-(((x + 5) / 13) ** 2)))[:, None] * rest.normals
        self._sway = np.outer(belly, [0, 1.6, 0])
        self._sag = np.outer(belly, [-4, 0, -1])

    @classmethod
    def numbered(cls, index: int, seconds: float, seed: int = 0) -> Mouse:
        """Make animal ``index`` of cohort ``seed``. Coats take turns, with black for the first."""
        rng = np.random.default_rng([seed, index])
        coats = list(COATS.values())
        return cls(Build.random(rng), coats[(seed + index - 1) % len(coats)], seconds, rng)

    def pose(self, time_s: float) -> Pose:
        """Pose the mesh. Step n of a recording is at ``n / fps``."""
        if not 0 <= time_s <= self.seconds:
            raise ValueError(f"{time_s} s is outside this animal's {self.seconds} s of motion")
        rest, state = skin(), self.phenotype.posture(self.motion.at(time_s), time_s)
        joints, bones = articulate(self.build, state)
        if self.phenotype.head_tilt_deg:
            self.phenotype.tilt_head(joints, bones)
        soft = rest.vertices + state["breath"] * self._breath + state["belly"] * self._sway
        soft += np.sin(np.radians(state["lumbar"])) * self._sag
        vertices = follow_bones(soft, joints, bones)
        bouts = self.motion.bouts
        return Pose(
            vertices=vertices,
            normals=vertex_normals(vertices, rest.faces),
            colors=self.colors,
            faces=rest.faces,
            joints=joints,
            center=np.average(joints[SPINE], axis=0, weights=[34, 28, 19, 9, 8, 2]),
            heading=float(np.angle(np.exp(1j * state["heading"]))),
            behavior=bouts[bisect_right(bouts, time_s, key=lambda bout: bout.start) - 1].behavior,
        )
