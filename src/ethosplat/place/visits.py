"""When the animal is in a zone, follows the wall, or investigates an object."""

from typing import NamedTuple

import numpy as np
import shapely

from ethosplat.place.trail import BRIDGED_S, Legs, Trail

_FACING_DEG = 45  # between the way the nose points and the way to an object
_ALONG_DEG = 30  # between a leg and the wall that it follows
_SHORTEST_BOUT_S = 0.199  # just under 0.2, so that rounding moves no bout across it


class Visits(NamedTuple):
    """An animal's stays in a zone, or its bouts at an object.

    Attributes
    ----------
    inside
        (T,) 1 at the steps that count toward the time there, 0 at others, and NaN if unknown.
    first, stop
        (N,) Each one's first row, and the row after its last.
    entered
        (N,) Whether its beginning was seen, which it is not at the start or after a long gap.
    """

    inside: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    entered: np.ndarray


def zone_visits(area: shapely.Geometry, trail: Trail, margin_mm: float) -> Visits:
    """Find the visits to a zone.

    A visit must reach ``margin_mm`` into it, and lasts until the animal is as far outside. It is
    timed by the crossings of the edge itself.
    """
    parts = shapely.get_parts(area)
    # A narrow zone is reached halfway to its middle.
    depths = np.minimum(margin_mm, shapely.length(shapely.maximum_inscribed_circle(parts)) / 2)
    inside, deep = (_within(own, trail) for own in (area, shapely.buffer(parts, -depths)))
    stay = np.cumsum(trail.followed & ~_within(area.buffer(margin_mm), trail))
    rows = np.flatnonzero(inside & np.isin(stay, stay[deep]))
    return _visits(inside, trail, rows, np.diff(stay[rows]) > 0)


def investigation(outline: shapely.Geometry, body: Trail, nose: Trail, reach_mm: float) -> Visits:
    """Find the bouts in which the nose is near an object and points at it, or is over it.

    An animal whose center is over the object sits on it, and does not investigate.
    """
    near = np.flatnonzero(_within(outline.buffer(reach_mm), nose) & ~_within(outline, body))
    lines = shapely.shortest_line(shapely.points(nose.position[near]), outline)
    toward = shapely.get_coordinates(lines)[1::2] - nose.position[near]
    ahead = nose.position[near] - body.position[near]
    lengths = np.linalg.norm(toward, axis=1) * np.linalg.norm(ahead, axis=1)
    rows = near[(toward * ahead).sum(1) >= np.cos(np.radians(_FACING_DEG)) * lengths]
    away_s = nose.time_s[rows[1:]] - (nose.time_s + nose.lasting_s)[rows[:-1]]
    bout = np.cumsum(np.append(0, away_s > BRIDGED_S))[: len(rows)]
    lasts = np.bincount(bout, nose.lasting_s[rows])[bout] >= _SHORTEST_BOUT_S
    inside = np.zeros(len(nose.seen), bool)
    inside[rows[lasts]] = True
    return _visits(inside, nose, rows[lasts], np.diff(bout[lasts]) > 0)


def near_wall(arena: shapely.Geometry, trail: Trail, reach_mm: float) -> np.ndarray:
    """Return (T,) 1 where the animal is near the wall or beyond it, 0 elsewhere, or NaN."""
    return np.where(trail.seen, ~_within(arena.buffer(-reach_mm), trail), np.nan)


def along_wall(arena: shapely.Geometry, trail: Trail, legs: Legs, reach_mm: float) -> np.ndarray:
    """Tell which legs lie near the wall, and keep about their distance from it."""
    near = ~_within(arena.buffer(-reach_mm), trail)
    along = near[legs.first] & near[legs.last]
    rows = np.union1d(legs.first[along], legs.last[along])
    away_mm = np.zeros(len(near))
    away_mm[rows] = shapely.distance(shapely.points(trail.position[rows]), arena.boundary)
    drift_mm = np.abs(away_mm[legs.last] - away_mm[legs.first])
    return along & (drift_mm <= np.sin(np.radians(_ALONG_DEG)) * legs.length_mm)


def _within(areas: shapely.Geometry | np.ndarray, trail: Trail) -> np.ndarray:
    area, inside = shapely.union_all(areas), trail.followed
    shapely.prepare(area)
    inside[inside] = shapely.intersects_xy(area, trail.position[inside])
    return inside


def _visits(inside: np.ndarray, trail: Trail, rows: np.ndarray, breaks: np.ndarray) -> Visits:
    """Gather rows into visits. ``breaks`` tells for each but the first whether it begins one."""
    first, last = (rows[own[: len(rows)]] for own in (np.r_[True, breaks], np.r_[breaks, True]))
    entered = ~np.isin(first, trail.stretches().first)
    return Visits(np.where(trail.seen, inside, np.nan), first, last + 1, entered)
