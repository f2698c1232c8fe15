"""The body's center and keypoints as a poses dataset of the movement package, in netCDF."""

from pathlib import Path

import numpy as np
import xarray as xr
from movement.io import load_poses

from ethosplat import __version__
from ethosplat.export.clock import read_clock
from ethosplat.export.social import BY_PARTNER
from ethosplat.export.source import FRAMES, Source, world_to
from ethosplat.store.schema import VARIABLES
from ethosplat.wording import distinct, listed


def write_poses(source: Source, path: Path, frame: str) -> None:
    """Write positions in millimeters in one of `FRAMES`, at the track's times.

    The individuals are all the animals that were filmed with it.
    """
    members, clock = list(source.group.values()), read_clock(source)
    if absent := [name for name in source.recording.members if name not in source.group]:
        source.warn(f"Its group lacks {listed(absent)}, as unfinished or excluded.")
    names = list(dict.fromkeys(name for member in members for name in _keypoint_names(member)))
    positions, confidences = zip(*(_points(own, names, frame) for own in members), strict=True)
    dataset = load_poses.from_numpy(
        np.stack(positions, axis=-1),
        np.stack(confidences, axis=-1),
        individual_names=list(map(_individual, members)),
        keypoint_names=[*distinct(["body_center"], names, "ethosplat_"), *names],
        fps=source.recording.fps,
        source_software="ethosplat",
    ).assign_coords(
        time=clock.time_s,
        step=("time", np.array(source.recording.steps)),
        clock_s=("time", clock.clock_s, {"description": clock.description}),
    )
    dataset["position"].attrs["units"] = "mm"
    dataset.attrs |= {
        "space_unit": "mm",
        "reference_frame": FRAMES[frame],
        "recording": listed(source.group),
        "ethosplat_version": __version__,
    }
    if source.recording.members:
        dataset = _with_group(dataset, members).assign_attrs(together=source.recording.together)
    dataset.to_netcdf(path, encoding={name: {"zlib": True} for name in dataset.data_vars})


def _individual(source: Source) -> str:
    """Return its animal, unless that is `unknown` or the like, as a partner's may be too."""
    notes = source.annotations
    return source.name if notes.anonymous and source.recording.members else notes.animal


def _keypoint_names(source: Source) -> list[str]:
    return source.open("keypoints").attributes["keypoint_names"] if source.has("keypoints") else []


def _points(source: Source, names: list[str], frame: str) -> tuple[np.ndarray, np.ndarray]:
    """Return (T, 3, 1 + K) positions and (T, 1 + K) confidences: the center's, then the named."""
    track = source.open("track")
    points = np.full((len(track.steps), 1 + len(names), 3), np.nan, np.float32)
    confidence = points[..., 0].copy()
    # A confidence of NaN would not pass movement's filter, so the center's says if it is valid.
    points[:, 0], confidence[:, 0] = track.read("center"), track.read("valid")
    if own := [1 + names.index(name) for name in _keypoint_names(source)]:
        store = source.open("keypoints")
        points[:, own], confidence[:, own] = map(store.read, ("keypoints", "keypoint_confidence"))
    matrices = world_to(frame, track)
    return (matrices[:, :3, :3] @ points.mT + matrices[:, :3, 3:]).astype(np.float32), confidence


def _with_group(dataset: xr.Dataset, members: list[Source]) -> xr.Dataset:
    """Add who is who, and the social variables from each individual to each ``partner``."""
    recordings = [member.name for member in members]
    sure = [member.open("track").read("identity_confidence") for member in members]
    variables = {"identity_confidence": (("time", "individuals"), np.column_stack(sure))}
    shape = dataset.sizes["time"], len(members), len(members)
    social = {name: np.full(shape, np.nan, np.float32) for name in BY_PARTNER}
    for own, member in enumerate(members):
        if member.has("social"):
            store = member.open("social")
            for name, values in social.items():
                for partner, column in zip(
                    store.attributes["partners"], store.read(name).T, strict=True
                ):
                    if partner in recordings:
                        values[:, own, recordings.index(partner)] = column
    pairs = {name: (("time", "individuals", "partner"), values) for name, values in social.items()}
    described = {
        name: (*parts, {"units": VARIABLES[name].units, "long_name": VARIABLES[name].meaning})
        for name, parts in (variables | pairs).items()
    }
    meaning = "Whether a click says which animal it is. If not, its name is arbitrary."
    return dataset.assign(described).assign_coords(
        partner=dataset["individuals"].values,
        recording=("individuals", recordings),
        named=("individuals", [member.named for member in members], {"description": meaning}),
    )
