"""Masked steps as the rows of a store, and the cut-out crops that go with them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ethosplat.carve.agreement import ViewConsistency, coverage
from ethosplat.carve.scale import volume_and_radius
from ethosplat.masks.crops import aim_crops, cut_out, cut_views
from ethosplat.masks.masking import batched, describe_steps
from ethosplat.masks.segmenter import Detections, MaskedCrops, Segmenter
from ethosplat.masks.steadying import unsteadied
from ethosplat.masks.tail import NO_TRACE
from ethosplat.project.frames import read_steps
from ethosplat.project.plan import Recording
from ethosplat.store.arrays import Store
from ethosplat.track.other_bodies import NO_OTHERS, ArenaGrid
from ethosplat.track.shape import ShapeSummary, body_center, split_body, summarize, summarize_split
from ethosplat.track.two_views import SplitHull

# Store variables of one step, or of a block of steps along a leading axis.
Rows = dict[str, np.ndarray]
_TRACES_PER_S = 15  # of the tail. The track fills in the steps between.
_READ_STEPS = 64  # in a block that is read
_MASKED_STEPS = 16  # in a block that is masked, which waits in memory with its crops


def masked_blocks(segmenter: Segmenter, steps: range, floor: Mapping[str, Any]) -> Iterator[Rows]:
    """Yield blocks of ``masks.zarr`` with their cut-out ``crop``, given the rig's floor.json."""
    maker = RowMaker(segmenter, floor)

    def describe(masked: MaskedCrops, consistency: ViewConsistency) -> Rows:
        row, body = maker.row(masked, consistency, sized=bool(masked.detections))
        others = NO_OTHERS
        if masked.detections and len(body):
            others = maker.other_bodies(masked.step, masked.detections, body)
        return row | {"other_bodies": others, "crop": cut_out(masked.crops, masked.masks)}

    return in_blocks(describe_steps(segmenter, steps, describe))


class RowMaker:
    """Describes one animal's masked steps, given the rig's floor.json."""

    def __init__(self, segmenter: Segmenter, floor: Mapping[str, Any]) -> None:
        self.up, self.to_floor = np.array(floor["up"]), np.array(floor["world_to_floor"])
        self._segmenter, sizes = segmenter, segmenter.thumbnail_sizes
        self._arena = ArenaGrid(segmenter.cameras, sizes, segmenter.scale, self.to_floor)
        self._stride = max(round(segmenter.recording.working_fps / _TRACES_PER_S), 1)

    def traces(self, step: int) -> bool:
        """Tell whether the tail is traced at a step."""
        return self._segmenter.traces_tail and step % self._stride == 0

    def row(
        self, masked: MaskedCrops, consistency: ViewConsistency, sized: bool
    ) -> tuple[Rows, np.ndarray]:
        """Return a row but for ``crop`` and ``other_bodies``, and the body's (N, 3) points."""
        segmenter, aimed, used = self._segmenter, masked.crop_cameras, consistency.used
        floor, voting = (self.up, -self.to_floor[2, 3]), aimed.of(used)
        body, thin = split_body(consistency.occupied, aimed)
        summary = summarize_split(SplitHull(body, thin, voting), *floor)
        row = _views_row(masked, consistency) | {"shape_summary": summary}
        if segmenter.neighbors and used.any():
            hull = coverage(unsteadied(masked), used, aimed)[1]
            row["unsteadied_center"] = body_center(hull, voting, *floor)
        else:
            row["unsteadied_center"] = ShapeSummary.unpack(summary).center
        size = volume_and_radius(body, aimed.voxel_mm) if sized and len(body) else (np.nan, np.nan)
        row["body_size"] = np.array(size)
        if self.traces(masked.step) and len(body):
            row["tail_trace"] = segmenter.trace_tail(masked, used, body, self.to_floor)
        elif segmenter.traces_tail:
            row["tail_trace"] = NO_TRACE
        return row, body

    def other_bodies(self, step: int, detections: Detections, followed: np.ndarray) -> np.ndarray:
        """Return what whole frames show beside the (N, 3) points of all that is followed."""
        images = self._segmenter.foreground(step, detections, followed[0])
        views = zip(images, detections.missing, strict=True)
        return self._arena.others([None if lacks else image for image, lacks in views], followed)


def in_blocks(rows: Iterator[Rows]) -> Iterator[Rows]:
    """Join single steps into blocks."""
    return map(stacked, batched(rows, _MASKED_STEPS))


def row_of(
    masked: MaskedCrops, consistency: ViewConsistency, up: np.ndarray, floor_mm: float = -np.inf
) -> Rows:
    """Return a step's masks and what the views make of them, and its cut-out ``crop``."""
    voting = masked.crop_cameras.of(consistency.used)
    return _views_row(masked, consistency) | {
        "crop": cut_out(masked.crops, masked.masks),
        "shape_summary": summarize(consistency.occupied, voting, up, floor_mm),
    }


def _views_row(masked: MaskedCrops, consistency: ViewConsistency) -> Rows:
    return {
        "mask": masked.masks,
        "crop_center": masked.crop_cameras.center,
        "viewmat": masked.crop_cameras.viewmats,
        "intrinsics": masked.crop_cameras.intrinsics,
        "view_used": consistency.used,
        "agreement": consistency.agreement,
    }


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
    framed += ["tail", "tail_color"] * ("tail" in track.names)
    for crops, views, frames in zip(
        kept.blocks(["crop"], _READ_STEPS)
        if kept
        else _cut_again(recording, masks, steps, threads),
        masks.blocks(["mask", "view_used", "viewmat", "intrinsics"], _READ_STEPS, steps),
        track.blocks(framed, _READ_STEPS, steps),
        strict=True,
    ):
        views["view_used"] &= frames["valid"][:, None]
        yield crops | views | frames


def _cut_again(recording: Recording, masks: Store, steps: range, threads: int) -> Iterator[Rows]:
    """Decode the cut-out crops of masked steps once more."""
    cameras, extent = recording.cameras(), masks.attributes["extent_mm"]
    decoded = read_steps(recording, steps, threads)
    for block in masks.blocks(["mask", "crop_center"], _READ_STEPS, steps):
        size, crops = block["mask"].shape[-1], np.zeros((*block["mask"].shape, 3), np.uint8)
        for row, (center, frames) in enumerate(zip(block["crop_center"], decoded, strict=False)):
            if np.isfinite(center).all():
                crop_cameras = aim_crops(cameras, center.astype(float), extent, size)
                crops[row] = cut_views(frames, cameras, crop_cameras, size)[0]
        yield {"crop": cut_out(crops, block["mask"])}
