"""Detect keypoints in every view of one chunk."""

from typing import Any

import numpy as np

from ethosplat.compute import precision
from ethosplat.io.poses.rodent import NAMES, TAIL_NAMES
from ethosplat.keypoints.detecting import detect_views, mirrored_steps, with_tail
from ethosplat.keypoints.detector import load_detector
from ethosplat.keypoints.hiding import without_margins
from ethosplat.masks.group.stored import member_chains
from ethosplat.masks.rows import Rows, read_rows
from ethosplat.stages.batches import write_batches
from ethosplat.stages.job import Job
from ethosplat.store.chunks import ChunkWriter


def main(job: Job, writer: ChunkWriter) -> dict[str, Any]:
    recording, steps = job.recording, job.steps
    masks, track, cameras = job.open("masks"), job.open("track"), recording.cameras()
    detector = load_detector(job.file_of("train_detector"), job.device)
    names = [*NAMES, *(TAIL_NAMES if "tail" in track.names else ())]
    mirrored = mirrored_steps(detector, steps, recording.working_fps)
    chains = _own_chains(job) if recording.members else None

    def detect(rows: Rows, own: slice) -> Rows:
        if chains is not None:
            rows["mask"] = without_margins(rows, chains[own])
        return with_tail(detect_views(detector, cameras, rows, mirrored[own]), len(names))

    blocks = read_rows(recording, masks, track, steps, job.threads)
    write_batches(job, writer, "Detecting keypoints in", detect, blocks)
    made = {"pooled": detector.pooled, "precision": [precision(job.device)]}
    return {"keypoint_names": names} | made


def _own_chains(job: Job) -> np.ndarray:
    balls, own = member_chains(job.recording, job.open("track").rows(job.steps))
    return balls[:, own]
