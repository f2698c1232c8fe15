"""A recording as a Neurodata Without Borders file, on the acquisition clock."""

import json
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from hdmf.common import VectorData
from ndx_pose import PoseEstimation, PoseEstimationSeries, Skeleton, Skeletons
from pynwb import NWBHDF5IO, H5DataIO, NWBFile, TimeSeries
from pynwb.behavior import BehavioralTimeSeries, CompassDirection, Position, SpatialSeries
from pynwb.epoch import TimeIntervals
from pynwb.file import Subject

from ethosplat import __version__
from ethosplat.export.clock import read_clock
from ethosplat.export.ethogram import all_bouts, bout_table
from ethosplat.export.session import describe
from ethosplat.export.social import BY_PARTNER
from ethosplat.export.source import FRAMES, Source
from ethosplat.project.acquisition import Clock
from ethosplat.store.arrays import Store
from ethosplat.wording import distinct

_MILLIMETERS = {"unit": "meters", "conversion": 1e-3}
_MEASURES: dict[str, tuple[str, dict[str, Any]]] = {
    "speed": ("speed_mm_s", {"unit": "meters/second", "conversion": 1e-3}),
    "height": ("height_mm", _MILLIMETERS),
    "volume": ("volume_mm3", {"unit": "meters^3", "conversion": 1e-9}),
    "heading_confidence": ("heading_confidence", {"unit": "n.a."}),
}
# For each unit of a social variable: the end of its name, that end here, and the series' unit.
_SOCIAL_UNITS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "mm": ("(_distance)?_mm", "_distance", _MILLIMETERS),
    "mm/s": ("_mm_s", "_speed", _MEASURES["speed"][1]),
    "degree": ("_deg", "_angle", {"unit": "radians", "conversion": np.pi / 180}),
    "": ("", "", {"unit": "n.a."}),
}
_TABLES = {
    "predicted": ("predicted_bouts", "Behavior, as predicted by a classifier taught on labels."),
    "motif": ("motif_bouts", "Motifs, which were found without labels and are the cohort's."),
    "social": ("social_bouts", "What it did with each partner, by distances and motion."),
    "scored": (
        "scored_bouts",
        "The bouts that a person scored. They may overlap, a point event stops when it starts, and "
        "time outside them may not have been scored.",
    ),
    "accepted": ("accepted_bouts", "Predictions that a person watched and agreed with."),
}
_COLUMNS = {
    "start_time": "When it begins, in seconds.",
    "stop_time": "The first moment after it, in seconds.",
    "behavior": "The behavior's or motif's name.",
    "partner": "The other animal's recording, which names its file.",
    "confidence": "Its mean probability over the bout's steps.",
    "reason": "Why the steps were not reconstructed.",
}
# The other members of a PoseEstimation group, which no keypoint can be named after.
_POSE_MEMBERS = ("description", "source_software", "scorer", "dimensions", "skeleton")


class _Series:
    """Makes compressed series that share their times: a rate if it is constant, or timestamps."""

    def __init__(self, clock: Clock, fps: float) -> None:
        times, self._comments = clock.clock_s, clock.description
        self._timing: dict[str, Any] = {"timestamps": _compressed(times)}
        for rate in (fps, (len(times) - 1) / np.ptp(times) if len(times) > 1 else fps):
            if np.abs(times[0] + np.arange(len(times)) / rate - times).max() < 1e-6:
                self._timing = {"starting_time": float(times[0]), "rate": float(rate)}
                break

    def __call__(self, kind: type[TimeSeries], name: str, data: np.ndarray, **fields: Any) -> Any:
        fields |= self._timing
        series = kind(name=name, data=_compressed(data), comments=self._comments, **fields)
        if isinstance(self._timing.get("timestamps"), H5DataIO):
            self._timing = {"timestamps": series}  # Later series link to these.
        return series


def write_nwb(source: Source, path: Path) -> None:
    """Write the track, embedding, bouts, invalid times, keypoints and social variables."""
    clock, track = read_clock(source), source.open("track")
    session, subject = describe(source, clock)
    file = NWBFile(
        identifier=str(uuid.uuid4()),
        subject=Subject(**subject),
        keywords=["behavior", "3D pose", "multi-camera video"],
        was_generated_by=[["ethosplat", __version__]],
        data_collection=_provenance(source),
        invalid_times=_invalid_times(track, clock, source.recording.fps),
        **session,
    )
    series = _Series(clock, source.recording.fps)
    parts = _track(track, source.open("body"), series)
    embedding = source.open("embedding").read("embedding")
    meaning = "The rotation-invariant pose embedding, comparable between recordings of one model."
    parts.append(series(TimeSeries, "pose_embedding", embedding, unit="a.u.", description=meaning))
    if source.has("keypoints"):
        parts += _keypoints(source.open("keypoints"), series, file.subject)
    if source.has("social"):
        parts += _social(source.open("social"), series)
    file.create_processing_module("behavior", "The animal's position and pose, by step.", parts)
    for kind, bouts in all_bouts(source, clock).groupby("kind"):
        file.add_time_intervals(_intervals(*_TABLES[kind], bouts))
    with NWBHDF5IO(path, "w") as io:
        io.write(file)


