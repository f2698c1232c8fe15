"""Bring another tool's keypoints into a recording's steps and frame."""

from pathlib import Path

import numpy as np

from ethosplat.errors import InputError, RecordingError
from ethosplat.job import Job, log, run
from ethosplat.keypoints.importing import Animal, import_keypoints
from ethosplat.project.poses.matching import match, open_sources
from ethosplat.store import paths
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.files import read_json
from ethosplat.store.weights import load_info


def main(job: Job) -> None:
    """Take ``recording=``."""
    recording = job.recording
    notes, track = job.plan.annotations[recording.name], Store(paths.store(recording.name, "track"))
    assert notes.keypoints is not None
    scale = load_info(paths.segmenter(job.model, recording.rig))["scale"]
    centers = np.where(track.read("valid")[:, None], track.read("center"), np.nan)
    animal, units = Animal(centers, scale["extent_mm"]), job.plan.config.rigs[recording.rig].units
    try:
        sources = open_sources(Path(), notes.keypoints, recording.input_cameras)
        files = match(sources, recording, notes.scored_camera)
        cameras = recording.cameras(list(files.pieces))
        points, confidence = import_keypoints(files, recording, cameras, units, animal)
    except InputError as error:
        raise RecordingError([recording.name], str(error)) from None
    log.info("%.1f%% of the keypoints are trusted", 100 * np.isfinite(points).mean())
    store = StoreWriter(paths.store(recording.name, "keypoints"), track.steps)
    store.append(keypoints=points, keypoint_confidence=confidence)
    store.finish(
        **job.attributes,
        keypoint_names=files.names,
        keypoint_files=[str(piece.source.path) for own in files.pieces.values() for piece in own],
        keypoint_source=read_json(paths.spec(recording.name, "keypoints")),
    )


if __name__ == "__main__":
    run(main)
