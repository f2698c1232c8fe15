"""The splat network on disk: its training sample, its checkpoints and its frozen weights."""

import hashlib
import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from ethosplat import __version__
from ethosplat.carve.views import Views
from ethosplat.errors import InputError
from ethosplat.progress import Progress
from ethosplat.splat.network import SplatNetwork
from ethosplat.splat.training import MIN_VIEWS, Sample, Trainer
from ethosplat.store.arrays import Store
from ethosplat.store.weights import load_info, load_weights, save_weights

log = logging.getLogger(__name__)


def read_sample(path: Path) -> Sample:
    """Read a rig's ``sample.zarr`` into memory."""
    store = Store(path)
    names = ("crop", "mask", "view_used", "viewmat", "intrinsics", "body_to_world")
    sample = Sample(
        Views.from_rows({name: store.read(name) for name in names}),
        torch.from_numpy(store.read("floor_position")[:, 2]),
        store.attributes["voxel_mm"],
    )
    if not len(sample.usable):
        raise InputError(
            f"{path} has no step with the animal in {MIN_VIEWS} views or more, so there is "
            "nothing to train on. Check this rig's calibration and masks."
        )
    return sample


def train(
    samples: Sequence[Sample],
    iterations: int,
    seed: int,
    device: torch.device,
    checkpoint: Path,
    every_s: float = 15.0,
) -> SplatNetwork:
    """Train a network, and save a checkpoint every ``every_s`` seconds.

    Training goes on from ``checkpoint`` if that came from the same samples, settings and version.
    On the CPU, with as many threads, the result is then exactly that of an undisturbed run.
    """
    trainer = Trainer(samples, iterations, seed, device)
    fingerprint = _fingerprint(samples, iterations, seed)
    if checkpoint.exists() and load_info(checkpoint)["fingerprint"] == fingerprint:
        trainer.restore(load_weights(checkpoint)[0])
        log.info("resuming after iteration %d", trainer.done)
    progress = Progress("training the splat network", iterations - trainer.done)
    saved, losses = time.monotonic(), []
    while trainer.done < iterations:
        losses.append(trainer.step())
        recent = losses[-100:]
        progress.advance(note=f"(loss {sum(recent) / len(recent):.3f})")
        if time.monotonic() - saved >= every_s:
            save_weights(checkpoint, trainer.state(), {"fingerprint": fingerprint})
            saved = time.monotonic()
    return trainer.network.eval()


def _fingerprint(samples: Sequence[Sample], iterations: int, seed: int) -> str:
    layout = [(sample.views.masks.shape, sample.voxel_mm) for sample in samples]
    digest = hashlib.sha256(repr((__version__, iterations, seed, layout)).encode())
    for sample in samples:
        for tensor in (*sample.views, sample.floor_height):
            digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()


def save_network(path: Path, network: SplatNetwork, provenance: Mapping[str, Any]) -> None:
    """Write the weights and how they were trained."""
    arrays = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    save_weights(path, arrays, provenance)


def load_network(path: Path, device: torch.device) -> SplatNetwork:
    """Read a frozen network, ready for inference."""
    network = SplatNetwork()
    arrays = load_weights(path)[0]
    expected = {name: tuple(value.shape) for name, value in network.state_dict().items()}
    if {name: array.shape for name, array in arrays.items()} != expected:
        raise InputError(
            f"{path} does not hold this version's splat network. "
            "Set a new `model.name` in config/config.yaml to train one."
        )
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network.requires_grad_(False).eval().to(device)
