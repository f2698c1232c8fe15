"""What is compared of the animals that were filmed together."""

from collections.abc import Sequence

import numpy as np

from ethosplat.behavior.bouts import durations
from ethosplat.measurements.latencies import Watch, cap_latencies
from ethosplat.measurements.source import Key, Spans, Values
from ethosplat.project.plan import Plan, Recording
from ethosplat.social.bouts import find_runs
from ethosplat.social.chains import estimated
from ethosplat.social.touch import HEAD, REAR, touched_stations
from ethosplat.store.arrays import Store

WHOLE_GROUP = "social (whole group)"
"""The family of the measures that are one number for a group, which all its members are given."""
SOCIAL = "social"
"""The family of those that are each animal's own."""

CONTACT = WHOLE_GROUP, "contact (%)"
CONTACT_RATE = WHOLE_GROUP, "contact bouts per minute"
CONTACT_LENGTH = WHOLE_GROUP, "contact bout length (s)"
LATENCY = WHOLE_GROUP, "latency to contact (s)"
DISTANCE = WHOLE_GROUP, "distance between bodies (mm)"
NOSE_TO_NOSE = WHOLE_GROUP, "nose to nose (%)"
ANY_CONTACT = SOCIAL, "contact with any partner (%)"
NOSE_TO_REAR = SOCIAL, "nose to rear (%)"
APPROACHES = SOCIAL, "approaches per minute"
FOLLOWING = SOCIAL, "following (%)"
ON_TOP = SOCIAL, "on top (%)"
FACING = SOCIAL, "facing a partner (%)"
AT_HEAD = SOCIAL, "contact at the head (%)"
AT_REAR = SOCIAL, "contact at the rear (%)"
KEYS = [CONTACT, CONTACT_RATE, CONTACT_LENGTH, LATENCY, DISTANCE, NOSE_TO_NOSE]
KEYS += [ANY_CONTACT, NOSE_TO_REAR, APPROACHES, FOLLOWING, ON_TOP, FACING, AT_HEAD, AT_REAR]

_FACING_DEG = 45  # between the heading and the way to a partner, as for an object
_DECIMALS = 6  # so that rounding errors make no difference between animals that did the same


class _Clock:
    """A recording's time, for sums over spans of its rows."""

    def __init__(self, recording: Recording) -> None:
        self.time_s, self.fps = recording.open("track").read("time_s"), recording.fps
        self.lasting_s = durations(self.time_s, self.fps)

    def seconds(self, values: np.ndarray, span: slice) -> float:
        """Integrate (T, columns) values over time, where they are known."""
        return float(self.lasting_s[span] @ np.nansum(values[span], axis=1))

    def mean(self, values: np.ndarray, span: slice) -> float:
        """Average them."""
        return self.seconds(values, span) / (self.seconds(np.isfinite(values), span) or np.nan)

    def bouts(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return for (T, columns) chances whether a bout goes on, is seen to begin, and to end."""
        marks = np.zeros((3, *chances.shape), bool)
        for (during, begins, ends), own in zip(np.moveaxis(marks, 2, 0), chances.T, strict=True):
            runs = find_runs(own > 0.5, self.time_s, self.fps)
            known = np.pad(np.isfinite(own), 1)
            during[:] = runs.mask(len(own))
            begins[runs.first], ends[runs.stop - 1] = known[runs.first], known[runs.stop + 1]
        return marks[0], marks[1], marks[2]


def social_measures(plan: Plan, spans: Spans) -> Values:
    """Measure each span of each recording that is of a group."""
    values, watches = {}, []
    for name, own in spans.items():
        if not (recording := plan.recordings[name]).members:
            continue
        clock = _Clock(recording)
        stores = {n: Store(plan.project.store(n, "social")) for n in recording.members}
        shared, came = _of_group(list(stores.values()), clock, own)
        values[name] = [
            {key: round(value, _DECIMALS) for key, value in (a | b).items()}
            for a, b in zip(shared, _of_member(stores[name], clock, own), strict=True)
        ]
        if np.isfinite(values[name][0][LATENCY]):
            watches.append(Watch(values[name][0], clock.lasting_s.sum(), came))
    if watches:
        cap_latencies(LATENCY, watches)
    return values


def _of_group(
    stores: Sequence[Store], clock: _Clock, spans: Sequence[slice]
) -> tuple[list[dict[Key, float]], bool]:
    """Return the spans' means over all pairs of members, and whether any pair ever touches."""
    contact, noses, gap_mm = (
        np.hstack([estimated(own, own.read(name))[:, k:] for k, own in enumerate(stores)])
        for name in ("contact", "nose_to_nose", "surface_distance_mm")
    )
    during, begins, ends = clock.bouts(contact)
    known = np.isfinite(contact) | during

    def measured(span: slice) -> dict[Key, float]:
        # Gaps cut long bouts most. So all of their time counts, over half of their seen edges.
        bouts = (begins[span].sum() + ends[span].sum()) / 2
        return {
            CONTACT: 100 * clock.mean(contact, span),
            CONTACT_RATE: 60 * clock.mean(_impulses(begins, known, clock), span),
            CONTACT_LENGTH: clock.seconds(during, span) / (bouts or np.nan),
            DISTANCE: clock.mean(gap_mm, span),
            NOSE_TO_NOSE: 100 * clock.mean(noses, span),
        }

    found, seen = [measured(span) for span in spans], np.flatnonzero(known.any(1))
    touching = np.flatnonzero(during.any(1))
    end_s = clock.time_s[touching[:1]].min(initial=clock.time_s[-1] + clock.lasting_s[-1])
    found[0][LATENCY] = float(end_s - clock.time_s[seen[0]]) if len(seen) else np.nan
    return found, len(touching) > 0


def _of_member(social: Store, clock: _Clock, spans: Sequence[slice]) -> list[dict[Key, float]]:
    """Return the spans' measures of one animal, toward any of its partners."""
    above, facing_deg = social.read("on_top"), social.read("facing_deg")
    flags = {ANY_CONTACT: social.read("contact")} if above.shape[1] > 1 else {}
    flags |= {NOSE_TO_REAR: social.read("nose_to_rear"), FOLLOWING: social.read("following")}
    flags |= {ON_TOP: np.maximum(above, 0), FACING: (facing_deg <= _FACING_DEG) + 0 * facing_deg}
    shares = {
        key: 1 - (1 - estimated(social, flag)).prod(1, keepdims=True) for key, flag in flags.items()
    }
    stations = touched_stations(social)
    for key, part in ((AT_HEAD, HEAD), (AT_REAR, REAR)):
        shares[key] = np.where(stations.any(1), stations[:, part].any(1), np.nan)[:, None]
    approaching = social.read("approaching")
    begins = _impulses(clock.bouts(approaching)[1], np.isfinite(approaching), clock)
    rate = estimated(social, begins).sum(1, keepdims=True)
    return [
        {key: 100 * clock.mean(own, span) for key, own in shares.items()}
        | {APPROACHES: 60 * clock.mean(rate, span)}
        for span in spans
    ]


def _impulses(events: np.ndarray, known: np.ndarray, clock: _Clock) -> np.ndarray:
    """Turn (T, columns) events into values whose mean over time is their number a second."""
    return np.where(known, events / clock.lasting_s[:, None], np.nan)
