"""Measure a recording's posture at each step, from its splats and any keypoints."""

import numpy as np

from ethosplat.kinematics import posture
from ethosplat.kinematics.landmarks import SPINE_POINTS, find_landmarks
from ethosplat.kinematics.names import find_parts
from ethosplat.progress import Progress
from ethosplat.stages.job import Job
from ethosplat.store.arrays import StoreWriter

_BLOCK = 224  # steps that are read at a time


def main(job: Job) -> None:
    track, splats = job.open("track"), job.open("splats")
    volumes = job.open("body").read("volume_mm3")
    size_mm = float(np.cbrt(np.nanmedian(volumes))) if np.isfinite(volumes).any() else np.nan
    to_floor = np.array(track.attributes["world_to_floor"])
    poses = to_floor @ track.read("body_to_world")
    poses[~track.read("valid")] = np.nan
    progress = Progress(f"Measuring the posture of {job.recording.name}", len(track.steps))
    found = []
    for block in splats.blocks(("means", "opacities"), _BLOCK):
        steps = zip(block["means"], block["opacities"], strict=True)
        found += [find_landmarks(means, opacities, size_mm)[0] for means, opacities in steps]
        progress.advance(len(block["means"]))
    points = np.array(found) @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3]
    spine, ears = points[:, :SPINE_POINTS], points[:, SPINE_POINTS:]
    nose, head = spine[:, -1], spine[:, -1] - spine[:, 5]
    if job.reads["keypoints"]:
        keypoints = job.open("keypoints")
        if (index := find_parts(keypoints.attributes["keypoint_names"]).get("nose")) is not None:
            given = keypoints.read("keypoints")[:, index] @ to_floor[:3, :3].T + to_floor[:3, 3]
            nose = np.where(np.isfinite(given + nose), given, nose)
    curvature, bend = posture.turning(spine[:, 1:5])
    writer = StoreWriter(job.writes[0], track.steps)
    writer.append(
        nose=nose,
        spine=spine,
        spine_curvature_deg=curvature,
        spine_bend_deg=bend,
        nose_to_tail_mm=posture.length(spine),
        head_pitch_deg=posture.pitch(head),
        head_roll_deg=posture.roll(head, ears[:, 0] - ears[:, 1]),
    )
    writer.finish(**job.attributes, body_size_mm=size_mm if np.isfinite(size_mm) else None)
