"""SAM2's image encoder: Hiera, a transformer that attends within windows, and a feature pyramid."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ethosplat.compute import low_precision
from ethosplat.masks.sam_layers import Layers, under

CELL = 16  # pixels to the side of a cell, of which the decoder's image is made
_STRIDE = 4  # pixels to the side of a token of the first stage
_EPSILON = 1e-6  # of layer normalization


class Encoding(NamedTuple):
    """One image's features: (N, 256) of its cells, and (N, 4, 64) and (N, 4, 4, 32) within them.

    Each 4 stands for the quarters of a square, row by row.
    """

    cells: Tensor
    quarters: Tensor
    sixteenths: Tensor


class _Block(NamedTuple):
    window: int  # tokens to a side, or 0 for the whole image
    heads: int
    pools: bool
    ends_stage: bool


class Encoder:
    """Encodes images of ``size`` pixels. ``config`` is the checkpoint's ``backbone_config``."""

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        config: Mapping[str, Any],
        size: int,
        device: torch.device,
    ) -> None:
        own, side = under("vision_encoder.backbone.", weights), size // _STRIDE
        overall, tile = own.pop("pos_embed"), own.pop("pos_embed_window")
        places = functional.interpolate(overall, (side, side), mode="bicubic")
        own["places"] = (places + tile.tile([side // len(tile[0, 0])] * 2)).permute(0, 2, 3, 1)
        own["places"] = own["places"].contiguous()
        with low_precision(device):
            dtype = torch.bfloat16 if torch.is_autocast_enabled(device.type) else torch.float32
        self._layers = Layers(own | _pyramid(weights), device, dtype)
        self._blocks = list[_Block]()
        for stage, count in enumerate(config["blocks_per_stage"]):
            for k in range(count):
                pools = stage > 0 and k == 0
                window = config["window_size_per_stage"][stage - pools]
                window *= len(self._blocks) not in config["global_attention_blocks"]
                heads = config["num_attention_heads_per_stage"][stage]
                self._blocks.append(_Block(window, heads, pools, k == count - 1))

    def __call__(self, pixels: Tensor) -> list[Encoding]:
        """Encode normalized images (B, size, size, 3)."""
        layers, levels = self._layers, list[Tensor]()
        patches = layers["patch_embed.projection.weight"], layers["patch_embed.projection.bias"]
        x = pixels.to(layers.dtype).permute(0, 3, 1, 2)
        x = functional.conv2d(x, *patches, _STRIDE, padding=3).permute(0, 2, 3, 1)
        x = x.contiguous().add_(layers["places"])
        for k, block in enumerate(self._blocks):
            x = self._block(f"blocks.{k}", block, x)
            if block.ends_stage:
                levels.append(layers.linear(f"level{len(levels)}", x))
        finest, fine, cells, coarse = levels
        cells = cells.float() + coarse.repeat_interleave(2, 1).repeat_interleave(2, 2)
        parts = cells, _quartered(fine), _quartered(_quartered(finest))
        return [*map(Encoding, *(own.flatten(1, 2) for own in parts))]

    def _block(self, name: str, block: _Block, x: Tensor) -> Tensor:
        layers = self._layers
        normed = layers.norm(f"{name}.layer_norm1", x, _EPSILON)
        if block.pools:
            x = _pooled(layers.linear(f"{name}.proj", normed))
        attended = _attend(
            layers.linear(f"{name}.attn.qkv", normed), layers[f"{name}.attn.qkv.bias"], block
        )
        x = layers.linear(f"{name}.attn.proj", attended).add_(x)
        hidden = layers.linear(
            f"{name}.mlp.proj_in", layers.norm(f"{name}.layer_norm2", x, _EPSILON)
        )
        return layers.linear(f"{name}.mlp.proj_out", torch.ops.aten.gelu_(hidden)).add_(x)


def _pyramid(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return one linear layer for each level, from a stage's tokens to what the decoder takes."""
    neck, decoder = under("vision_encoder.neck.convs.", weights), under("mask_decoder.", weights)
    layers = dict[str, Tensor]()
    for level in range(4):
        weight, bias = neck[f"{3 - level}.weight"].flatten(1), neck[f"{3 - level}.bias"]
        if level < 2:
            narrow = decoder[f"conv_s{level}.weight"].flatten(1)
            weight, bias = narrow @ weight, narrow @ bias + decoder[f"conv_s{level}.bias"]
        layers |= {f"level{level}.weight": weight, f"level{level}.bias": bias}
    return layers


def _attend(qkv: Tensor, bias: Tensor, block: _Block) -> Tensor:
    """Map queries, keys and values (B, S, S, 3 D) to (B, S, S, D), or half the side if it pools."""
    count, side = qkv.shape[:2]
    window, step = block.window or side, 1 + block.pools
    if margin := -side % window:  # Hiera pads with zeros, which its projection turns into the bias.
        inside, qkv = qkv, bias.repeat(count, side + margin, side + margin, 1)
        qkv[:, :side, :side] = inside
    queries, keys, values = qkv.chunk(3, -1)
    queries = _pooled(queries) if block.pools else queries
    across, heads = qkv.shape[1] // window, block.heads

    def in_windows(x: Tensor) -> Tensor:
        own = x.shape[1] // across
        x = x.view(count, across, own, across, own, heads, -1).permute(0, 1, 3, 5, 2, 4, 6)
        return x.reshape(count * across**2, heads, own**2, -1)

    queries, keys, values = map(in_windows, (queries, keys, values))
    if qkv.is_cpu and qkv.dtype == torch.bfloat16:  # There the fused kernel is half as fast.
        found = ((queries * keys.shape[-1] ** -0.5) @ keys.mT).softmax(-1) @ values
    else:
        found = functional.scaled_dot_product_attention(queries, keys, values)
    window, side = window // step, side // step
    found = found.unflatten(2, (window, window)).unflatten(0, (count, across, across))
    found = found.permute(0, 1, 4, 2, 5, 3, 6).reshape(count, across * window, across * window, -1)
    return found[:, :side, :side].contiguous()


def _pooled(x: Tensor) -> Tensor:
    """Halve the sides of (B, S, S, D), by the greatest of each four."""
    x = torch.maximum(x[:, ::2], x[:, 1::2])
    return torch.maximum(x[:, :, ::2], x[:, :, 1::2])


def _quartered(x: Tensor) -> Tensor:
    """Regroup (B, S, S, ...) into squares of four: (B, S / 2, S / 2, 4, ...)."""
    return x.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).transpose(2, 3).flatten(3, 4)
