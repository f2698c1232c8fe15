"""The ways in which a body may be held otherwise, each at many places from rump to snout.

A stout or a thin build moves opposite sides of the skin apart, and a posture moves them together.
So most features are of the midline, or of what differs between left and right, and ignore build.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from ethosplat.kinematics.tube import ANGLES, AROUND, STATIONS, Tube, cross_axes, unit


class Kind(NamedTuple):
    """A kind of feature.

    Attributes
    ----------
    share
        Of the test's chance of a false finding, which its features divide among themselves.
    floor
        Is added to a difference's standard error. It is a quarter to a half of what a black coat
        changes against a white one, so that many animals do not make that a finding.
    """

    name: str
    share: float
    floor: float


ARCH = Kind("arch", 0.3, 0.4)  # degrees by which the midline turns toward the belly
BEND = Kind("bend", 0.15, 0.0)  # degrees by which it turns to the left
ROLL = Kind("roll", 0.25, 0.0)  # degrees by which the cross-sections turn, left side up
HEIGHT = Kind("height", 0.1, 0.012)  # of the midline above the floor, in body sizes
LENGTH = Kind("length", 0.05, 0.01)  # of the midline, in body sizes
BULGE = Kind("bulge", 0.15, 0.007)  # body sizes by which a patch stands out, as an ear or a leg

_ROLL_WIDTH = 2.0  # stations: the standard deviation of the stretch that a roll is taken over
_PATCH = 4  # stations and angles across a patch


class Feature(NamedTuple):
    """One kind at one place: a ``station`` with the ``reach`` to either side, and an ``angle``."""

    kind: Kind
    station: int
    reach: int
    angle: int = 0

    def holds(self, other: "Feature") -> bool:
        """Tell whether it is a long bend, with a shorter one of its kind in its reach."""
        within = abs(self.station - other.station) < self.reach
        return self.kind == other.kind and other.reach < self.reach and within

    def covers(self) -> np.ndarray:
        """Return the (STATIONS, ANGLES) places of the skin that it speaks of."""
        apart = np.abs(np.arange(STATIONS) - self.station)[:, None]
        if self.kind == LENGTH:
            return (apart >= self.reach - _PATCH).repeat(ANGLES, 1)
        if self.kind == BULGE:
            turned = np.abs((np.arange(ANGLES) - self.angle + ANGLES // 2) % ANGLES - ANGLES // 2)
            return (apart <= self.reach) & (turned <= self.reach)
        # A bend is where its two chords meet, and moves the skin that faces along it.
        reach = self.reach // 2 if self.kind in (ARCH, BEND) else self.reach
        facing = {ARCH: np.cos(AROUND), HEIGHT: np.cos(AROUND), BEND: np.sin(AROUND)}
        return (apart <= reach) & (np.abs(facing.get(self.kind, np.ones(ANGLES))) > 0.5)


_CHORDS = [(s, reach) for reach in (4, 8, 12) for s in range(reach, STATIONS - reach, 2)]
_PATCHES = range(_PATCH // 2, STATIONS, _PATCH), range(0, ANGLES, _PATCH)
FEATURES = (
    *(Feature(kind, *chord) for kind in (ARCH, BEND) for chord in _CHORDS),
    *(Feature(ROLL, station, 2) for station in range(4, STATIONS - 3, 2)),
    *(Feature(HEIGHT, station, 4) for station in (6, 16, 26)),
    Feature(LENGTH, STATIONS // 2, STATIONS // 2),
    *(Feature(BULGE, s, _PATCH // 2, angle) for s in _PATCHES[0] for angle in _PATCHES[1]),
)
_COUNTS = Counter(feature.kind for feature in FEATURES)
SHARES = np.array([feature.kind.share / _COUNTS[feature.kind] for feature in FEATURES])
FLOORS = np.array([feature.kind.floor for feature in FEATURES])


def measure_features(tubes: Tube) -> np.ndarray:
    """Return the (N, FEATURES) values of N tubes, whose heights are from the floor."""
    midline, radii = (np.asarray(values, np.float32) for values in tubes)
    station, reach = np.transpose(_CHORDS)
    behind = unit(midline[:, station] - midline[:, station - reach])
    ahead = unit(midline[:, station + reach] - midline[:, station])
    left, back = (
        np.degrees((ahead - behind) * axis).sum(-1) for axis in cross_axes(behind + ahead)
    )
    heights = [midline[:, f.covers().any(1), 2].mean(1) for f in FEATURES if f.kind == HEIGHT]
    length = np.linalg.norm(np.diff(midline, axis=1), axis=-1).sum(1)
    relief = radii - radii.mean(-1, keepdims=True)
    relief = gaussian_filter(relief, _PATCH / 3, mode=("nearest", "wrap"), axes=(1, 2))
    patches = relief[:, _PATCHES[0]][..., _PATCHES[1]].reshape(len(radii), _COUNTS[BULGE])
    return np.column_stack([-back, left, _rolls(radii), *heights, length, patches])


def _rolls(radii: np.ndarray) -> np.ndarray:
    """Return the turns that best explain how the cross-sections differ from their mirror images."""
    even = (radii + radii[..., -np.arange(ANGLES)]) / 2
    slope = (np.roll(even, -1, -1) - np.roll(even, 1, -1)) / (2 * AROUND[1])
    # A midline that lies a little to one side makes them differ too, in this way.
    aside = np.sin(AROUND) - slope * np.cos(AROUND) / even.clip(1e-3)
    slope -= aside * ((slope * aside).sum(-1) / (aside**2).sum(-1))[..., None]
    stations = [feature.station for feature in FEATURES if feature.kind == ROLL]
    windows = np.exp(-0.5 * ((np.arange(STATIONS)[:, None] - stations) / _ROLL_WIDTH) ** 2)
    explained, total = (((radii - even) * slope).sum(-1), (slope**2).sum(-1))
    return np.degrees(explained @ windows / (total @ windows + 1e-6))
