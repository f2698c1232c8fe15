"""A small network that stands in for ResNet-18, on coarse renders of the same 32 views."""

import torch
from torch import Tensor, nn

from ethosplat.compute import low_precision
from ethosplat.embedding.rendered.views import render_views
from ethosplat.render.gaussians import Gaussians

_SIZE = 16  # pixels on a coarse view's side
_RENDERS = 16  # around a ring, which are blurred into its eight views
_WIDTH = 256  # hidden units
_OUTPUTS = 512  # ResNet-18's features

# A coarse view has one Gaussian in so many, enlarged to fill the gaps. The stride is odd, since the
# slots tend to alternate between the body's underside and its back.
STRIDE = 5


@torch.no_grad()
def render_coarse(few: Gaussians, extent_mm: float) -> Tensor:
    """Draw every `STRIDE`-th Gaussian of some splats (B, N, ...) as (B, 32, pixels) values."""
    enlarged = few._replace(scales=few.scales * STRIDE**0.5)
    return render_views(enlarged, extent_mm, _SIZE, _RENDERS).flatten(2)


class DistilledEncoder(nn.Module):
    """Maps coarse views (..., pixels) to ResNet-18's (..., 512) features of the exact views."""

    center: Tensor
    usual: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Linear(3 * _SIZE**2, _WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH))
            for _ in range(2)
        )
        self.exit = nn.Linear(_WIDTH, _OUTPUTS)
        self.register_buffer("center", torch.zeros(3 * _SIZE**2))
        self.register_buffer("usual", torch.zeros(_OUTPUTS))
        self.register_buffer("spread", torch.ones(()))

    def forward(self, coarse_views: Tensor) -> Tensor:
        """Predict each view's features."""
        with low_precision(coarse_views.device):
            hidden = self.stem((coarse_views - self.center) * 8)
            for block in self.blocks:
                hidden = hidden + block(hidden)
            return torch.addcmul(self.usual, self.exit(hidden).float(), self.spread)
