"""Distilling ResNet-18 into a small encoder, from the features that fit the basis anyway."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ethosplat.embedding.basis import Basis
from ethosplat.embedding.distilled import STRIDE, DistilledEncoder, render_coarse
from ethosplat.embedding.features import Featurizer
from ethosplat.embedding.fitting import Batch
from ethosplat.embedding.views import magnitudes, rotate_about_z
from ethosplat.networks import dump_state
from ethosplat.optimizer import Optimizer
from ethosplat.progress import Progress
from ethosplat.render.gaussians import Gaussians

DISTILLATION_STEPS = 1000  # at most, whatever the size of the basis's sample
_BATCH = 16  # splats
_RATE = 4e-3  # the peak learning rate
_EPOCHS = 12  # passes over the training pairs


class Distiller(Featurizer):
    """A featurizer that keeps its features, each beside the coarse views of the same splat."""

    def __init__(self, view_size: int, device: torch.device, steps: int) -> None:
        super().__init__(view_size, device)
        self._share, self._due = min(1, DISTILLATION_STEPS / max(steps, 1)), 1.0
        self._pairs: list[tuple[Tensor, Tensor]] = []

    def per_view(self, gaussians: Gaussians, extent_mm: float) -> Tensor:
        """Return the featurizer's output, and keep an even share of it as training pairs."""
        values = super().per_view(gaussians, extent_mm)
        if self._due >= 1:
            few = Gaussians(*(field[:, ::STRIDE].to(self.device) for field in gaussians))
            self._pairs.append((render_coarse(few, extent_mm).half(), values.half()))
            self._due -= 1
        self._due += self._share
        return values

    def distill(self, basis: Basis, batches: Iterable[Batch], seed: int) -> Basis:
        """Return the basis with a trained `DistilledEncoder`.

        The splats of ``batches`` join the training pairs with other builds and coats, for the sake
        of animals outside the sample.
        """
        rng, self._share = np.random.default_rng(seed), 1
        for batch in batches:
            self.per_view(_augment(batch.gaussians, rng), batch.extent_mm)
        coarse_views, values = map(torch.cat, zip(*self._pairs, strict=True))
        weights = torch.from_numpy(basis.weights).to(self.device)
        target = torch.cat([magnitudes(some.float()) @ weights for some in values.split(64)])

        torch.manual_seed(seed)
        network = DistilledEncoder().to(self.device)
        network.center[:], network.usual[:] = (
            x[::7].float().mean((0, 1)) for x in (coarse_views, values)
        )
        network.spread.fill_((values[::7].float() - network.usual).std())
        optimizer = Optimizer(network, _RATE, _EPOCHS * len(target) // _BATCH)
        progress = Progress("Training the fast embedding", optimizer.iterations)
        variance = target.var(0).mean()
        while optimizer.done < optimizer.iterations:
            rows = torch.from_numpy(rng.integers(len(target), size=_BATCH)).to(self.device)
            predicted = network(coarse_views[rows].float())
            view_error = (predicted - values[rows]).square().mean() / network.spread**2
            error = (magnitudes(predicted) @ weights - target[rows]).square().mean() / variance
            optimizer.step(view_error + error)
            progress.advance()
        return replace(basis, distilled=dump_state(network))


def _augment(gaussians: Gaussians, rng: np.random.Generator) -> Gaussians:
    count = len(gaussians.means)
    stretch = np.exp(rng.normal(0, 0.07, (count, 1, 1)) + rng.normal(0, 0.05, (count, 1, 3)))
    # A pale coat shows its shading more strongly than a dark one.
    contrast = np.exp(rng.normal(0.2, 0.5, (count, 1, 1)))
    changed = gaussians._replace(
        means=gaussians.means * gaussians.means.new_tensor(stretch),
        colors=(gaussians.colors * gaussians.colors.new_tensor(contrast)).clamp(max=1),
    )
    return rotate_about_z(changed, rng.uniform(0, 2 * np.pi, count))
