"""Make a recording's 3D keypoints, from another tool's files or from our detections."""

from typing import Any

import numpy as np

from ethosplat.errors import InputError, RecordingError
from ethosplat.keypoints.importing import TrackedBody, import_keypoints
from ethosplat.keypoints.placing import triangulate_recording
from ethosplat.masks.group.stored import member_chains
from ethosplat.progress import log
from ethosplat.project.keypoint_files import match, open_sources
from ethosplat.stages.job import Job
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.weights import load_info


def main(job: Job) -> None:
    recording, name = job.recording, job.recording.name
    extent_mm = load_info(job.project.segmenter(job.model, recording.rig))["scale"]["extent_mm"]
    track = job.open("track")
    store = StoreWriter(job.project.store(name, "keypoints"), track.steps)
    if cell := job.plan.annotations[name].keypoints:
        about = _import(job, cell, track, extent_mm, store)
    else:
        detections = job.open("detections")
        for block in triangulate_recording(recording.cameras(), detections, track, extent_mm):
            store.append(**block)
        about = {"keypoint_names": detections.attributes["keypoint_names"]}
    store.finish(**job.attributes, **about)


def _import(
    job: Job, cell: str, track: Store, extent_mm: float, store: StoreWriter
) -> dict[str, Any]:
    recording = job.recording
    centers = np.where(track.read("valid")[:, None], track.read("center"), np.nan)
    several = bool(recording.members)
    animal = TrackedBody(centers, extent_mm, member_chains(recording) if several else None)
    units = job.config.rigs[recording.rig].units
    try:
        sources = open_sources(recording.project, cell, recording.input_cameras, several)
        files = match(sources, recording, job.plan.annotations[recording.name].scored_camera)
        cameras = recording.cameras(list(files.pieces))
        points, confidence = import_keypoints(files, recording, cameras, units, animal)
    except InputError as error:
        raise RecordingError([recording.name], str(error)) from None
    log.info("%.1f%% of the keypoints are trusted", 100 * np.isfinite(points).mean())
    store.append(keypoints=points, keypoint_confidence=confidence)
    used = [str(piece.source.path) for own in files.pieces.values() for piece in own]
    return {"keypoint_names": files.names, "keypoint_files": used}
