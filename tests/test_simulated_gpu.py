"""The CUDA branches, on a device that is made of CPU tensors."""

import numpy as np
import pytest
import torch
from simulated_gpu import CUDA, simulated_gpu

from ethosplat import gpuprobe
from ethosplat.carve import ellipsoids
from ethosplat.splat.model import PRETRAINED, load_network
from ethosplat.splat.network import reconstruct
from ethosplat.stages.batches import BATCH

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there.numpy(),
        lambda there: np.asarray(there[1:] * 2),
        lambda there: there + torch.ones(3),
        lambda there: torch.ones(3)[there.long()],
        lambda there: torch.nn.Linear(3, 1)(there),
        lambda there: torch.empty_like(there).normal_(generator=torch.Generator()),
    ],
)
def test_it_refuses_what_a_gpu_refuses(mistake):
    with simulated_gpu():
        there = torch.ones(3).to(CUDA)
        assert there.is_cuda and (there[torch.arange(2)] * torch.tensor(2)).cpu().numpy().sum() == 4
        mistake(there.cpu())
        with pytest.raises((RuntimeError, TypeError), match="device"):
            mistake(there)


def test_the_probe_passes():
    with simulated_gpu() as card:
        gpuprobe.compare("cuda")
    assert card.counts["kernels"] > 0


def test_a_batch_of_six_views_is_reconstructed_within_a_gigabyte():
    views, height = ellipsoids.film(1, 6), torch.full((1,), ellipsoids.FLOOR_HEIGHT_MM)
    with simulated_gpu() as card:
        network = load_network(PRETRAINED, CUDA)
        weights = card.bytes
        assert reconstruct(network, views, height, ellipsoids.SCALE.voxel_mm).means.is_cuda
    assert weights + BATCH["cuda"] * (card.peak - weights) < 1e9
