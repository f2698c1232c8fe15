"""A convolutional network as a list of layers, laid out in one array for one size of image."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from ethosplat.fixedpoint.kernel import multiply, tiled
from ethosplat.fixedpoint.layers import Layer, aligned, packed, whole_lanes

_ZEROS = 256  # at the memory's start, for a layer to add when it adds nothing. None is wider.


class Map(NamedTuple):
    """Where (height, width, channels) activations lie, within a border of zeros one pixel wide."""

    start: int
    height: int
    width: int
    channels: int

    @property
    def stride(self) -> int:
        """The distance in memory from one row to the next."""
        return (self.width + 2) * self.channels

    @property
    def size(self) -> int:
        """Its length in memory."""
        return (self.height + 2) * self.stride

    def within(self, memory: np.ndarray) -> np.ndarray:
        """Return a view of the activations."""
        own = memory[self.start : self.start + self.size]
        return own.reshape(self.height + 2, self.width + 2, -1)[1:-1, 1:-1]

    def places(self, rows: ArrayLike, columns: ArrayLike) -> np.ndarray:
        """Return where pixels start in memory."""
        return self.start + np.add(rows, 1) * self.stride + np.add(columns, 1) * self.channels


class Program:
    """Layers that are added once, and then run on one image at a time.

    ``rounded`` keeps the modules' weights, for a network's programs for other sizes.
    """

    def __init__(self, rounded: dict[nn.Module, Layer]) -> None:
        self._size, self._rounded = _ZEROS, rounded
        self._steps: list[tuple[Layer, np.ndarray]] = []

    def map(self, height: int, width: int, channels: int) -> Map:
        """Set room aside."""
        new = Map(self._size, height, width, channels)
        self._size += whole_lanes(new.size)
        return new

    def convolve(
        self,
        module: nn.Module,
        source: Map,
        add: Map | None = None,
        enlarge: int = 1,
        gain: float = 1.0,
    ) -> Map:
        """Add a convolution, or one in sequence with batch normalization or a ReLU.

        Its input is ``source`` times ``gain``. Each pixel of its output is repeated to ``enlarge``
        it, and then gets its own pixel of ``add``, or the only one.
        """
        convolution, *after = module if isinstance(module, nn.Sequential) else [module]
        assert isinstance(convolution, nn.Conv2d)
        side, stride = convolution.kernel_size[0], convolution.stride[0]
        # The pixels of a kernel's row are one run, unless spare channels lie between them.
        across = 1 if convolution.in_channels == source.channels else side
        if module not in self._rounded:
            self._rounded[module] = _rounded(convolution, after, side * across, gain)

        height, width = (enlarge * length // stride for length in (source.height, source.width))
        result = self.map(height, width, whole_lanes(convolution.out_channels))
        rows, columns = np.ogrid[:height, :width]
        centers = source.places(rows // enlarge * stride, columns // enlarge * stride)
        taps = source.places(*np.indices((side, across)) - (side - 1) // 2) - source.places(0, 0)
        outputs = result.places(rows, columns)
        added = add.places(rows % add.height, columns % add.width) if add else 0 * outputs
        places = tiled(centers.reshape(-1, 1) + taps.ravel(), added.ravel(), outputs.ravel())
        self._steps.append((self._rounded[module], places))
        return result

    def finished(self) -> Runner:
        """Return what runs the layers."""
        return Runner(self._size, packed(self._steps))


class Runner(NamedTuple):
    """A finished `Program`. Threads may share it, each with a memory of its own."""

    size: int
    arguments: tuple[np.ndarray, ...]

    def new_memory(self) -> np.ndarray:
        """Return room for one image's activations, which serves for one image after another."""
        memory = aligned(self.size)
        memory.fill(0)
        return memory

    def __call__(self, memory: np.ndarray) -> None:
        """Compute every map from those that the caller has filled. See `multiply`'s error."""
        multiply(memory, memory, memory, *self.arguments)


def _rounded(convolution: nn.Conv2d, after: list[nn.Module], taps: int, gain: float) -> Layer:
    if after and isinstance(after[0], nn.BatchNorm2d):
        convolution = fuse_conv_bn_eval(convolution, after[0])
    assert convolution.bias is not None
    weights = convolution.weight.numpy(force=True).transpose(0, 2, 3, 1) * gain
    relu = any(isinstance(part, nn.ReLU) for part in after)
    biases = convolution.bias.numpy(force=True)
    return Layer.rounded(weights.reshape(len(weights), taps, -1), biases, relu)
