"""Measure a recording's posture at each step, from its splats and any keypoints."""

import numpy as np

from ethosplat.kinematics.landmarks import LANDMARKS, SPINE_POINTS, find_landmarks, strays
from ethosplat.kinematics.names import find_parts
from ethosplat.kinematics.posture import keypoint_posture, splat_posture
from ethosplat.kinematics.sources import DETECTED, IMPORTED, choose_sources
from ethosplat.progress import Progress, log
from ethosplat.side_by_side import in_order
from ethosplat.splat.implant import implant_of, is_crouched, without_implant
from ethosplat.stages.job import Job
from ethosplat.store.arrays import Store, StoreWriter

_BLOCK = 112  # steps that one thread reads and fits at a time
_SURE = 0.5  # the heading's confidence, under which head and tail are probably swapped
_EAR_VIEWS = 4  # With fewer, a splat's ears are mostly the network's guess, which is level.
_RODENT_SHARE = 0.3  # of the steps, that must fit a rodent's midline


def main(job: Job) -> None:
    track, volumes = job.open("track"), job.open("body").read("volume_mm3")
    size_mm = float(np.cbrt(np.nanmedian(volumes))) if np.isfinite(volumes).any() else None
    to_floor = np.array(track.attributes["world_to_floor"])
    valid = track.read("valid")

    def on_floor(points: np.ndarray) -> np.ndarray:
        return np.where(valid[:, None, None], points @ to_floor[:3, :3].T + to_floor[:3, 3], np.nan)

    found, poses = _landmarks(job, track, size_mm), track.read("body_to_world")
    found = on_floor(found @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3])
    spine, ears = found[:, :SPINE_POINTS], found[:, SPINE_POINTS:]
    ears[job.open("masks").read("view_used").sum(1) < _EAR_VIEWS] = np.nan
    tail = on_floor(track.read("tail")) if "tail" in track.names else np.nan * ears
    nose, offered, kind = spine[:, -1], {}, DETECTED
    if job.reads["keypoints"]:
        store = job.open("keypoints")
        points, names = on_floor(store.read("keypoints")), store.attributes["keypoint_names"]
        offered = keypoint_posture(points, names)
        if job.plan.annotations[job.recording.name].keypoints:
            kind = IMPORTED
        else:
            offered.pop("tail_height_mm", None)  # Those points are the traced tail's.
        if (index := find_parts(names).get("nose")) is not None:
            nose = np.where(np.isfinite(points[:, index]), points[:, index], nose)

    heading = poses[:, :3, 0] @ to_floor[:3, :3].T
    variables, sources = choose_sources(splat_posture(spine, ears, tail, heading), offered, kind)
    writer = StoreWriter(job.writes[0], track.steps)
    writer.append(nose=nose, spine=spine, ears=ears, **variables)
    writer.finish(**job.attributes, body_size_mm=size_mm, posture_sources=sources)


def _landmarks(job: Job, track: Store, size_mm: float | None) -> np.ndarray:
    """Return (T, LANDMARKS, 3) in the body frame, which are all NaN if the animal is no rodent."""
    splats, name = job.open("splats"), job.recording.name
    found = np.full((len(track.steps), LANDMARKS, 3), np.nan, np.float32)
    wanted = track.read("valid") & ~(track.read("heading_confidence") < _SURE)
    if size_mm and wanted.any() and is_crouched(track.read("floor_position")[wanted, 2], size_mm):
        implant = implant_of(track, splats) if job.open("body").attributes["implant"] else None
        voxel_mm = splats.attributes["voxel_mm"]

        def fit(rows: slice) -> int:
            means, opacities = splats.read("means", rows), splats.read("opacities", rows)
            for row in np.flatnonzero(wanted[rows]):
                bare = without_implant(means[row], opacities[row], voxel_mm, implant)
                found[rows.start + row] = find_landmarks(means[row], bare, size_mm)
            return len(means)

        progress = Progress(f"Measuring the posture of {name}", len(found))
        blocks = (slice(first, first + _BLOCK) for first in range(0, len(found), _BLOCK))
        for count in in_order(fit, blocks):
            progress.advance(count)
        found[strays(found, track.read("time_s"), size_mm)] = np.nan
    if np.isfinite(found[:, 0, 0]).sum() < _RODENT_SHARE * wanted.sum():
        log.info(f"{name} is not shaped like a rodent, so only keypoints can give its posture.")
        found[:] = np.nan
    return found
