"""The frozen splat network's layers in 16-bit integers, as a CPU runs them.

Features are int16 rows. A convolution gathers its neighbors' rows as it multiplies them.
"""

from typing import Any

import numpy as np
import torch
from numba.np.unsafe.ndarray import to_fixed_tuple
from torch import Tensor, nn

from ethosplat.fixedpoint.kernel import MOST
from ethosplat.fixedpoint.layers import ONE, Layer
from ethosplat.jit import inlined, kernel
from ethosplat.splat.sparse import TRILINEAR, Level, blending

Array = np.ndarray

# Cells' features reach about 100 between normalizations, which undo any factor. This leaves room.
_DAMPING = 1 / 4
_EPSILON = 1e-5 * (ONE * _DAMPING) ** 2  # that of PyTorch's layer normalization, in these units


class RoundedNetwork:
    """The weights of a `SplatNetwork`, rounded once. Threads may share it."""

    def __init__(self, network: Any) -> None:
        self._network, self._layers = network, dict[nn.Module, Layer]()
        for block in (part for part in network.modules() if hasattr(part, "convolution")):
            self._round(block.convolution, _DAMPING, taps=27, relu=True)
            self._round(block.exit, undamp=True)
        for unet in network.unets:
            for down, up in zip(unet.down, unet.up, strict=True):
                self._round(down, _DAMPING, taps=8)
                self._round(up, _DAMPING)
        self._round(network.stem, _DAMPING)
        self._round(network.hidden, relu=True)
        for linear in (network.context, network.own, network.exit):
            self._round(linear)

    def _round(
        self, linear: Any, gain: float = 1, taps: int = 1, relu: bool = False, undamp: bool = False
    ) -> None:
        weights = linear.weight.numpy(force=True).reshape(linear.out_features, taps, -1) * gain
        weights = np.pad(weights, [(0, 0), (0, 0), (0, weights.shape[2] % 2)])
        biases = np.zeros(len(weights)) if linear.bias is None else linear.bias.numpy(force=True)
        self._layers[linear] = Layer.rounded(weights, biases * (_DAMPING if undamp else gain), relu)

    def changes(self, inputs: Tensor, cells: Tensor, levels: list[Level], voxels: Tensor) -> Tensor:
        """Map the voxels' (F, B N) features and the cells' to its changes, and a spare column.

        Raises `OverflowError` if any feature does not fit in 16 bits.
        """
        network, layers, slots = self._network, self._layers, levels[0].slots.numpy()
        own, coarse = _round_and_pool(inputs.numpy(), cells.contiguous().numpy(), slots)
        features = layers[network.stem](coarse)
        if network.first is not None:
            features = self._block(network.first, features, levels[0])
        for unet in network.unets:
            features = self._unet(unet, features, levels)
        context, hidden = layers[network.context](_normalized(features)), layers[network.own](own)
        corners, within = (table.contiguous().numpy() for table in blending(levels[0], voxels))
        _blend(context, corners, slots, TRILINEAR.numpy(), within, hidden)
        if max(coarse.max(), -coarse.min(), own.max(), -own.min(), hidden.max()) == MOST:
            raise OverflowError  # `_whole` has saturated.
        return torch.from_numpy(layers[network.exit](layers[network.hidden](hidden))) / ONE

    def _block(self, block: Any, features: Array, level: Level) -> Array:
        convolved = self._layers[block.convolution](_normalized(features), level.neighbors.numpy())
        return self._layers[block.exit](convolved, add=features)

    def _unet(self, unet: Any, top: Array, levels: list[Level]) -> Array:
        middle = self._block(unet.blocks[0], self._down(unet.down[0], top, levels[1]), levels[1])
        bottom = self._block(unet.blocks[1], self._down(unet.down[1], middle, levels[2]), levels[2])
        bottom = self._block(unet.blocks[2], bottom, levels[2])
        middle = self._up(unet.up[1], bottom, levels[2], middle)
        middle = self._block(unet.blocks[3], middle, levels[1])
        return self._block(unet.blocks[4], self._up(unet.up[0], middle, levels[1], top), levels[0])

    def _down(self, linear: nn.Module, finer: Array, level: Level) -> Array:
        octants = np.full((len(level.neighbors), 8), len(finer))
        octants.ravel()[level.slots.numpy()] = np.arange(len(finer))
        return self._layers[linear](_normalized(finer), octants)

    def _up(self, linear: nn.Module, coarser: Array, level: Level, finer: Array) -> Array:
        octants = self._layers[linear](_normalized(coarser)).reshape(-1, finer.shape[1])
        total = np.add(finer, octants.take(level.slots.numpy(), 0), dtype=np.int32)
        if max(total.max(), -total.min()) > MOST:
            raise OverflowError
        return total.astype(np.int16)


