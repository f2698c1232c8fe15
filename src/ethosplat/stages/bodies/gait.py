"""Find a recording's strides, and keep the unsmoothed motion that shows a tremor."""

import numpy as np

from ethosplat.kinematics.gait_store import open_path
from ethosplat.kinematics.paws import detected_paws, named_paws
from ethosplat.kinematics.strides import PAWS, find_strides, stance_by_step
from ethosplat.kinematics.tremor import find_spectra
from ethosplat.report.figures.gait import plot_gait
from ethosplat.stages.job import Job
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.tables import write_csv
from ethosplat.track.shape import ShapeSummary


def main(job: Job) -> None:
    track, masks, path = job.open("track"), job.open("masks"), open_path(job.recording)
    to_floor = np.array(track.attributes["world_to_floor"])
    paws, source = _paws(job, track, masks.attributes["extent_mm"])
    if "unsteadied_center" in masks.names:
        center = masks.read("unsteadied_center")
    else:  # The masks of version 0.1.0, which lack it, were not steadied.
        center = ShapeSummary.unpack(masks.read("shape_summary")).center
    points = np.concatenate([paws, center[:, None]], axis=1) @ to_floor[:3, :3].T + to_floor[:3, 3]
    points[~track.read("valid")] = np.nan
    paws, center = points[:, :-1, :2], points[:, -1]
    strides = find_strides(paws, path)
    strides.insert(1, "step", track.steps[np.searchsorted(path.time_s, strides["start_s"])])

    store, table, picture = job.writes
    write_csv(table, strides.round(4))
    plot_gait(strides, find_spectra(path.time_s, center, path.size_mm), picture)
    writer = StoreWriter(store, track.steps)
    stance = stance_by_step(strides, path.time_s)
    writer.append(paw_position=paws, stance=stance, unsmoothed_position=center)
    hind = int(strides["paw"].isin(PAWS[2:]).sum())
    writer.finish(**job.attributes, paw_names=PAWS, paw_source=source, hind_strides=hind)


def _paws(job: Job, track: Store, extent_mm: float) -> tuple[np.ndarray, str]:
    """Return (steps, 4, 3) paws in the world, and their source, which is empty without one."""
    if not job.reads["keypoints"]:
        return np.full((len(track.steps), len(PAWS), 3), np.nan), ""
    keypoints = job.open("keypoints")
    paws = named_paws(keypoints.read("keypoints"), keypoints.attributes["keypoint_names"])
    known = np.isfinite(paws[..., 0])
    if not job.reads["detect"]:
        return paws, "imported keypoints" if known.any() else ""
    cameras = job.recording.cameras()
    paws = detected_paws(cameras, job.open("detections"), track, known, extent_mm)
    return paws, "detected keypoints"
