"""Detect keypoints in every view of one chunk."""

from typing import Any

import numpy as np

from ethosplat.io.poses.rodent import NAMES, TAIL_NAMES
from ethosplat.keypoints.detecting import detect_views, mirrored_steps, with_tail
from ethosplat.keypoints.detector import load_detector
from ethosplat.keypoints.hiding import without_margins
from ethosplat.masks.group.stored import member_chains
from ethosplat.masks.rows import read_rows
from ethosplat.progress import Progress
from ethosplat.stages.job import Job
from ethosplat.store.chunks import ChunkWriter


def main(job: Job, writer: ChunkWriter) -> dict[str, Any]:
    recording, steps = job.recording, job.steps
    masks, track, cameras = job.open("masks"), job.open("track"), recording.cameras()
    detector = load_detector(job.file_of("train_detector"), job.device)
    names = [*NAMES, *(TAIL_NAMES if "tail" in track.names else ())]
    progress = Progress(f"Detecting keypoints in {recording.name}, chunk {job.chunk}", len(steps))
    mirrored = mirrored_steps(detector, steps, recording.working_fps)
    chains = _own_chains(job) if recording.members else None
    for rows in read_rows(recording, masks, track, steps, job.threads):
        own, mirrored = np.split(mirrored, [len(rows["valid"])])
        if chains is not None:
            balls, chains = np.split(chains, [len(own)])
            rows["mask"] = without_margins(rows, balls)
        writer.append(**with_tail(detect_views(detector, cameras, rows, own), len(names)))
        progress.advance(len(rows["valid"]))
    return {"keypoint_names": names, "pooled": detector.pooled}


def _own_chains(job: Job) -> np.ndarray:
    balls, own = member_chains(job.recording, job.open("track").rows(job.steps))
    return balls[:, own]
