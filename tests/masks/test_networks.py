from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from ethosplat.carve import ellipsoids
from ethosplat.masks import networks
from ethosplat.masks.refiner import CHANNELS, pretrained_segmenter

CPU = torch.device("cpu")


def crops(channels, height=64, width=64):
    images = ellipsoids.film(1, 3, size=64).images[0].numpy()
    return np.tile(images, 3)[:, :height, :width, :channels]


@pytest.mark.parametrize("channels", [3, 6, CHANNELS])
@pytest.mark.parametrize("size", [(64, 48), (35, 50)])
def test_fixed_point_gives_the_logits_of_float32(channels, size, monkeypatch):
    network, images = pretrained_segmenter(channels).frozen(CPU), crops(channels, *size)
    found = network.predict(images)
    monkeypatch.setattr(networks, "in_fixed_point", lambda _: False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    wanted = network.predict(images)
    assert found.shape == wanted.shape == (3, *size)
    assert wanted.std() > 1
    assert 0 < (found - wanted).abs().max() < 0.1


def test_a_crops_logits_depend_on_no_other_crop_or_thread():
    network, images = pretrained_segmenter().frozen(CPU), crops(6)
    together = network.predict(images)
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(network.predict, [*images[:, None]] * 5))
    assert torch.equal(torch.cat(alone), together.repeat(5, 1, 1))


def test_images_with_other_channels_are_refused():
    with pytest.raises(ValueError, match="takes 6 channels"):
        pretrained_segmenter().frozen(CPU).predict(crops(3))


@pytest.mark.parametrize("gain", [32, 1024])
def test_activations_beyond_fixed_point_give_the_same_logits(gain, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    usual, large = (pretrained_segmenter().frozen(CPU).requires_grad_(False) for _ in "ab")
    large.up[0][0].weight *= gain
    large.up[0][0].bias *= gain
    large.head.weight /= gain
    assert (large.predict(crops(6)) - usual.predict(crops(6))).abs().max() < 0.2
