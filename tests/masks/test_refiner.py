import numpy as np
import pytest
import torch

from ethosplat.masks.pretraining import Examples
from ethosplat.masks.refiner import CHANNELS, MaskRefiner, pretrained_segmenter
from ethosplat.rig.pinhole import ANIMAL, UNSEEN
from ethosplat.synthetic.clutter import Layers, arena, compose
from ethosplat.synthetic.faults import without_thin_parts
from ethosplat.synthetic.specimens import rodents

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def scenes():
    rng = np.random.default_rng(0)
    layers = [Layers.of(specimen, rng) for specimen in rodents(16, seed=9)]
    pairs = [compose(own, layers[k - 1], arena(rng), rng) for k, own in enumerate(layers)]
    return *map(np.stack, zip(*pairs, strict=True)), np.stack([x.animal[..., 3] for x in layers])


def test_tails_and_paws_come_back_and_nothing_else_does(scenes):
    crops, arenas, alphas = scenes
    bodies = np.stack([without_thin_parts(alpha, 3) > 127 for alpha in alphas]).astype(np.uint8)
    bodies[:, :10] = UNSEEN
    refined = MaskRefiner(CPU)(crops, arenas, bodies)
    truth = alphas > 127
    assert (refined[truth & (bodies == 0)] == ANIMAL).mean() > 0.6
    assert truth[refined == ANIMAL].mean() > 0.95
    assert (refined[:, :10] == UNSEEN).all()


def test_dropping_the_hints_is_the_same_as_giving_none():
    examples = Examples(specimens=2, views=2, arenas=2)
    images = np.stack([examples.draw()[0] for _ in range(12)])
    blind = images[(images[..., 3:] == 128).all((1, 2, 3))]
    assert 0 < len(blind) < len(images)
    whole = pretrained_segmenter(CHANNELS).frozen(CPU).predict(blind) > 0
    part = pretrained_segmenter().frozen(CPU).predict(blind[..., :6].copy()) > 0
    assert (whole != part).sum() < 0.03 * whole.sum()
