"""The body's center and keypoints as a poses dataset of the movement package, in netCDF."""

from pathlib import Path

import numpy as np
from movement.io import load_poses

from ethosplat import __version__
from ethosplat.export.clock import read_clock
from ethosplat.export.source import FRAMES, Source, world_to
from ethosplat.wording import distinct


def write_poses(source: Source, path: Path, frame: str) -> None:
    """Write positions in millimeters in one of `FRAMES`, at the track's times."""
    track, clock = source.open("track"), read_clock(source)
    points, names = track.read("center")[:, None], []
    # A confidence of NaN would not pass movement's filter, so the center's says if it is valid.
    confidence = track.read("valid").astype(np.float32)[:, None]
    if source.has("keypoints"):
        store = source.open("keypoints")
        names = store.attributes["keypoint_names"]
        points = np.hstack([points, store.read("keypoints")])
        confidence = np.hstack([confidence, store.read("keypoint_confidence")])
    matrices = world_to(frame, track)
    position = matrices[:, :3, :3] @ points.mT + matrices[:, :3, 3:]
    dataset = load_poses.from_numpy(
        position.astype(np.float32)[..., None],
        confidence[..., None],
        individual_names=[source.annotations.animal],
        keypoint_names=[*distinct(["body_center"], names, "ethosplat_"), *names],
        fps=source.recording.fps,
        source_software="ethosplat",
    ).assign_coords(
        time=clock.time_s,
        step=("time", track.steps),
        clock_s=("time", clock.clock_s, {"description": clock.description}),
    )
    dataset["position"].attrs["units"] = "mm"
    dataset.attrs |= {
        "space_unit": "mm",
        "reference_frame": FRAMES[frame],
        "recording": source.name,
        "ethosplat_version": __version__,
    }
    dataset.to_netcdf(path, encoding={name: {"zlib": True} for name in dataset.data_vars})
