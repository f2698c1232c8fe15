"""The recipe of the shipped segmenter: ``python -m ethosplat.masks.pretraining``."""

import logging

import numpy as np
import torch

from ethosplat.masks.learning import Example, fit
from ethosplat.masks.networks import new_segmenter
from ethosplat.masks.refiner import CHANNELS, NO_HINT, PRETRAINED, with_hints
from ethosplat.networks import dump_state
from ethosplat.progress import Progress
from ethosplat.store.weights import save_weights
from ethosplat.synthetic.clutter import Layers, arena, compose
from ethosplat.synthetic.faults import damage, without_thin_parts
from ethosplat.synthetic.specimens import SIZE, rodents

_SEED = 1000  # The benchmarks' animals come from other seeds.
_RECIPE = {"specimens": 1000, "views": 3, "arenas": 600, "iterations": 5000}
_SIDE = 144  # pixels, cut at random from a crop
_BATCH = 8  # examples
_RATE = 6e-3  # of learning
_WITHOUT_HINTS = 0.35  # of the examples, since a rig's own segmenter gets no rough mask


class Examples:
    """Crops of random rodents in random arenas."""

    def __init__(self, specimens: int, views: int, arenas: int) -> None:
        self._rng = rng = np.random.default_rng(_SEED)
        self._layers = [Layers.of(s, rng) for s in rodents(specimens, _SEED) for _ in range(views)]
        self._arenas = [arena(rng) for _ in range(arenas)]

    def draw(self) -> Example:
        """Make a new example."""
        rng = self._rng
        layers, other = (self._layers[k] for k in rng.integers(len(self._layers), size=2))
        crop, empty = compose(layers, other, self._arenas[rng.integers(len(self._arenas))], rng)
        alpha = np.ascontiguousarray(layers.animal[..., 3])
        body = without_thin_parts(alpha, rng.uniform(2, 3.5)) if rng.random() < 0.5 else alpha
        image = with_hints(crop, empty, damage(body, rng.random(), rng))
        if rng.random() < _WITHOUT_HINTS:
            image[..., 3:] = NO_HINT
        top, left = rng.integers(SIZE - _SIDE + 1, size=2)
        window = np.s_[top : top + _SIDE, left : left + _SIDE]
        target = alpha[window] / np.float32(255)
        return image[window], target, np.ones_like(target)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    torch.manual_seed(_SEED)
    specimens, views, arenas, iterations = _RECIPE.values()
    draw, progress = Examples(specimens, views, arenas).draw, Progress("Training", iterations)
    network = fit(new_segmenter(CHANNELS), [draw], _BATCH, _RATE, iterations, progress)
    save_weights(PRETRAINED, dump_state(network), _RECIPE)
