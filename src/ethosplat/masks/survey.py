"""A first pass over a sample of a rig's steps: where the floor is, and what to train on."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ethosplat.carve.scale import Scale, volume_and_radius
from ethosplat.errors import RecordingError
from ethosplat.masks.looks import show_excluded
from ethosplat.masks.methods import open_segmenter
from ethosplat.masks.rows import Rows, row_of, stacked
from ethosplat.masks.sample import mask_sample
from ethosplat.progress import Progress
from ethosplat.project.config import Config
from ethosplat.project.frames import sound_steps
from ethosplat.project.plan import Recording
from ethosplat.rig.pinhole import ANIMAL, HIDDEN, UNSEEN
from ethosplat.sampling import in_bursts
from ethosplat.store import schema
from ethosplat.track.floor import find_floor, find_up, floor_frame
from ethosplat.track.floor_texture import agreed_up, up_from_texture
from ethosplat.track.second_animal import is_pair
from ethosplat.track.shape import split_body
from ethosplat.track.trajectory import body_frames, invalid_reasons
from ethosplat.track.two_views import SplitHull

_TEXTURE_STEPS = 5  # spread over the sample, in which the floor's texture may be looked at
_SHOWN = 0.85  # of an animal in a group, which the views must show unless they seldom do
# The sample's variables that go by camera, and what they hold for one that a recording lacks.
_ABSENT = {"crop": 0, "mask": UNSEEN, "view_used": False, "viewmat": np.nan, "intrinsics": np.nan}


class Survey(NamedTuple):
    """The contents of ``floor.json`` and ``sample.zarr``."""

    floor: dict[str, Any]
    sample: Rows
    scale: Scale


def survey(
    recordings: Sequence[Recording], config: Config, device: torch.device, threads: int
) -> Survey:
    """Mask and carve a sample of the training steps of one rig's recordings.

    The sample has a view for each camera that any of them has, in order of their names. A group
    is given by one of its members, and its steps give a row for each animal.
    """
    rig, count = recordings[0].rig, config.splat.sample_steps
    cameras = {n: c for r in recordings for n, c in zip(r.input_cameras, r.cameras(), strict=True)}
    progress, names = Progress(f"Surveying rig {rig}", count), sorted(cameras)
    rows, hulls, textures = [], [], list[partial]()
    for recording in recordings:
        block = recording.training_steps(config.model.train_share)
        each = len(recordings) * len(recording.filmed)
        steps = in_bursts(sound_steps(recording, block), -(-count // each))
        total = len(steps) * each
        segmenter = open_segmenter(recording, config, device, threads)
        for masked, consistency in mask_sample(segmenter, steps):
            _, crop_cameras, crops, masks, *_ = masked
            body, thin = split_body(consistency.occupied, crop_cameras)
            hulls.append(SplitHull(body, thin, crop_cameras.of(consistency.used)))
            if len(body) and len(textures) * total < _TEXTURE_STEPS * len(hulls):
                textures.append(partial(up_from_texture, crops, masks, crop_cameras, body))
            row = row_of(masked, consistency, np.zeros(3))
            row["filming"] = recording.cameras_filming([masked.step])[0]
            rows.append(_widened(row, np.isin(names, recording.input_cameras)))
            progress.advance()

    scale = segmenter.scale
    valid = np.flatnonzero(invalid_reasons(stacked(rows), scale) == schema.VALID if rows else [])
    if not textures or not len(valid):
        pictures = [
            show_excluded(open_segmenter(r, config, device, threads), r.steps) for r in recordings
        ]
        raise RecordingError(
            [name for recording in recordings for name in recording.filmed],
            f"{segmenter.file} finds the animal in no step of rig `{rig}`. Check that the "
            "calibration belongs to these videos, and that they show one animal, or one for each "
            "row with the same `together`. If it or the arena is new, set a new `model.name` to "
            f"teach again. {' '.join(pictures)}",
        )
    # Where pairs are all there is, they still show the floor, and the tracks then name the fault.
    sizes = np.array([volume_and_radius(hulls[k].body, crop_cameras.voxel_mm) for k in valid])
    two_views = np.array([row["view_used"].sum() == 2 for row in rows])
    if not (pairs := is_pair(sizes, scale) & ~two_views[valid]).all():
        valid = valid[~pairs]
    # Where another animal hides it, a body may be bloated, or lie on that one and not on the floor.
    shown = np.array([_shown(rows[k]["mask"]) for k in valid])
    valid = valid[shown >= min(_SHOWN, np.median(shown))]
    bodies = [hulls[k].body for k in valid]
    if (given := config.rigs[rig].up) is None:
        texture = partial(agreed_up, textures)
        up, method = find_up(bodies, [cameras[name] for name in names], scale.extent_mm, texture)
    else:
        up, method = np.array(given) / np.linalg.norm(given), "the config"
    to_floor = floor_frame(up, find_floor(up, [hulls[k] for k in valid]))

    sample = stacked([{name: rows[k][name] for name in _ABSENT} for k in valid])
    centers = np.array([body.mean(0) for body in bodies])
    # Scattered steps have no motion to tell head from tail, so their frames follow the long axis.
    flat = [(body - body.mean(0)) @ to_floor[:2, :3].T @ [1, 1j] for body in bodies]
    axes = np.angle([(points**2).sum() for points in flat]) / 2
    sample["body_to_world"] = body_frames(centers, axes, to_floor)
    sample["floor_position"] = centers @ to_floor[:3, :3].T + to_floor[:3, 3]
    floor = {"up": up.tolist(), "world_to_floor": to_floor.tolist(), "method": method}
    return Survey(floor, sample, scale)


def _shown(masks: np.ndarray) -> float:
    """Return the share of an animal that no other may hide, over all its masks (C, S, S)."""
    animal = np.count_nonzero(masks == ANIMAL)
    return animal / (animal + np.count_nonzero(masks == HIDDEN))


def _widened(row: Rows, present: np.ndarray) -> Rows:
    """Give a row a view that abstains for each camera that is not ``present``."""
    for name, absent in (_ABSENT | {"agreement": 0}).items():
        views = np.full((len(present), *row[name].shape[1:]), absent, row[name].dtype)
        views[present], row[name] = row[name], views
    return row
