"""SAM2's prompt encoder and mask decoder, for prompts of points and the corners of a box."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from ethosplat.masks.sam_encoder import CELL, Encoding
from ethosplat.masks.sam_layers import Layers, under

_HEADS = 8  # of attention
_DEPTH = 2  # rounds in which prompt and image attend to each other
_EPSILON = 1e-5  # of the transformer's layer normalization
_UPSCALE_EPSILON = 1e-6  # of the other
_TOKENS = ("obj_score_token", "iou_token", "mask_tokens")  # that stand before a prompt's
_RATING = 1  # the row of the token that rates the masks
_FIRST_MASK = 2  # the row of the first mask's token. That mask serves only for tracking.
_MASKS = (1, 2, 3)


class Decoder:
    """Answers prompts on the encodings of images of ``size`` pixels."""

    def __init__(self, weights: Mapping[str, Tensor], size: int, device: torch.device) -> None:
        own, prompt = under("mask_decoder.", weights), under("prompt_encoder.", weights)
        self._tokens = torch.cat([own.pop(f"{name}.weight") for name in _TOKENS]).to(device)
        for name in ("upscale_conv1", "upscale_conv2"):  # Each makes four pixels from one.
            own[f"{name}.weight"] = own[f"{name}.weight"].permute(2, 3, 1, 0).flatten(0, 2)
            own[f"{name}.bias"] = own[f"{name}.bias"].repeat(4)
        self._layers = Layers(own, device, torch.float32)
        self._size, self._side = size, size // CELL
        self._kinds, self._end, self._frequencies = (
            prompt[name].to(device, copy=True)
            for name in (
                "point_embed.weight",
                "not_a_point_embed.weight",
                "shared_embedding.positional_embedding",
            )
        )
        offset = weights["no_memory_embedding"][0] + prompt["no_mask_embed.weight"]
        ticks = (torch.arange(self._side) + 0.5) / self._side
        grid = torch.cartesian_prod(ticks, ticks).flip(1)
        places = _waves(grid, weights["shared_image_embedding.positional_embedding"].float())
        self._offset, self._places = offset.to(device), places.to(device)

    def __call__(self, encoding: Encoding, points: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Answer P prompts of N points (P, N, 2), in shares of the side, with labels (P, N).

        Returns
        -------
        logits, ratings
            (P, 3, size / 4, size / 4) of three masks for each, and (P, 3).
        """
        layers, count, side = self._layers, len(points), self._side
        asked = _waves(points + 0.5 / self._size, self._frequencies) + self._kinds[labels]
        first, last = (own.expand(count, -1, -1) for own in (self._tokens, self._end))
        tokens, image = self._transform(
            torch.cat([first, asked, last], 1), (encoding.cells + self._offset)[None]
        )
        finer = layers.linear("upscale_conv1", image).unflatten(-1, (4, -1)) + encoding.quarters
        finer = functional.gelu(layers.norm("upscale_layer_norm", finer, _UPSCALE_EPSILON))
        finer = layers.linear("upscale_conv2", finer).unflatten(-1, (4, -1))
        finer = functional.gelu(finer.add_(encoding.sixteenths)).flatten(1, 3)
        filters = [
            self._head(f"output_hypernetworks_mlps.{k}", tokens[:, _FIRST_MASK + k]) for k in _MASKS
        ]
        logits = (torch.stack(filters, 1) @ finer.mT).view(count, -1, side, side, 2, 2, 2, 2)
        logits = logits.permute(0, 1, 2, 4, 6, 3, 5, 7).reshape(count, -1, 4 * side, 4 * side)
        ratings = self._head("iou_prediction_head", tokens[:, _RATING])[:, _MASKS]
        return logits, ratings.sigmoid()

    def _transform(self, prompt: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
        """Let the tokens of P prompts (P, T, D) and the image (1, N, D) inform each other."""
        layers, tokens = self._layers, prompt
        for k in range(_DEPTH):
            name, placed = f"transformer.layers.{k}", image + self._places
            if k:
                both = tokens + prompt
                tokens = tokens + self._attend(f"{name}.self_attn", both, both, tokens)
            else:
                tokens = self._attend(f"{name}.self_attn", tokens, tokens, tokens)
            tokens = layers.norm(f"{name}.layer_norm1", tokens, _EPSILON)
            seen = self._attend(f"{name}.cross_attn_token_to_image", tokens + prompt, placed, image)
            tokens = layers.norm(f"{name}.layer_norm2", tokens + seen, _EPSILON)
            tokens = tokens + self._head(f"{name}.mlp", tokens)
            tokens = layers.norm(f"{name}.layer_norm3", tokens, _EPSILON)
            told = self._attend(
                f"{name}.cross_attn_image_to_token", placed, tokens + prompt, tokens
            )
            image = layers.norm(f"{name}.layer_norm4", image + told, _EPSILON)
        placed = image + self._places
        seen = self._attend("transformer.final_attn_token_to_image", tokens + prompt, placed, image)
        return layers.norm("transformer.layer_norm_final_attn", tokens + seen, _EPSILON), image

    def _attend(self, name: str, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        count = max(len(queries), len(keys))
        queries, keys, values = (
            self._layers.linear(f"{name}.{kind}_proj", x)
            .expand(count, -1, -1)
            .unflatten(-1, (_HEADS, -1))
            .transpose(1, 2)
            for kind, x in zip("qkv", (queries, keys, values), strict=True)
        )
        found = functional.scaled_dot_product_attention(queries, keys, values)
        return self._layers.linear(f"{name}.o_proj", found.transpose(1, 2).flatten(2))

    def _head(self, name: str, x: Tensor) -> Tensor:
        """Apply a perceptron of two or three layers."""
        x = self._layers.linear(f"{name}.proj_in", x).relu_()
        if (middle := f"{name}.layers.0") in self._layers:
            x = self._layers.linear(middle, x).relu_()
        return self._layers.linear(f"{name}.proj_out", x)


def _waves(shares: Tensor, frequencies: Tensor) -> Tensor:
    """Encode places (..., 2) by their phases in (2, D / 2) plane waves."""
    phases = 2 * torch.pi * (2 * shares - 1) @ frequencies
    return torch.cat([phases.sin(), phases.cos()], -1)
