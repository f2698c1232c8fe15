"""Distance traveled, wall following, time in zones, and investigation of objects."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ethosplat.measurements.latencies import Watch, cap_latencies
from ethosplat.measurements.source import Key, Spans, Values
from ethosplat.place.trail import Trail
from ethosplat.place.visits import Visits
from ethosplat.place.whereabouts import Whereabouts
from ethosplat.project.plan import Plan
from ethosplat.project.zones import WALL, Zone

PLACE = "place"
ZONES = "zones"
OBJECTS = "objects"
DISTANCE = PLACE, "distance (mm/min)"
NEAR_WALL = PLACE, "time near the wall (%)"
ALONG_WALL = PLACE, "wall following (% of distance)"
_DECIMALS = 6  # so that rounding errors make no difference between animals that did the same
# By kind: the family, and what its time and its visits are called.
_WORDS = {"zone": (ZONES, "time", "entries"), "object": (OBJECTS, "investigation", "bouts")}


class _Stay(NamedTuple):
    """What an animal did at one zone, object or wall in a span. All is NaN if it was not seen."""

    time_s: float = np.nan
    time_percent: float = np.nan
    visits: float = np.nan
    entries: float = np.nan
    entries_per_minute: float = np.nan
    latency_s: float = np.nan


def place_measures(plan: Plan, spans: Spans) -> Values:
    """Measure each span of each recording."""
    values, watches = {}, defaultdict[Key, list[Watch]](list)
    for name, own in spans.items():
        animal = Whereabouts(plan.recordings[name], plan.zones)
        values[name] = measure_place(animal, own)
        for zone, visits in animal.visits.items():
            if (trail := _trail_for(animal, zone)).seen.any():
                observed_s = np.ptp(trail.time_s[trail.seen])
                watch = Watch(values[name][0], observed_s, came=len(visits.first) > 0)
                watches[_visit_keys(zone, animal.areas[zone].kind)[-1]].append(watch)
    for key, everyone in watches.items():
        cap_latencies(key, everyone)
    return values


def place_keys(zones: Sequence[Zone]) -> list[Key]:
    """List every measure that a project with these zones can have."""
    kinds = {zone.name: zone.kind for zone in zones}
    objects = [name for name, kind in kinds.items() if kind == "object"]
    keys = [DISTANCE, NEAR_WALL, ALONG_WALL] if WALL in kinds else [DISTANCE]
    keys += [key for name in kinds if name != WALL for key in _visit_keys(name, kinds[name])]
    return keys + [_preference_key(name) for name in objects if len(objects) > 1]


def measure_place(animal: Whereabouts, spans: Sequence[slice]) -> list[dict[Key, float]]:
    """Measure some spans of one recording's rows."""
    found = (_of_path(animal, span) | _of_areas(animal, span) for span in spans)
    return [{key: round(float(value), _DECIMALS) for key, value in own.items()} for own in found]


def summarize_place(animal: Whereabouts) -> tuple[dict[str, float], list[dict[str, Any]]]:
    """Return a whole recording's distances, and its totals for each zone, object and wall."""
    everything = slice(None)
    areas = [
        {"name": name, "kind": area.kind, "reach_mm": area.reach_mm or np.nan}
        | _stay(animal, name, everything)._asdict()
        for name, area in animal.areas.items()
    ]
    return _distances(animal, everything), areas


def _of_path(animal: Whereabouts, span: slice) -> dict[Key, float]:
    own = _distances(animal, span)
    values = {DISTANCE: _ratio(60 * own["distance_mm"], own["followed_s"])}
    if WALL in animal.areas:
        values[NEAR_WALL] = _stay(animal, WALL, span).time_percent
        values[ALONG_WALL] = _ratio(100 * own["wall_following_mm"], own["distance_mm"])
    return values


def _of_areas(animal: Whereabouts, span: slice) -> dict[Key, float]:
    values, investigated = dict[Key, float](), dict[str, float]()
    for name in animal.visits:
        kind, stay = animal.areas[name].kind, _stay(animal, name, span)
        own = stay.time_percent, stay.entries_per_minute, stay.latency_s
        values |= zip(_visit_keys(name, kind), own, strict=True)
        investigated |= {name: stay.time_s} if kind == "object" else {}
    # A preference among only some of the objects would mean something else.
    if len(investigated) > 1 and "object" not in animal.displaced.values():
        for name, seconds in investigated.items():
            values[_preference_key(name)] = _ratio(100 * seconds, sum(investigated.values()))
    return values


def _visit_keys(name: str, kind: str) -> tuple[Key, Key, Key]:
    family, time, count = _WORDS[kind]
    rate = f"{name}: {count} per minute"
    return (family, f"{name}: {time} (%)"), (family, rate), (family, f"{name}: latency (s)")


def _preference_key(name: str) -> Key:
    return OBJECTS, f"{name}: preference (%)"


def _distances(animal: Whereabouts, span: slice) -> dict[str, float]:
    legs, followed_s = animal.legs, _followed_s(animal.trail, span)
    lengths = legs.length_mm * _among(legs.last, animal.trail, span)
    sums = {"distance_mm": lengths.sum()}
    sums |= {"wall_following_mm": lengths @ animal.along_wall} if WALL in animal.areas else {}
    known = {name: float(value) if followed_s else np.nan for name, value in sums.items()}
    return {"followed_s": followed_s} | known


def _trail_for(animal: Whereabouts, name: str) -> Trail:
    return animal.nose if animal.areas[name].kind == "object" else animal.trail


def _stay(animal: Whereabouts, name: str, span: slice) -> _Stay:
    trail = _trail_for(animal, name)
    if not (seen_s := trail.lasting_s[span] @ trail.seen[span]):
        return _Stay()
    time_s = float(np.nansum(animal.inside[name][span] * trail.lasting_s[span]))
    if name not in animal.visits:
        return _Stay(time_s, 100 * time_s / seen_s)
    visits = animal.visits[name]
    begun = _among(visits.first, trail, span)
    entries = int((begun & visits.entered).sum())
    rate, latency = 60 * entries / _followed_s(trail, span), _latency(visits, trail, span)
    return _Stay(time_s, 100 * time_s / seen_s, int(begun.sum()), entries, rate, latency)


def _among(rows: np.ndarray, trail: Trail, span: slice) -> np.ndarray:
    start, stop, _ = span.indices(len(trail.seen))
    return (rows >= start) & (rows < stop)


def _followed_s(trail: Trail, span: slice) -> float:
    """What happens in a brief gap is still noticed, so that time counts toward a rate."""
    return float(trail.lasting_s[span] @ trail.followed[span])


def _latency(visits: Visits, trail: Trail, span: slice) -> float:
    """Return the time from a span's first seen step to a visit, or else to the end of its last."""
    first, last = (span.start or 0) + np.flatnonzero(trail.seen[span])[[0, -1]]
    starts_s = trail.time_s[visits.first[(visits.stop > first) & (visits.first <= last)]]
    end_s = trail.time_s[last] + trail.lasting_s[last]
    return max(float(starts_s.min(initial=end_s) - trail.time_s[first]), 0.0)


def _ratio(amount: float, whole: float) -> float:
    return amount / whole if whole > 0 else np.nan
