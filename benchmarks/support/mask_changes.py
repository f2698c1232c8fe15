"""What the real mouse's masks owe to the empty arena and to neighboring steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
import pandas as pd
import torch

from ethosplat.carve.agreement import CropCameras
from ethosplat.carve.views import Views
from ethosplat.masks import arena, training
from ethosplat.masks.crops import aim_crops
from ethosplat.masks.imported import cut_masks
from ethosplat.masks.masking import mask_steps
from ethosplat.masks.methods import open_segmenter, train_segmenter
from ethosplat.masks.refiner import NO_HINT, with_arena
from ethosplat.masks.rows import row_of
from ethosplat.masks.segmenter import Segmenter
from ethosplat.render.renderer import render
from ethosplat.rig.camera import Camera
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.splat.body import measure_body
from ethosplat.splat.metrics import iou
from ethosplat.splat.network import SplatNetwork, reconstruct
from ethosplat.video.reader import Frame

from .heldout import HeldOut
from .relative import HERE
from .targets import Targets, opened

JUMP = 0.05  # of the volume, from one step to the next
_FIRST_STEP, _CPU = 2200, torch.device("cpu")


@contextmanager
def _blind() -> Iterator[None]:
    """Give the segmenter each crop as its own arena, as an animal that never stirs would."""
    blind = {"with_arena": lambda crop, _: with_arena(crop, crop)}
    table = np.full_like(arena.difference_table(), NO_HINT)
    with patch.multiple(arena, difference_table=lambda: table), patch.multiple(training, **blind):
        yield


def _overlap(found: np.ndarray, target: np.ndarray, camera: Camera, aimed: CropCameras) -> float:
    frame = Frame(av.VideoFrame.from_ndarray(target * np.uint8(255), format="gray"))
    (wanted,) = cut_masks([frame], [camera], aimed, len(found))
    return iou(opened(found & (wanted != UNSEEN), 1.1), opened(wanted == ANIMAL, 1.1))


def _scores(
    view: HeldOut, segmenter: Segmenter, network: SplatNetwork, wanted: Targets
) -> dict[str, float]:
    """Mask the test steps again, and make their splats in the project's body frames."""
    poses, places = view.track.read("body_to_world"), view.track.read("floor_position")
    scale, size, rows, volumes = segmenter.scale, segmenter.size, [], []
    for masked, consistency in mask_steps(segmenter, range(_FIRST_STEP, len(poses))):
        step, aimed = masked.step, masked.crop_cameras
        row = row_of(masked, consistency, np.eye(3)[2]) | {"body_to_world": poses[step]}
        views = Views.from_rows({name: value[None] for name, value in row.items()})
        splat = reconstruct(network, views, torch.tensor(places[step, 2:]), scale.voxel_mm)
        means, opacities = splat.means[0].numpy(), splat.opacities[0].numpy()
        volumes.append(measure_body(means, opacities, scale.voxel_mm).volume_mm3)
        for k, camera in enumerate(segmenter.cameras):
            if (target := wanted[camera.name].get(step)) is not None:
                own = masked.masks[k] == ANIMAL
                rows.append({"mask_iou": _overlap(own, target, camera, aimed.of([k]))})
        if (target := wanted[view.camera.name].get(step)) is not None:
            last = aim_crops([view.camera], aimed.center, scale.extent_mm, size)
            matrices = last.viewmats @ poses[step], last.intrinsics
            alpha = render(splat, *(torch.tensor(m[None]).float() for m in matrices), size, size)[1]
            rows.append({"iou": _overlap(alpha[0, 0].numpy() > 0.5, target, view.camera, last)})
    jumps = np.abs(np.diff(np.log(volumes)))
    about = {"jump_share": (jumps > JUMP).mean(), "mean_change": np.nanmean(jumps)}
    return pd.DataFrame(rows).mean().to_dict() | about


def mask_changes(view: HeldOut, network: SplatNetwork, wanted: Targets) -> pd.DataFrame:
    """Score the project in the current folder, with one thing changed at a time."""
    recording, config = view.recording, view.config
    segmenter = open_segmenter(recording, config, _CPU)
    table = {"ours": _scores(view, segmenter, network, wanted)}
    with patch.object(segmenter, "neighbors", 0):
        table["not_steadied"] = _scores(view, segmenter, network, wanted)
    with _blind():
        table["in_the_arena"] = _scores(view, segmenter, network, wanted)
        config = config.model_copy(update={"model": config.model.model_copy(update={"name": "b"})})
        if not (file := Path(HERE.segmenter("b", recording.rig))).exists():
            train_segmenter(file, [recording], config, _CPU, 1, {})
        table["no_arena"] = _scores(view, open_segmenter(recording, config, _CPU), network, wanted)
    return pd.DataFrame(table).T
