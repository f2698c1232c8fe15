"""Differences of posture in plain words. Parts are named by where they lie in a rodent."""

from collections.abc import Sequence

import numpy as np

from ethosplat.compare.shape_features import ARCH, BEND, BULGE, HEIGHT, LENGTH, ROLL, Feature
from ethosplat.kinematics.tube import ANGLES, STATIONS

# The share of the midline, from the rump, before which each ends. They are a mouse's.
_REGIONS = {"rump": 0.22, "trunk": 0.58, "neck": 0.66, "head": np.inf}
_SIDES = ("top", "left side", "underside", "right side")
_MOST_PARTS = 4  # of a description
# For a difference above zero, and for one below.
_WORDS = {
    ARCH: ("the {} is bent down more", "the {} is bent up more"),
    BEND: ("the {} bends more to the left", "the {} bends more to the right"),
    ROLL: (
        "the {} is rolled to the right, so that its right side is lower",
        "the {} is rolled to the left, so that its left side is lower",
    ),
    HEIGHT: ("the {} is carried higher", "the {} is carried lower"),
    LENGTH: ("the body is longer for its volume", "the body is shorter for its volume"),
    BULGE: ("the {} stands out more", "the {} stands out less"),
}
_BACK = ("the back arches higher", "the back is flatter")


def region_at(station: int) -> str:
    """Name the part of the body at a station."""
    return next(name for name, end in _REGIONS.items() if station / (STATIONS - 1) < end)


def describe(differences: Sequence[tuple[Feature, float]]) -> list[str]:
    """Word the first few differences. One that only goes on from an earlier one is passed over."""
    parts, told = list[str](), list[tuple[Feature, float]]()
    for feature, difference in differences:
        if not any(
            feature.kind == other.kind
            and difference * its > 0
            and abs(feature.station - other.station) <= feature.reach + other.reach
            for other, its in told
        ):
            parts.append(_worded(feature, difference))
        told.append((feature, difference))
    return list(dict.fromkeys(parts))[:_MOST_PARTS]


def _worded(feature: Feature, difference: float) -> str:
    part, less = region_at(feature.station), int(difference < 0)
    if feature.kind == ARCH and part == "trunk":
        return _BACK[less]
    if feature.kind == BULGE:
        side = _SIDES[round(feature.angle / ANGLES * len(_SIDES)) % len(_SIDES)]
        part = f"{side} of the {part}"
    return _WORDS[feature.kind][less].format(part)
