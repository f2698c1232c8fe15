"""What labs fix to a mouse's skull, on a cap of cement and with or without a cable."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ethosplat.synthetic.anatomy import HEAD, skin
from ethosplat.synthetic.specimens import Specimen
from ethosplat.synthetic.surface import vertex_normals

# The least and the most of each kind's length, width, height and flare. See `Implant`.
KINDS = {
    "miniscope": ((8, 8, 16, 0.9), (13, 12, 24, 1.3)),
    "headstage": ((3, 12, 16, 1), (6, 17, 26, 1.1)),
    "drive": ((6, 6, 14, 1.8), (8, 8, 24, 2.4)),
    "ferrule": ((2.5, 2.5, 8, 1), (4.5, 4.5, 18, 1)),
}
_SEAT = np.array([29.0, 0, 25])  # mm: a little under the resting skull's top, between eyes and ears
_CAP_MM = (9.0, 8.0, 4.0)  # the cement's length, width and height above the seat
_CABLE_MM = (1.0, 3.0)  # the range of its thickness
_STIFF_MM = 12  # over which the cable follows the implant, before it turns upward
_RISE_MM = 200  # from there to its end
_CORNERS = np.array([(2, 1), (1, 2), (-1, 2), (-2, 1), (-2, -1), (-1, -2), (1, -2), (2, -1)]) / 4


@dataclass(frozen=True)
class Implant:
    """A block with beveled edges, in mm. Its top is ``flare`` times as wide as its foot.

    ``cable`` is the cable's thickness or 0, and ``gray`` runs from 0 to 1.
    """

    length: float
    width: float
    height: float
    flare: float = 1.0
    cable: float = 0.0
    gray: float = 0.1

    @classmethod
    def random(cls, kind: str, rng: np.random.Generator) -> Implant:
        """Draw one of the `KINDS`: dark or light, and mostly with a cable."""
        length, width, height, flare = rng.uniform(*KINDS[kind]).tolist()
        if rng.random() < 0.3:
            length, width = width, length
        cable = rng.uniform(*_CABLE_MM) * (rng.random() < 0.75)
        return cls(length, width, height, flare, cable, float(rng.choice([0.1, 0.85])))

    def worn_by(self, mouse: Specimen) -> Specimen:
        """Add it to a mouse's mesh, where it follows the skull."""
        skull = skin().weights[:, HEAD] > 0.9
        rest = np.pad(skin().vertices[skull], ((0, 0), (0, 1)), constant_values=1)
        posed = np.linalg.lstsq(rest, mouse.vertices[skull])[0]
        left, _, right = np.linalg.svd(posed[:3])
        seat, axes = np.append(_SEAT, 1) @ posed, left @ right

        foot, top = np.array([self.length, self.width]), _CAP_MM[2] + self.height
        levels = [(0, 0), (0, _CAP_MM[:2]), (_CAP_MM[2], _CAP_MM[:2]), (_CAP_MM[2], foot)]
        levels += [(top, self.flare * foot), (top, self.cable)]
        rings = [seat + z * axes[2] + (_CORNERS * sides) @ axes[:2] for z, sides in levels]
        if self.cable:
            bend = rings[-1] + _STIFF_MM * axes[2]
            rings += [bend, np.add(bend, [0, 0, _RISE_MM])]
        ring, corner = np.indices((len(rings) - 1, len(_CORNERS))).reshape(2, -1)
        a, b = (ring * len(_CORNERS) + k % len(_CORNERS) for k in (corner, corner + 1))
        faces = np.hstack([(a, b, b + len(_CORNERS)), (a, b + len(_CORNERS), a + len(_CORNERS))]).T
        vertices = np.vstack(rings).astype(np.float32)
        return replace(
            mouse,
            vertices=np.vstack([mouse.vertices, vertices]),
            normals=np.vstack([mouse.normals, vertex_normals(vertices, faces)]),
            colors=np.vstack([mouse.colors, np.full_like(vertices, 255 * self.gray)]),
            faces=np.vstack([mouse.faces, faces + len(mouse.vertices)], dtype=mouse.faces.dtype),
        )
