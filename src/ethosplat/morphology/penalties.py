"""What keeps two groups of latents apart (Aumentado-Armstrong et al., ICCV 2019)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Divergence(NamedTuple):
    """Four batch means that sum to the sampled KL divergence of the posteriors from the prior.

    Attributes
    ----------
    information
        Between an example and its code.
    between, within
        The total correlation between the groups, and among the dimensions of each.
    marginal
        Each dimension's own divergence from the prior, summed.
    """

    information: Tensor
    between: Tensor
    within: Tensor
    marginal: Tensor


def split_divergence(
    codes: Tensor, means: Tensor, log_variances: Tensor, split: int, examples: int
) -> Divergence:
    """Take apart the divergence of (B, D) posteriors, from which ``codes`` were drawn.

    The first group has ``split`` dimensions. The batch stands for a set of ``examples``.
    """
    count = len(codes)
    # (D, codes, posteriors), without the constant that cancels in every term.
    scaled = (codes.T[:, :, None] - means.T[:, None]) * (-log_variances.T[:, None] / 2).exp()
    densities = (-0.5 * (scaled * scaled + log_variances.T[:, None])).contiguous()
    weights = codes.new_full((count, count), math.log((examples - 1) / (examples * (count - 1))))
    weights.fill_diagonal_(-math.log(examples))

    def aggregate(terms: Tensor) -> Tensor:
        terms = terms + weights
        peak = terms.detach().amax(-1, keepdim=True)
        # Far posteriors would give denormal numbers, which are very slow on a CPU.
        return ((terms - peak).clamp(min=-30).exp().sum(-1).log() + peak[..., 0]).sum() / count

    first, second = (part.sum(0) for part in densities.split([split, len(densities) - split]))
    whole = first + second
    joint = aggregate(whole)
    grouped = aggregate(first) + aggregate(second)
    apart = aggregate(densities)
    prior = -0.5 * codes.square().sum(1).mean()
    return Divergence(
        whole.diagonal().mean() - joint, joint - grouped, grouped - apart, apart - prior
    )


def covariance_penalty(means: Tensor, split: int) -> Tensor:
    """Sum the absolute covariances between the two groups' entries."""
    return torch.cov(means.T)[:split, split:].abs().sum()


def jacobian_penalty(round_trip: Callable[[Tensor], Tensor], means: Tensor, split: int) -> Tensor:
    """Return how much a change in one group moves the other, when decoded and encoded again.

    It is the larger squared norm of the Jacobian's two off-diagonal blocks, averaged over rows.
    """
    count, size = means.shape
    # One copy of a row for each output gives whole Jacobians in a single backward pass.
    copies = means.detach().repeat(size, 1).requires_grad_()
    outputs = round_trip(copies).view(size, count, size).diagonal(dim1=0, dim2=2)
    (jacobian,) = torch.autograd.grad(outputs.sum(), copies, create_graph=True)
    squares = jacobian.view(size, count, size).square()
    blocks = squares[:split, :, split:], squares[split:, :, :split]
    return torch.maximum(*(block.sum((0, 2)) for block in blocks)).mean()
