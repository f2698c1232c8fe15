"""Training the autoencoder, and then the VAE on its frozen codes.

Bodies are mirrored and resized on the way. Neither needs a new spectrum.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ethosplat.morphology.model import Model
from ethosplat.morphology.surface import Surface
from ethosplat.morphology.traits import Traits, find_traits
from ethosplat.morphology.vae import BUILD, POSE, LossWeights, Vae
from ethosplat.optimizer import Guard
from ethosplat.progress import Progress

RESIZING = 0.05  # The standard deviation of the log size.
_COPIES = 4  # of each surface, mirrored and resized
_CLOUDS = 32  # in a batch of the autoencoder
_SHAPES = 128  # in a batch of the VAE
_WEIGHTS = LossWeights()


class Body(NamedTuple):
    """One animal on one day, in several poses.

    Attributes
    ----------
    surfaces, spectra
        (poses, points, 3) in mm, and (some poses, eigenvalues) in 1/mm².
    size_mm
        The cube root of its median volume.
    """

    surfaces: np.ndarray
    spectra: np.ndarray
    size_mm: float

    @classmethod
    def of(cls, surfaces: list[Surface], spectra: Iterable[np.ndarray]) -> Body:
        """Gather surfaces."""
        size_mm = np.cbrt(np.median([surface.measures[0] for surface in surfaces]))
        return cls(np.stack([s.points for s in surfaces]), np.array(list(spectra)), float(size_mm))


class TrainingSet(NamedTuple):
    """What the VAE learns from: (N, 64) shapes, and the (N, 4) traits of their bodies.

    ``by_body`` holds each body's shapes as they were, neither mirrored nor resized.
    """

    shapes: Tensor
    traits: Tensor
    by_body: list[Tensor]


def usual_size(bodies: Sequence[Body]) -> float:
    """Return the one length, in mm, by which a model of these bodies divides every surface."""
    return float(np.median([body.size_mm for body in bodies]))


def body_traits(bodies: list[Body]) -> Traits:
    """Find the traits of two bodies or more."""
    return find_traits([body.spectra for body in bodies], BUILD, RESIZING)


def new_model(bodies: list[Body], seed: int) -> Model:
    """Return an untrained model that is centered on some bodies."""
    torch.manual_seed(seed)
    model = Model(usual_size(bodies))
    some = np.concatenate([body.surfaces[:4] for body in bodies])
    model.autoencoder.start_from(torch.from_numpy(some) / model.unit_mm)
    return model


def train(model: Model, bodies: list[Body], iterations: int, seed: int) -> Model:
    """Train a model's autoencoder further and its VAE anew, each for so many iterations."""
    train_autoencoder(model, bodies, iterations, seed)
    train_vae(model, make_training_set(model, bodies, seed), iterations, seed)
    return model


def train_autoencoder(model: Model, bodies: list[Body], iterations: int, seed: int) -> None:
    """Train it to reconstruct the bodies' surfaces."""
    rng, network = np.random.default_rng(seed), model.autoencoder
    surfaces = np.concatenate([body.surfaces for body in bodies])

    def loss(_: float) -> Tensor:
        varied = _augment(surfaces[rng.integers(len(surfaces), size=_CLOUDS)], rng)[0]
        return network.loss(torch.from_numpy(varied).to(model.nats.device) / model.unit_mm)

    _optimize(network, loss, 2e-3, Progress("Training the surfaces' autoencoder", iterations))


def make_training_set(model: Model, bodies: list[Body], seed: int) -> TrainingSet:
    """Encode several variants of every surface."""
    rng, found = np.random.default_rng(seed), body_traits(bodies)
    shapes, traits = [], []
    for body, values in zip(bodies, found.values, strict=True):
        varied, log_sizes = _augment(body.surfaces.repeat(_COPIES, 0), rng)
        shapes.append(model.shapes(varied))
        traits.append(values + np.outer(log_sizes, found.growth))
    wanted = torch.from_numpy(np.concatenate(traits)).to(shapes[0])
    by_body = [model.shapes(body.surfaces) for body in bodies]
    return TrainingSet(torch.cat(shapes), wanted / wanted.abs().mean(), by_body)


def train_vae(
    model: Model,
    training_set: TrainingSet,
    iterations: int,
    seed: int,
    weights: LossWeights = _WEIGHTS,
) -> None:
    """Give the model a new VAE. The penalties rise over the first third of its training."""
    torch.manual_seed(seed)
    (shapes, traits, by_body), count = training_set, len(training_set.shapes)
    model.vae = vae = Vae().to(shapes.device)
    vae.start_from(shapes)

    def loss(done: float) -> Tensor:
        rows = torch.randint(count, (_SHAPES,)).to(shapes.device)
        return vae.loss(shapes[rows], traits[rows], count, weights, min(3 * done, 1))

    _optimize(vae, loss, 4e-3, Progress("Telling build from pose", iterations))
    means, log_variances = vae.posterior(shapes)
    model.usual_code, model.code_spread = means.mean(0), means.std(0)
    model.nats = torch.log1p(means.var(0) / log_variances.exp().mean(0)) / 2
    within = torch.stack([vae.posterior(own)[0][:, POSE:].var(0) for own in by_body]).mean(0).sqrt()
    live = model.live_dimensions()[1]
    model.build_unit.fill_(1)[live] = within[live].clamp(min=1e-3)


def _augment(surfaces: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Mirror every other surface and resize all. Return them with their log sizes."""
    log_sizes = rng.normal(0, RESIZING, len(surfaces))
    varied = surfaces * np.exp(log_sizes, dtype=np.float32)[:, None, None]
    varied[::2, :, 1] *= -1
    return varied, log_sizes


def _optimize(
    network: nn.Module, loss: Callable[[float], Tensor], rate: float, progress: Progress
) -> None:
    """Run Adam on a loss that is told the share done. A step of Muon would outlast the batch."""
    adam = torch.optim.Adam(network.requires_grad_().parameters(), betas=(0.9, 0.99), fused=True)
    guard = Guard(network, progress.total)
    for iteration in range(progress.total):
        done = iteration / progress.total
        adam.param_groups[0]["lr"] = rate * min((iteration + 1) / 20, 1, 1.3 * (1 - done))
        if guard.backward(loss(done)):
            adam.step()
        progress.advance()
    network.requires_grad_(False)
