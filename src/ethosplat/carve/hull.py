"""The colored visual hull.

A camera that can't see a voxel doesn't vote on it. A voxel is occupied if no view sees background
there, and at least two views, and at least half of the used views, see the animal. Masks are
first grown by one pixel, so that a slight error in one view does not cut off a paw or the tail.

A HIDDEN pixel shows another animal, behind which this one may lie. It counts as the animal in all
but color, and for that its value has ANIMAL's bit.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ethosplat.carve import batched, kernel
from ethosplat.carve.grid import SHAPE, SLOTS
from ethosplat.carve.views import Views
from ethosplat.rig.pinhole import ANIMAL


class Hull(NamedTuple):
    """B hulls. A surface voxel is an occupied one with an empty face neighbor.

    Surface voxels fill the first of N = `SLOTS` slots in raster order, and are evenly thinned if
    there are more. Unused slots hold zeros.

    Attributes
    ----------
    count
        (B,) int32: the number of surface voxels before thinning.
    voxels
        (B, N, 3) uint8 grid indices.
    around
        (B, N, 4) int8: how many voxels of the `BALL` around each are occupied, and the sum of
        their offsets, which points inward.
    colors
        (B, N, 3) uint8: the views' mean, in which occluded and grazing views count less. A
        voxel that another animal hides from every view that faces it has the body's mean color.
    spread
        (B, N) uint8: the standard deviation of the views' colors about that mean.
    edges
        (B, N, EDGES) uint8: the smallest distances to the views' silhouette edges, ascending, in
        voxels times `EDGE_STEPS`. Two small ones mark a corner of the hull, which is likely empty.
    chords
        (B, N, CHORDS) float32. A chord is the stretch of a line of sight that lies in the hull. The
        body touches each one that grazes the hull, so a short one pins it. These are the least
        half length of a voxel's chords, and the fewest surface voxels on one; how short its
        grazing chords are, and how near their ends it lies; and the summed (3,) moves to the
        middles of those, and of all its chords.
    view_axes
        (B, 3, 3) float32: the sum of the outer products of the used views' directions. It tells
        how many views carved the hull, and along which axes they could not.
    """

    count: Tensor  # type: ignore[assignment]
    voxels: Tensor
    around: Tensor
    colors: Tensor
    spread: Tensor
    edges: Tensor
    chords: Tensor
    view_axes: Tensor

    @classmethod
    def cat(cls, hulls: Sequence[Hull]) -> Hull:
        """Join batches."""
        return cls(*map(torch.cat, zip(*hulls, strict=True)))

    def to(self, device: torch.device) -> Hull:
        """Move to a device."""
        return Hull(*(field.to(device) for field in self))

    def trimmed(self) -> Hull:
        """Drop most of the slots that no step uses, keeping the number of shapes small."""
        used = min(SLOTS, (int(self.count.max()) // 256 + 1) * 256)
        return Hull._make([self.count, *(field[:, :used] for field in self[1:-1]), self.view_axes])

    @property
    def filled(self) -> Tensor:
        """(B, N), whether each slot holds a voxel."""
        return torch.arange(self.voxels.shape[1], device=self.count.device) < self.count[:, None]

    @property
    def centers(self) -> Tensor:
        """(B, N, 3) surface voxel centers in the body frame, in voxels."""
        return self.voxels - (torch.tensor(SHAPE, device=self.voxels.device) - 1) / 2

    def binned(self) -> Tensor:
        """Return (B, 144) counts of surface voxels in coarse cells, with left and right alike."""
        x, y, z = self.centers.unbind(-1)
        along, aside = (x / 10 + 4).clamp(0, 7).long(), (y.abs() / 7).clamp(0, 2).long()
        cells = (along * 3 + aside) * 6 + (z / 10 + 3).clamp(0, 5).long()
        return cells.new_zeros(len(cells), 144).scatter_add(1, cells, self.filled.long())


def carve(views: Views, voxel_mm: float) -> Hull:
    """Carve each step, with the compiled kernel on the CPU and the batched path on a GPU."""
    if views.masks.device.type != "cpu":
        return carve_batched(views, voxel_mm)
    inputs = (field.contiguous().numpy() for field in _inputs(views, voxel_mm))
    return Hull._make([*map(torch.from_numpy, kernel.carve(*inputs)), _view_axes(views)])


def carve_batched(views: Views, voxel_mm: float) -> Hull:
    """Carve as on a GPU, whichever device holds the views."""
    return Hull._make([*batched.carve(*_inputs(views, voxel_mm)), _view_axes(views)])


def _view_axes(views: Views) -> Tensor:
    directions = views.viewmats[..., 2, :3] * views.used[..., None]
    return (directions[..., None] * directions[..., None, :]).sum(1)


def _grown(masks: Tensor) -> Tensor:
    """Turn background pixels that touch the animal, at a corner too, into animal.

    Those that touch a hidden pixel become hidden.
    """
    animal = F.pad(masks * (masks & ANIMAL), (1,) * 4)
    animal = animal[..., :-2, :] | animal[..., 1:-1, :] | animal[..., 2:, :]
    animal = animal[..., :-2] | animal[..., 1:-1] | animal[..., 2:]
    return animal.mul_(masks.clamp(max=1) ^ 1).add_(masks)


def _inputs(views: Views, voxel_mm: float) -> tuple[Tensor, ...]:
    """Return the back ends' arguments.

    They are images, masks, (B, C, 3, 4) matrices from grid indices to homogeneous pixels with
    depth in voxels, (B, C) focal lengths in pixels, and the (B,) votes that a voxel needs.
    """
    viewmats = views.viewmats[..., :3, :].double()
    first = (1 - viewmats.new_tensor(SHAPE)) / 2
    shift = viewmats[..., :3] @ first + viewmats[..., 3] / voxel_mm
    matrices = views.intrinsics.double() @ torch.cat([viewmats[..., :3], shift[..., None]], -1)
    needed = ((views.used.sum(1) + 1) // 2).clamp(min=2)
    return views.images, _grown(views.masks), matrices.float(), views.intrinsics[..., 0, 0], needed
