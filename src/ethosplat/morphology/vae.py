"""The VAE that splits a shape into a pose code and a build code.

The build code alone must predict the spectrum's traits, and penalties keep the codes apart.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ethosplat.morphology import penalties
from ethosplat.morphology.autoencoder import SHAPE, mlp

POSE = 8  # dimensions of the pose code
BUILD = 4  # dimensions of the build code
_WIDTH = 128  # hidden units
_JACOBIAN_ROWS = 16  # of a batch, since each costs a pass for every dimension


class LossWeights(NamedTuple):
    """Of the loss's terms. The divergence's other three terms each weigh 1."""

    shape: float = 600
    spectrum: float = 200
    between: float = 20
    covariance: float = 10
    jacobian: float = 10


class Vae(nn.Module):
    """Codes are (B, `POSE` + `BUILD`), with the pose first."""

    center: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("center", torch.zeros(SHAPE))
        self.register_buffer("scale", torch.ones(SHAPE))
        self.encoder = mlp(SHAPE, _WIDTH, _WIDTH, 2 * (POSE + BUILD))
        self.decoder = mlp(POSE + BUILD, _WIDTH, _WIDTH, SHAPE)
        self.head = mlp(BUILD, _WIDTH // 2, BUILD)

    @torch.no_grad()
    def start_from(self, shapes: Tensor) -> None:
        """Standardize by these shapes, and begin with narrow posteriors."""
        self.center.copy_(shapes.mean(0))
        self.scale.copy_(shapes.std(0).clamp(min=1e-6))
        self.encoder[-1].get_parameter("bias")[POSE + BUILD :] = -4

    def posterior(self, shapes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the codes' means and log variances."""
        means, log_variances = self.encoder((shapes - self.center) / self.scale).chunk(2, dim=1)
        return means, log_variances.clamp(-12, 4)

    def decode(self, codes: Tensor) -> Tensor:
        """Return shapes."""
        return self.decoder(codes) * self.scale + self.center

    def loss(
        self, shapes: Tensor, traits: Tensor, examples: int, weights: LossWeights, ramp: float
    ) -> Tensor:
        """Score a batch out of ``examples``, with the share ``ramp`` of the penalties."""
        means, log_variances = self.posterior(shapes)
        noise = torch.randn(means.shape).to(means.device)  # So no device changes the draws.
        codes = means + noise * (log_variances / 2).exp()
        # The build code gets no credit for the shape, or its spare dimensions would fill with pose.
        given = torch.cat([codes[:, :POSE], means[:, POSE:].detach()], 1)
        fit = weights.shape * ((self.decode(given) - shapes) / self.scale).square().mean()
        fit = fit + weights.spectrum * (self.head(codes[:, POSE:]) - traits).abs().mean()
        terms = penalties.split_divergence(codes, means, log_variances, POSE, examples)
        apart = terms.information + terms.within + terms.marginal + weights.between * terms.between
        apart = apart + weights.covariance * penalties.covariance_penalty(means, POSE)
        if weights.jacobian:
            apart = apart + weights.jacobian * penalties.jacobian_penalty(
                lambda rows: self.posterior(self.decode(rows))[0], means[:_JACOBIAN_ROWS], POSE
            )
        return fit + ramp * apart
