"""What is compared of posture: each measure within behaviors, and two of them while walking."""

import numpy as np

from ethosplat.kinematics.sources import SPLATS, common_sources, read_from
from ethosplat.measurements.source import Key, Spans, Values
from ethosplat.measurements.within import adjusted, summarize
from ethosplat.project.plan import Plan, Recording

POSTURE = "posture"
CURVATURE = POSTURE, "spine curvature (degrees)"
ROLL = POSTURE, "head roll (degrees)"
TILT = POSTURE, "head roll to either side (degrees)"
LENGTH = POSTURE, "body length (mm)"
RELATIVE_LENGTH = POSTURE, "body length (body sizes)"
VARIABLES = {
    CURVATURE: "spine_curvature_deg",
    (POSTURE, "spine bend to the left (degrees)"): "spine_bend_deg",
    (POSTURE, "trunk pitch (degrees)"): "trunk_pitch_deg",
    LENGTH: "nose_to_tail_mm",
    RELATIVE_LENGTH: "nose_to_tail_mm",
    (POSTURE, "head pitch (degrees)"): "head_pitch_deg",
    ROLL: "head_roll_deg",
    (POSTURE, "tail height (mm)"): "tail_height_mm",
}
"""Each measure's variable in ``kinematics.zarr``."""
_WALKING = {
    (POSTURE, "spine curvature while walking (degrees)"): "spine_curvature_deg",
    (POSTURE, "tail height while walking (mm)"): "tail_height_mm",
}
KEYS: list[Key] = [*VARIABLES, TILT, *_WALKING]
SIZE_FREE = {key for key in KEYS if not key[1].endswith("(mm)")}

_WALKING_SPEED = 1.5  # body sizes a second, which is 50 mm/s for a mouse
_WALKING_PITCH = 25.0  # degrees of the trunk, above which the animal is rising
_LEAST_WALK_S = 0.5  # in a span, for a value while walking


def posture_measures(plan: Plan, spans: Spans) -> Values:
    """Return each span's posture. A measure that no recording has is left out."""
    sources = common_sources(plan.recordings[name].open("kinematics") for name in spans)
    parts = [_summaries(plan.recordings[name], spans, sources) for name in spans]
    found: Values = {}
    overall = adjusted(cells for cells, _ in parts)
    for name, rows, (_, walks) in zip(spans, overall, parts, strict=True):
        own = [dict(zip(VARIABLES, row, strict=True)) for row in rows.tolist()]
        found[name] = [a | {TILT: abs(a[ROLL])} | b for a, b in zip(own, walks, strict=True)]
    known = {key for own in found.values() for key, value in own[0].items() if np.isfinite(value)}
    return {
        name: [{key: value for key, value in span.items() if key in known} for span in own]
        for name, own in found.items()
    }


def _summaries(
    recording: Recording, spans: Spans, sources: dict[str, str]
) -> tuple[list[np.ndarray], list[dict[Key, float]]]:
    """Return each span's `summarize`, and its medians while walking."""
    kinematics, track, behavior = map(recording.open, ("kinematics", "track", "behavior"))
    size_mm = kinematics.attributes["body_size_mm"] or np.nan
    steps = {
        name: read_from(kinematics, name, sources.get(name, SPLATS)) for name in VARIABLES.values()
    }
    values = np.column_stack(
        [
            steps[name] / (size_mm if key == RELATIVE_LENGTH else 1)
            for key, name in VARIABLES.items()
        ]
    )
    doing, count = behavior.read("behavior"), len(behavior.attributes["behaviors"])
    walking = track.read("speed_mm_s") > _WALKING_SPEED * size_mm
    walking &= steps["trunk_pitch_deg"] < _WALKING_PITCH

    def while_walking(name: str, rows: slice) -> float:
        own = steps[name][rows][walking[rows] & np.isfinite(steps[name][rows])]
        return float(np.median(own)) if len(own) >= _LEAST_WALK_S * recording.fps else np.nan

    own = spans[recording.name]
    return (
        [summarize(values[rows], doing[rows], count) for rows in own],
        [{key: while_walking(name, rows) for key, name in _WALKING.items()} for rows in own],
    )
