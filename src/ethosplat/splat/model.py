"""The splat network on disk: its training sample, its checkpoints and its frozen weights."""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from ethosplat import __version__
from ethosplat.carve.views import Views
from ethosplat.errors import InputError
from ethosplat.networks import dump_state, load_state
from ethosplat.progress import Progress
from ethosplat.splat.network import SplatNetwork, grown
from ethosplat.splat.training import FINE_TUNING_RATE, MIN_VIEWS, Sample, Trainer, leaving_out
from ethosplat.store.arrays import Store
from ethosplat.store.weights import load_info, load_weights, save_weights

log = logging.getLogger(__name__)

PRETRAINED = Path(__file__).with_name("pretrained.safetensors")
CHECKPOINT_EVERY_S = 15.0


def read_sample(path: Path) -> Sample:
    """Read a rig's ``sample.zarr`` into memory."""
    store = Store(path)
    names = ("crop", "mask", "view_used", "viewmat", "intrinsics", "body_to_world")
    sample = Sample(
        Views.from_rows({name: store.read(name) for name in names}),
        torch.from_numpy(store.read("floor_position")[:, 2]),
        store.attributes["voxel_mm"],
    )
    if not len(sample.rows_with(MIN_VIEWS)):
        raise InputError(
            f"{path} has no step with the animal in {MIN_VIEWS} views or more, so there is "
            "nothing to train on. Check this rig's calibration and masks."
        )
    return sample


def teaching_samples(samples: Sequence[Sample]) -> list[Sample]:
    """Return the samples that can fine-tune.

    A rig of two cameras has none to leave out, and its own two would only teach a bulkier body.
    """
    return [sample for sample in samples if len(sample.rows_with(MIN_VIEWS + 1))]


def fine_tune(
    samples: Sequence[Sample], iterations: int, seed: int, device: torch.device, checkpoint: Path
) -> SplatNetwork:
    """Adapt the shipped network to some rigs."""
    network = load_network(PRETRAINED, device)
    if not (samples := teaching_samples(samples)):
        return network
    trainer = Trainer(network, leaving_out(samples), FINE_TUNING_RATE, iterations, seed)
    return run_training(trainer, _fingerprint(samples, iterations, seed), checkpoint)


def run_training(trainer: Trainer, fingerprint: str, checkpoint: Path) -> SplatNetwork:
    """Train to the end, saving a checkpoint now and then.

    Training goes on from ``checkpoint`` if that has the same fingerprint of data and settings.
    On the CPU, with as many threads, the result is then exactly that of an undisturbed run.
    """
    optimizer = trainer.optimizer
    with suppress(InputError):  # Training starts over rather than from damaged or spoiled weights.
        if checkpoint.exists() and load_info(checkpoint)["fingerprint"] == fingerprint:
            optimizer.restore(load_weights(checkpoint)[0])
            log.info("resuming after iteration %d", optimizer.done)
    progress = Progress("Training the splat network", optimizer.iterations - optimizer.done)
    saved, losses = time.monotonic(), deque[float](maxlen=200)
    while optimizer.done < optimizer.iterations:
        losses.append(trainer.step())
        progress.advance(note=f"(loss {fmean(losses):.3f})")
        if time.monotonic() - saved >= CHECKPOINT_EVERY_S:
            save_weights(checkpoint, optimizer.state(), {"fingerprint": fingerprint})
            saved = time.monotonic()
    return trainer.network.requires_grad_(False)


def _fingerprint(samples: Sequence[Sample], iterations: int, seed: int) -> str:
    layout = [(sample.views.masks.shape, sample.voxel_mm) for sample in samples]
    digest = hashlib.sha256(repr((__version__, iterations, seed, layout)).encode())
    for sample in samples:
        for tensor in (*sample.views, sample.floor_height):
            digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()


def save_network(path: Path, network: SplatNetwork, provenance: Mapping[str, Any]) -> None:
    """Write the weights and how they were trained."""
    save_weights(path, dump_state(network), {**provenance, "unets": len(network.unets)})


def load_network(path: Path, device: torch.device) -> SplatNetwork:
    """Read a frozen network, ready for inference."""
    arrays, info = load_weights(path)
    network = load_state(SplatNetwork(info.get("unets", 0)), grown(arrays), path)
    return network.requires_grad_(False).eval().to(device)