def _track(track: Store, body: Store, series: _Series) -> list[Any]:
    def store(variable: str) -> Store:
        return body if variable in body.names else track

    def meaning(variable: str) -> str:
        if variable == "heading_confidence" and not track.attributes.get("heading_calibrated"):
            return (
                "A score from 0 to 1 that errs high, and is no probability. NaN at invalid times."
            )
        stored = store(variable).arrays[variable].attributes["long_name"]
        return f"{str(stored).capitalize()}. NaN at invalid times."

    positions = [
        series(
            SpatialSeries,
            name,
            track.read(variable),
            description=meaning(variable),
            reference_frame=FRAMES[frame],
            **_MILLIMETERS,
        )
        for name, variable, frame in (
            ("body_center", "center", "world"),
            ("body_center_on_floor", "floor_position", "floor"),
        )
    ]
    heading = series(
        SpatialSeries,
        "heading",
        np.radians(track.read("heading_deg")),
        unit="radians",
        description=meaning("heading_deg"),
        reference_frame=FRAMES["floor"],
    )
    measures = [
        series(TimeSeries, name, store(key).read(key), description=meaning(key), **units)
        for name, (key, units) in _MEASURES.items()
    ]
    if (name := "identity_confidence") in track.names:
        about = "The probability that the body is this animal's, and no other's of its group."
        measures.append(series(TimeSeries, name, track.read(name), description=about, unit="n.a."))
    steps = series(TimeSeries, "step", track.steps, unit="n.a.", description="The step's number.")
    return [Position(positions), CompassDirection(heading), BehavioralTimeSeries(measures), steps]


def _social(store: Store, series: _Series) -> Iterator[BehavioralTimeSeries]:
    for number, partner in enumerate(store.attributes["partners"]):
        measures = []
        for key, variable in BY_PARTNER.items():
            old, new, units = _SOCIAL_UNITS[variable.units]
            name, values = re.sub(f"{old}$", new, key), store.read(key)[:, number]
            about = f"With {partner}: {variable.meaning}. NaN where either animal is invalid."
            measures.append(series(TimeSeries, name, values, description=about, **units))
        yield BehavioralTimeSeries(measures, name=f"social_{partner}")


def _keypoints(store: Store, series: _Series, subject: Subject) -> list[Any]:
    given = store.attributes["keypoint_names"]
    names = distinct([re.sub(r"[/:\\]", "_", name) for name in given], _POSE_MEMBERS, "keypoint_")
    points, confidence = store.read("keypoints"), store.read("keypoint_confidence")
    skeleton = Skeleton(name="skeleton", nodes=names, subject=subject)
    tracks = [
        series(
            PoseEstimationSeries,
            name,
            points[:, k],
            description=f"Keypoint {given[k]}. NaN where it is unknown.",
            reference_frame=FRAMES["world"],
            confidence=_compressed(confidence[:, k]),
            confidence_definition="The tracker's own, 0 to 1. NaN if it gives none.",
            **_MILLIMETERS,
        )
        for k, name in enumerate(names)
    ]
    poses = PoseEstimation(
        pose_estimation_series=tracks,
        description="3D keypoints, imported or detected: see data_collection.",
        source_software="ethosplat",
        source_software_version=__version__,
        skeleton=skeleton,
    )
    return [Skeletons(skeletons=[skeleton]), poses]


def _invalid_times(track: Store, clock: Clock, fps: float) -> TimeIntervals | None:
    reasons = pd.Series(
        pd.Categorical.from_codes(track.read("reason"), track.attributes["reasons"])
    )
    found = bout_table(reasons.mask(track.read("valid")), np.full(len(reasons), np.nan), clock, fps)
    found = found.rename(columns={"behavior": "reason"})
    meaning = "When the video gave no body. Data of other instruments may be sound."
    return _intervals("invalid_times", meaning, found) if len(found) else None


def _intervals(name: str, meaning: str, rows: pd.DataFrame) -> TimeIntervals:
    rows = rows.rename(columns={"start_clock_s": "start_time", "stop_clock_s": "stop_time"})
    columns = [
        VectorData(name=column, description=description, data=rows[column].tolist())
        for column, description in _COLUMNS.items()
        if column in rows and rows[column].notna().any()
    ]
    return TimeIntervals(name=name, description=meaning, columns=columns)


def _provenance(source: Source) -> str:
    """Return JSON that names the inputs, and holds the attributes of each store."""
    recording, stores = source.recording, ("track", "embedding", "behavior", "keypoints")
    facts = {
        "videos": {name: video.files for name, video in recording.videos.items()},
        "held_out_cameras": recording.holdout,
        "calibration": recording.calibration,
        "labels": source.annotations.labels,
        "stores": {name: source.open(name).attributes for name in stores if source.has(name)},
    }
    return json.dumps(facts, default=str, ensure_ascii=False)


def _compressed(data: np.ndarray) -> H5DataIO:
    return H5DataIO(data, compression="gzip", shuffle=True)
