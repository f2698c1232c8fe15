"""What tells one animal from another: its proportions and its coat."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ethosplat.synthetic.anatomy import EARS, EYE, LEGS, NOSE, REST, TAIL, skin

Color = tuple[float, float, float]


@dataclass(frozen=True)
class Build:
    """Factors on the standard mouse, which is 88 mm from nose to tail base when stretched out.

    ``size`` scales everything. On top of it, ``length`` and ``girth`` scale the trunk,
    ``head`` and ``ears`` those parts, and ``legs`` and ``tail`` their lengths.
    """

    size: float = 1.0
    length: float = 1.0
    girth: float = 1.0
    head: float = 1.0
    ears: float = 1.0
    legs: float = 1.0
    tail: float = 1.0

    @classmethod
    def random(cls, rng: np.random.Generator) -> Build:
        """Draw a build from the range of adult mice."""
        spread = np.array([0.07, 0.06, 0.1, 0.06, 0.12, 0.08, 0.12])
        return cls(*rng.uniform(1 - spread, 1 + spread).tolist())


@dataclass(frozen=True)
class Coat:
    """RGB colors from 0 to 1. ``ticking`` is the relative spread of the fur's brightness."""

    back: Color
    belly: Color
    ears_and_tail: Color
    ticking: float
    eyes: Color = (0.02, 0.02, 0.02)

    def paint(self, rng: np.random.Generator) -> np.ndarray:
        """Return (V, 3) colors for the skin, with this individual's tint and mottling."""
        rest = skin()
        points, weights = rest.vertices, rest.weights
        underside = _ramp(-rest.normals[:, 2], -0.1, 0.6) * _ramp(-points[:, 2], -17, -11)
        colors = np.add(self.back, np.outer(underside, np.subtract(self.belly, self.back)))
        # Waves that are long from head to tail read as fur that lies backward.
        waves = rng.normal(size=(3, 40)) * [[0.2], [0.7], [0.7]]
        streaks = np.sin(points @ waves + rng.uniform(0, 2 * np.pi, 40)).sum(1) / np.sqrt(20)
        colors *= 1 + self.ticking * (0.6 * streaks + 0.8 * rng.normal(size=len(points)))[:, None]
        colors *= rng.uniform(0.92, 1.08) * rng.uniform(0.99, 1.01, 3)

        ears = _ramp(weights[:, EARS].sum(1), 0.5, 1)
        left_half = np.column_stack([points[:, 0], np.abs(points[:, 1]), points[:, 2]])
        for share, color in (
            (ears * 0.8, self.ears_and_tail),
            (ears * _ramp(rest.normals[:, 0], 0.2, 0.8) * 0.5, _PINK),
            (_ramp(weights[:, TAIL].sum(1), 0.6, 1), self.ears_and_tail),
            (_ramp(weights[:, LEGS[:, 2]].sum(1), 0.1, 0.7), _PINK),
            (_ramp(-np.linalg.norm(points - REST[NOSE], axis=1), -3.5, -1.8), _PINK),
            (_ramp(-np.linalg.norm(left_half - EYE, axis=1), -2.1, -1.7), self.eyes),
        ):
            colors += share[:, None] * (color - colors)
        return colors.clip(0, 1).astype(np.float32)


_PINK = (0.86, 0.62, 0.59)
COATS = {
    "black": Coat((0.14, 0.125, 0.125), (0.25, 0.22, 0.21), (0.48, 0.36, 0.35), 0.13),
    "agouti": Coat((0.40, 0.28, 0.17), (0.74, 0.65, 0.52), (0.66, 0.48, 0.42), 0.12),
    "gray": Coat((0.36, 0.34, 0.35), (0.68, 0.66, 0.64), (0.72, 0.54, 0.52), 0.08),
    "white": Coat((0.9, 0.88, 0.83), (0.94, 0.92, 0.88), _PINK, 0.025, (0.5, 0.08, 0.1)),
}


def _ramp(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.clip((values - low) / (high - low), 0, 1)
