"""What is learned of the animal at rest: where its body is, and which bones move each part."""

import torch
from torch import Tensor, nn

_OCTAVES = 4  # of the positional encoding
_BLEND = 0.06  # half body lengths over which one bone's weight gives way to another's
_FAINTEST = 16  # nats below the strongest bone's weight


def distances(points: Tensor, segments: Tensor) -> Tensor:
    """Return (..., N, J) from (..., N, 3) points to (..., J, 2, 3) segments."""
    starts, spans = segments[..., 0, :], segments[..., 1, :] - segments[..., 0, :]
    lengths = spans.square().sum(-1)[..., None, :].clamp(min=1e-12)
    along = points @ spans.mT - (starts * spans).sum(-1)[..., None, :]
    nearest = torch.minimum(along.clamp(min=0), lengths)
    squares = points.square().sum(-1, keepdim=True) + starts.square().sum(-1)[..., None, :]
    squares = squares - 2 * points @ starts.mT - nearest * (2 * along - nearest) / lengths
    return squares.clamp(min=1e-6).sqrt()


class Occupancy(nn.Module):
    """The logit that each of (N, 3) points is inside the body."""

    def __init__(self, segments: Tensor, width: int = 64) -> None:
        super().__init__()
        self.waves: Tensor
        self.segments: Tensor
        self.register_buffer("segments", segments, persistent=False)
        waves = torch.kron(2.0 ** torch.arange(1, _OCTAVES + 1), torch.eye(3)) * 1.5
        self.register_buffer("waves", waves, persistent=False)
        self.first = nn.Linear(4 + 6 * _OCTAVES + len(segments), width)
        hidden = (part for _ in range(3) for part in (nn.SiLU(), nn.Linear(width, width)))
        self.rest = nn.Sequential(*hidden, nn.SiLU(), nn.Linear(width, 1))

    def encode(self, points: Tensor) -> Tensor:
        """Return the first layer's (N, width) output."""
        phases = points @ self.waves
        # Nearness to the bones describes thin limbs better than waves can.
        near = 3 / (1 + distances(points, self.segments) / 0.1)
        nearest = 3 * near.amax(-1, keepdim=True) - 4
        return self.first(torch.cat([4 * points, phases.sin(), phases.cos(), near, nearest], -1))

    def forward(self, points: Tensor) -> Tensor:
        """Return (N,)."""
        return 10 * self.rest(self.encode(points))[:, 0]


class SkinningWeights(nn.Module):
    """How far each of (N, 3) points follows each bone. It starts out by distance alone."""

    def __init__(self, segments: Tensor, width: int = 32) -> None:
        super().__init__()
        self.segments: Tensor
        self.register_buffer("segments", segments)
        last = nn.Linear(width, len(segments))
        nn.init.zeros_(last.weight), nn.init.zeros_(last.bias)
        self.layers = nn.Sequential(
            nn.Linear(3, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), last
        )

    def forward(self, points: Tensor) -> Tensor:
        """Return (N, J), summing to one."""
        logits = self.layers(4 * points) - distances(points, self.segments) / _BLEND
        # Any fainter, and gradients would be denormal numbers, on which a CPU crawls.
        return (logits - logits.detach().amax(-1, keepdim=True)).clamp(min=-_FAINTEST).softmax(-1)
