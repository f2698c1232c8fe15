"""A body that is defined at rest, and asked about in any pose (SNARF; Chen et al., ICCV 2021)."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from ethosplat.skinning import roots
from ethosplat.skinning.fields import Occupancy, SkinningWeights, distances
from ethosplat.skinning.poses import Poses

_STARTS = 3  # nearest bones, from each of which a root is sought
_SAME_ROOT = 0.02  # half body lengths within which two roots are one
_NO_ROOT = -50.0  # the logit of a point that no resting point reaches: surely outside


class SkinNetwork(nn.Module):
    """Occupancy and skinning weights for bones with (J, 2, 3) ends, in units of half a body."""

    def __init__(self, segments: np.ndarray) -> None:
        super().__init__()
        ends = torch.tensor(segments, dtype=torch.float32)
        self.occupancy, self.weights = Occupancy(ends), SkinningWeights(ends)
        self.warps = nn.ModuleDict()

    def add_invertible(self) -> None:
        """Put an invertible network on each side of the skinning. Both begin as the identity."""
        from ethosplat.skinning.invertible import Invertible

        segments = self.weights.segments
        for side in ("posed", "resting"):
            self.warps[side] = Invertible(len(segments)).to(segments)

    def forward(self, points: Tensor, poses: Poses) -> Tensor:
        """Return the (B, N) logits that (B, N, 3) points, in the root's frame, are inside."""
        numbers = _numbers(points)
        targets = self._warp("posed", points.flatten(0, 1), numbers, poses)
        found, known = self._roots(targets.detach().view_as(points), poses)
        rows, starts = known.nonzero().unbind(-1)
        resting, numbers = found[rows, starts], numbers[rows]
        if torch.is_grad_enabled():
            resting = roots.with_implicit_gradient(
                partial(self.skin, poses), resting, targets[rows], numbers
            )
        own = self.inside(self._warp("resting", resting, numbers, poses), numbers, poses)
        logits = own.new_full(known.shape, _NO_ROOT).index_put((rows, starts), own)
        return logits.amax(-1).view(points.shape[:2])

    def inside(self, points: Tensor, numbers: Tensor, poses: Poses) -> Tensor:
        """Return the logits of (N, 3) canonical points, which are the same in every pose."""
        return self.occupancy(points)

    def skin(self, poses: Poses, points: Tensor, numbers: Tensor) -> Tensor:
        """Move (N, 3) resting points by the blend of their bones, each in its numbered pose."""
        blends = self.weights(points) @ poses.bones.transpose(0, 1).flatten(1)
        rows = torch.arange(len(points), device=points.device) * len(poses.bones) + numbers
        own = blends.view(-1, 3, 4).index_select(0, rows)
        return (own[..., :3] * points[:, None]).sum(-1) + own[..., 3]

    def repose(self, vertices: Tensor, poses: Poses) -> Tensor:
        """Carry (V, 3) canonical points into each pose, with no search: (B, V, 3)."""
        points, shape = vertices[None], (len(poses.bones), len(vertices), 3)
        if self.warps:
            numbers = _numbers(points.expand(shape))
            points = points.expand(shape).flatten(0, 1)
            points = self._warp("resting", points, numbers, poses, True).view(shape)
        blends = (self.weights(points) @ poses.bones.flatten(2)).unflatten(-1, (3, 4))
        points = (blends[..., :3] * points[..., None, :]).sum(-1) + blends[..., 3]
        if self.warps:
            points = self._warp("posed", points.flatten(0, 1), numbers, poses, True).view(shape)
        return points

    def _warp(
        self, side: str, points: Tensor, numbers: Tensor, poses: Poses, backward: bool = False
    ) -> Tensor:
        return self.warps[side](points, numbers, poses.features, backward) if self.warps else points

    @torch.no_grad()
    def _roots(self, targets: Tensor, poses: Poses) -> tuple[Tensor, Tensor]:
        """Search from the nearest bones. Return (B N, starts, 3), and which roots are distinct."""
        linear, shifts = poses.bones[..., :3], poses.bones[..., 3]
        apart = distances(targets, self.weights.segments @ linear.mT + shifts[:, :, None])
        bones = apart.topk(min(_STARTS, apart.shape[-1]), largest=False).indices
        count = bones.shape[-1]
        numbers = _numbers(targets).repeat_interleave(count)
        goals = targets.flatten(0, 1).repeat_interleave(count, 0)
        inverses = linear.inverse()[numbers, bones.flatten()]
        starts = (inverses * (goals - shifts[numbers, bones.flatten()])[:, None]).sum(-1)
        found, known = roots.solve(partial(self.skin, poses), goals, numbers, starts, inverses)
        found, known = found.view(-1, count, 3), known.view(-1, count)
        for later in range(1, count):
            same = (found[:, :later] - found[:, later, None]).norm(dim=-1) < _SAME_ROOT
            known[:, later] &= ~(same & known[:, :later]).any(-1)
        return found, known


def _numbers(points: Tensor) -> Tensor:
    """Return the pose of each of (B, N, 3) points, flattened."""
    return torch.arange(len(points), device=points.device).repeat_interleave(points.shape[1])
