"""Masked steps as the rows of a store, and the cut-out crops that go with them."""

from collections.abc import Iterator, Sequence

import numpy as np

from ethosplat.carve.agreement import Verdict
from ethosplat.carve.scale import body_size
from ethosplat.masks.crops import cut_out, cut_views, stage_at
from ethosplat.masks.following import Shot
from ethosplat.masks.lookout import Lookout
from ethosplat.project.frames import read_steps
from ethosplat.project.plan import Recording
from ethosplat.store.arrays import Store
from ethosplat.track.other_bodies import NO_OTHERS, Arena
from ethosplat.track.summary import split_body, summarize

# Store variables of one step, or of a block of steps along a leading axis.
Rows = dict[str, np.ndarray]
_BLOCK = 64


def row_of(shot: Shot, verdict: Verdict, up: np.ndarray) -> Rows:
    """Return one step of ``masks.zarr`` but for its `company_of`, and its cut-out ``crop``."""
    return {
        "mask": shot.masks,
        "crop": cut_out(shot.crops, shot.masks),
        "crop_center": shot.stage.center,
        "viewmat": shot.stage.viewmats,
        "intrinsics": shot.stage.intrinsics,
        "view_used": verdict.used,
        "agreement": verdict.agreement,
        "shape_summary": summarize(verdict.occupied, shot.stage, up),
    }


def company_of(shot: Shot, verdict: Verdict, lookout: Lookout, arena: Arena) -> Rows:
    """Return what tells of a second animal, which is NaN between looks at the whole arena."""
    size, others = (np.nan, np.nan), NO_OTHERS
    if shot.glance and len(body := split_body(verdict.occupied, shot.stage)[0]):
        size = body_size(body, shot.stage.voxel_mm)
        others = arena.others(lookout.foreground(shot.step, shot.glance, body[0]), body)
    return {"body_size": np.array(size), "other_bodies": others}


def stacked(rows: Sequence[Rows]) -> Rows:
    """Join single steps into a block."""
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def read_rows(
    recording: Recording,
    masks: Store,
    track: Store,
    steps: range,
    threads: int,
    kept: Store | None = None,
) -> Iterator[Rows]:
    """Yield blocks of tracked steps, with ``kept`` crops or new ones. Invalid ones have no vote."""
    framed = ["valid", "body_to_world", "center", "floor_position", "time_s"]
    for crops, views, frames in zip(
        kept.blocks(["crop"], _BLOCK) if kept else _cut_again(recording, masks, steps, threads),
        masks.blocks(["mask", "view_used", "viewmat", "intrinsics"], _BLOCK, steps),
        track.blocks(framed, _BLOCK, steps),
        strict=True,
    ):
        views["view_used"] &= frames["valid"][:, None]
        yield crops | views | frames


def _cut_again(recording: Recording, masks: Store, steps: range, threads: int) -> Iterator[Rows]:
    """Decode the cut-out crops of masked steps once more."""
    cameras, extent = recording.cameras(), masks.attributes["extent_mm"]
    decoded = read_steps(recording, steps, threads)
    for block in masks.blocks(["mask", "crop_center"], _BLOCK, steps):
        size, crops = block["mask"].shape[-1], np.zeros((*block["mask"].shape, 3), np.uint8)
        for row, (center, frames) in enumerate(zip(block["crop_center"], decoded, strict=False)):
            if np.isfinite(center).all():
                stage = stage_at(cameras, center.astype(float), extent, size)
                crops[row] = cut_views(frames, cameras, stage, size)[0]
        yield {"crop": cut_out(crops, block["mask"])}
