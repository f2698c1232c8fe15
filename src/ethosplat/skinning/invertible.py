"""Pose-conditioned invertible networks, after Kant et al. (CVPR 2023).

US patent 12,423,913 claims two of these around differentiable skinning. Nothing imports this
module unless `skinning.invertible` is set, or a skin was trained with it.
"""

import torch
from torch import Tensor, nn

from ethosplat.skinning.poses import POSE_FEATURES

_COUPLINGS = 6  # layers, one of each kind along each axis
_WIDTH = 32  # hidden units
_PER_BONE = 4  # values that encode a bone's pose
_GAIN = 0.03  # half body lengths for a unit of output, so that training starts gently
_FREQUENCY = 12  # radians of the first layer's waves over half a body length


class Coupling(nn.Module):
    """Moves some coordinates as a function of the others and of the pose.

    With ``planar``, two are turned and shifted as a function of the one along ``axis``. Otherwise
    that one is shifted as a function of the two.
    """

    def __init__(self, axis: int, planar: bool) -> None:
        super().__init__()
        self.order, self.planar = [(axis + k) % 3 for k in range(3)], planar
        self.waves, self.space = nn.Linear(1 if planar else 2, _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        # Nothing that the pose's code passes through has a bias, so the rest pose moves nothing.
        self.mixed, self.alone = (nn.Linear(_WIDTH, _WIDTH, bias=False) for _ in range(2))
        self.last = nn.Linear(_WIDTH, 3 if planar else 1, bias=False)
        nn.init.zeros_(self.last.weight)
        nn.init.normal_(self.space.weight, std=(2 / _WIDTH) ** 0.5)
        nn.init.uniform_(self.waves.bias, -torch.pi, torch.pi)

    def forward(self, points: Tensor, codes: Tensor, backward: bool) -> Tensor:
        """Move (N, 3) points, each with its pose's (N, width) code, or move them back."""
        parts = points.unbind(-1)
        a, b, c = (parts[k] for k in self.order)
        still = a[:, None] if self.planar else torch.stack([b, c], -1)
        space = self.space(self.waves(_FREQUENCY * still).sin()).sin()
        moves = _GAIN * self.last((self.mixed(codes * space) + self.alone(codes)).tanh())
        if not self.planar:
            a = a - moves[:, 0] if backward else a + moves[:, 0]
        else:
            angle, along_b, along_c = moves.unbind(-1)
            cos, sin = angle.cos(), angle.sin()
            if backward:
                b, c = b - along_b, c - along_c
                b, c = cos * b + sin * c, cos * c - sin * b
            else:
                b, c = cos * b - sin * c + along_b, cos * c + sin * b + along_c
        return torch.stack([(a, b, c)[self.order.index(k)] for k in range(3)], -1)


class Invertible(nn.Module):
    """A warp of space that depends on the pose, keeps volume, and has an inverse in closed form."""

    def __init__(self, bones: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Linear(POSE_FEATURES, _WIDTH, bias=False),
            nn.Tanh(),
            nn.Linear(_WIDTH, _PER_BONE, bias=False),
            nn.Flatten(),
            nn.Linear(bones * _PER_BONE, _WIDTH, bias=False),
        )
        self.couplings = nn.ModuleList(Coupling(k % 3, k % 2 == 0) for k in range(_COUPLINGS))

    def forward(
        self, points: Tensor, poses: Tensor, features: Tensor, backward: bool = False
    ) -> Tensor:
        """Warp (N, 3) points, each by the row of `Poses.features` that ``poses`` names."""
        codes = self.encoder(4 * features).index_select(0, poses)
        for coupling in self.couplings[::-1] if backward else self.couplings:
            points = coupling(points, codes, backward)
        return points
