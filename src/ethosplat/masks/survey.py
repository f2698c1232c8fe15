"""A first pass over a sample of a rig's steps: where the floor is, and what to train on."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from ethosplat.carve.scale import Scale, body_size
from ethosplat.errors import RecordingError
from ethosplat.masks.masking import Masker
from ethosplat.masks.rows import Rows, row_of, stacked
from ethosplat.progress import Progress
from ethosplat.project.config import Config
from ethosplat.project.frames import sound_steps
from ethosplat.project.plan import Recording
from ethosplat.sampling import in_bursts
from ethosplat.store import paths, schema
from ethosplat.track.floor import find_up, floor_frame
from ethosplat.track.ground import up_from_ground
from ethosplat.track.second_animal import is_pair
from ethosplat.track.summary import split_body
from ethosplat.track.track import body_frames, reasons

_KEPT = ("crop", "mask", "view_used", "viewmat", "intrinsics")


class Survey(NamedTuple):
    """The contents of ``floor.json`` and ``sample.zarr``."""

    floor: dict[str, Any]
    sample: Rows
    scale: Scale


def survey(
    recordings: Sequence[Recording], config: Config, device: torch.device, threads: int
) -> Survey:
    """Mask and carve a sample of the training steps of one rig's recordings."""
    rig, count = recordings[0].rig, config.splat.sample_steps
    progress = Progress(f"Surveying rig {rig}", count)
    rows, bodies, ground = [], [], None
    for recording in recordings:
        block = recording.training_steps(config.model.train_share)
        steps = in_bursts(sound_steps(recording, block), -(-count // len(recordings)))
        masker = Masker(recording, config, device, threads)
        for shot, verdict in masker.scattered(steps):
            bodies.append(split_body(verdict.occupied, shot.stage)[0])
            if ground is None and len(bodies[-1]):
                ground = partial(up_from_ground, shot.crops, shot.masks, shot.stage, bodies[-1])
            rows.append(row_of(shot, verdict, np.zeros(3)))
            progress.advance()

    valid = np.flatnonzero(reasons(stacked(rows), masker.scale) == schema.VALID if rows else [])
    if ground is None or not len(valid):
        raise RecordingError(
            [recording.name for recording in recordings],
            f"{paths.segmenter(config.model.name, rig)} finds the animal in no step of rig "
            f"`{rig}`. Check that the calibration belongs to these videos, and that they show only "
            "one animal. If it or the arena is new, set a new `model.name` to teach again.",
        )
    # Where pairs are all there is, they still show the floor, and the tracks then name the fault.
    sizes = np.array([body_size(bodies[k], shot.stage.voxel_mm) for k in valid])
    if not (pairs := is_pair(sizes, masker.scale)).all():
        valid = valid[~pairs]
    bodies = [bodies[k] for k in valid]
    if (given := config.rigs[rig].up) is None:
        up, method = find_up(bodies, recordings[0].cameras(), masker.scale.extent_mm, ground)
    else:
        up, method = np.array(given) / np.linalg.norm(given), "the config"
    to_floor = floor_frame(up, bodies)

    sample = stacked([{name: rows[k][name] for name in _KEPT} for k in valid])
    centers = np.array([body.mean(0) for body in bodies])
    # Scattered steps have no motion to tell head from tail, so their frames follow the long axis.
    flat = [(body - body.mean(0)) @ to_floor[:2, :3].T @ [1, 1j] for body in bodies]
    axes = np.angle([(points**2).sum() for points in flat]) / 2
    sample["body_to_world"] = body_frames(centers, axes, to_floor)
    sample["floor_position"] = centers @ to_floor[:3, :3].T + to_floor[:3, 3]
    floor = {"up": up.tolist(), "world_to_floor": to_floor.tolist(), "method": method}
    return Survey(floor, sample, masker.scale)