@inlined
def _whole(value: Any) -> np.int32:
    return np.int32(np.rint(min(max(value, np.float32(-MOST)), np.float32(MOST))))


@kernel(fastmath=True)
def _round_and_pool(inputs: Array, cells: Array, slots: Array) -> tuple[Array, Array]:
    """Return the voxels' rows, and the stem's: a quarter of each octant's sum, and ``cells``."""
    channels, count = inputs.shape
    own, sums = (
        np.empty((count, channels), np.int16),
        np.zeros((8 * len(cells), channels), np.int32),
    )
    for first in range(0, count, 256):  # A block stays in the cache while it is transposed.
        for channel in range(channels):
            values, target = inputs[channel, first : first + 256], own[first : first + 256]
            for k in range(len(values)):
                target[k, channel] = _whole(values[k] * np.float32(ONE))
    for voxel in range(count):
        total, row = sums[slots[voxel]], own[voxel]
        for channel in range(channels):
            total[channel] += row[channel]
    pooled, width = sums.reshape(len(cells), -1), 8 * channels + cells.shape[1]
    coarse = np.zeros((len(cells), width + width % 2), np.int16)
    for cell in range(len(cells)):
        for k in range(8 * channels):
            coarse[cell, k] = _whole(np.float32(pooled[cell, k]) / np.float32(4))
        for k in range(cells.shape[1]):
            coarse[cell, 8 * channels + k] = _whole(cells[cell, k] * np.float32(ONE))
    return own, coarse


@kernel
def _normalized(features: Array) -> Array:
    """Normalize each row of damped features, and append the empty cell's row of zeros."""
    count, width = features.shape
    result = np.zeros((count + 1, width), np.int16)
    for k in range(count):
        row, target, total, squares = features[k], result[k], np.int64(0), np.int64(0)
        for channel in range(width):
            total += row[channel]
            squares += np.int32(row[channel]) * np.int32(row[channel])
        mean = total / width
        scale = np.float32(ONE / np.sqrt(squares / width - mean * mean + _EPSILON))
        for channel in range(width):
            target[channel] = np.int32(
                np.rint((np.float32(row[channel]) - np.float32(mean)) * scale)
            )
    return result


@kernel(fastmath=True)
def _blend(
    context: Array, corners: Array, slots: Array, weights: Array, within: Array, hidden: Array
) -> None:
    """Add the interpolated ``context`` to each voxel's ``hidden`` row, and apply the ReLU."""
    cells = context.astype(np.float32)
    for voxel in range(len(hidden)):
        # Tuples stay in registers, and the loop over channels then runs on vectors.
        near: Any = to_fixed_tuple(corners[slots[voxel]], 8)  # type: ignore[call-arg]
        shares: Any = to_fixed_tuple(weights[within[voxel]], 8)  # type: ignore[call-arg]
        for channel in range(hidden.shape[1]):
            total = np.float32(hidden[voxel, channel])
            for k in range(8):
                total += shares[k] * cells[np.uint64(near[k]), channel]
            hidden[voxel, channel] = _whole(max(total, np.float32(0)))
