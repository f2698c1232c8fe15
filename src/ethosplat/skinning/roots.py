"""Undoing skinning: the resting points that land on a posed one, and their gradients."""

from collections.abc import Callable

import torch
from torch import Tensor

# Maps (N, 3) resting points, each in the pose with the given number, to (N, 3) posed points.
Skinning = Callable[[Tensor, Tensor], Tensor]

_ITERATIONS = 10  # of Broyden's method
_TOLERANCE = 1e-3  # half body lengths of miss, within which a root is found
_DIVERGED = 1.0  # half body lengths of miss, beyond which a search is given up


@torch.no_grad()
def solve(
    skinning: Skinning, targets: Tensor, poses: Tensor, starts: Tensor, inverses: Tensor
) -> tuple[Tensor, Tensor]:
    """Run Broyden's method from (N, 3) ``starts`` and (N, 3, 3) guesses at the inverse Jacobians.

    Returns
    -------
    roots, found
        (N, 3), and (N,) whether each is within the tolerance of its target.
    """
    roots, found = starts.clone(), torch.zeros_like(poses, dtype=torch.bool)
    rows, points = torch.arange(len(starts), device=starts.device), starts
    misses = skinning(points, poses) - targets
    for turn in range(_ITERATIONS + 1):
        sizes = misses.norm(dim=-1)
        roots[rows], found[rows] = points, sizes < _TOLERANCE
        going = ((sizes >= _TOLERANCE) & (sizes < _DIVERGED)).nonzero()[:, 0]
        if turn == _ITERATIONS or not len(going):
            break
        rows, inverses, before = rows[going], inverses[going], misses[going]
        steps = -_times(inverses, before)
        points = points[going] + steps
        misses = skinning(points, poses[rows]) - targets[rows]
        predicted = _times(inverses, misses - before)
        gains = _times(inverses.mT, steps) / (steps * predicted).sum(-1, keepdim=True)
        inverses = inverses + (steps - predicted)[..., None] * gains[:, None]
    return roots, found


def with_implicit_gradient(
    skinning: Skinning, roots: Tensor, targets: Tensor, poses: Tensor
) -> Tensor:
    """Give roots their implicit gradient, with respect to the skinning and to the targets."""
    roots = roots.detach().requires_grad_()
    posed = skinning(roots, poses)
    a, b, c = (torch.autograd.grad(p.sum(), roots, retain_graph=True)[0] for p in posed.unbind(-1))
    adjugates = torch.stack([b.cross(c, -1), c.cross(a, -1), a.cross(b, -1)], -1)
    volumes = (a * adjugates[..., 0]).sum(-1)[:, None, None]
    # Where the skin folds the Jacobian is singular, so its inverse is damped.
    inverses = adjugates * volumes / (volumes.square() + 1e-3)
    misses = posed - targets
    return roots.detach() - _times(inverses, misses - misses.detach())


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (matrices * vectors[:, None]).sum(-1)
