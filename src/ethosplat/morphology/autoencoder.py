"""The point-cloud autoencoder. Its clouds are in body sizes, and its code is called the shape.

The encoder measures the cloud's distance from fixed probes, and passes those through an MLP. That
is a PointNet whose pooled layer is not learned.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from ethosplat.morphology.nearest import nearest_distances

SHAPE = 64  # values in a shape
DECODED = 512  # points in a decoded cloud
_PROBES = 512  # fixed points, whose distances from a cloud describe it
_WIDTH = 256  # hidden units
_PROBE_SPREAD = (0.9, 0.55, 0.7)  # body sizes: standard deviations forward, left and up
_HAUSDORFF = 0.05  # the weight of the largest distance in the loss, beside 1 for the mean


def mlp(*widths: int) -> nn.Sequential:
    """Return linear layers with smooth activations between them."""
    layers: list[nn.Module] = [nn.Linear(widths[0], widths[1])]
    for sides in pairwise(widths[1:]):
        layers += [nn.SiLU(), nn.Linear(*sides)]
    return nn.Sequential(*layers)


class Autoencoder(nn.Module):
    """From (B, N, 3) clouds to (B, `SHAPE`) shapes, and on to (B, `DECODED`, 3) clouds."""

    probes: Tensor
    usual_gaps: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("probes", torch.randn(_PROBES, 3) * torch.tensor(_PROBE_SPREAD))
        self.register_buffer("usual_gaps", torch.zeros(_PROBES))
        self.encoder = mlp(_PROBES, _WIDTH, SHAPE)
        self.decoder = mlp(SHAPE, _WIDTH, _WIDTH, 3 * DECODED)
        self.template = nn.Parameter(torch.zeros(DECODED, 3))

    @torch.no_grad()
    def start_from(self, clouds: Tensor) -> None:
        """Center the inputs on some clouds, and let the output begin as the most typical one."""
        measured = self._measure(clouds)
        self.usual_gaps.copy_(measured.mean(0))
        self.template.copy_(clouds[(measured - self.usual_gaps).norm(dim=1).argmin(), :DECODED])

    def encode(self, clouds: Tensor) -> Tensor:
        """Return the clouds' shapes."""
        return self.encoder(5 * (self._measure(clouds) - self.usual_gaps))

    def decode(self, shapes: Tensor) -> Tensor:
        """Return clouds, in which a point keeps about its place on the body."""
        return self.template + 0.2 * self.decoder(shapes).unflatten(1, (DECODED, 3))

    def loss(self, clouds: Tensor) -> Tensor:
        """Return the Chamfer distance of the reconstructions, plus a little of Hausdorff's."""
        decoded = self.decode(self.encode(clouds))
        both = nearest_distances(decoded, clouds), nearest_distances(clouds[:, :DECODED], decoded)
        return torch.stack([own.mean() + _HAUSDORFF * own.amax(1).mean() for own in both]).mean()

    def _measure(self, clouds: Tensor) -> Tensor:
        return nearest_distances(self.probes.expand(len(clouds), -1, -1), clouds)
