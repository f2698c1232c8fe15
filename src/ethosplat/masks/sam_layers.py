"""SAM2's published weights, applied as plain functions that any number of threads may share."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional


class Layers:
    """Named layers in some precision. A linear layer's weight is (outputs, inputs)."""

    def __init__(
        self, weights: Mapping[str, Tensor], device: torch.device, dtype: torch.dtype
    ) -> None:
        self.dtype = dtype
        # On AMD's processors, oneDNN multiplies float32 twice as fast as PyTorch's default.
        self._packed = device.type == "cpu" and torch.backends.mkldnn.is_available()
        self._weights = {}
        for name, weight in weights.items():
            own = weight.to(device, self.dtype, copy=True)
            if self._packed and name.endswith(".weight") and own.ndim == 2:
                own = torch.ops.mkldnn._reorder_linear_weight(own.contiguous(), 1024)
            self._weights[name] = own

    def __getitem__(self, name: str) -> Tensor:
        """Return a bias, or a convolution's weight."""
        return self._weights[name]

    def __contains__(self, layer: str) -> bool:
        """Tell whether there is such a layer."""
        return f"{layer}.weight" in self._weights

    def linear(self, layer: str, x: Tensor) -> Tensor:
        """Apply a linear layer to the last axis."""
        parts = x, self[f"{layer}.weight"], self[f"{layer}.bias"]
        if self._packed:
            return torch.ops.mkldnn._linear_pointwise(*parts, "none", [], "")
        return functional.linear(*parts)

    def norm(self, layer: str, x: Tensor, epsilon: float) -> Tensor:
        """Apply layer normalization to the last axis."""
        weight, bias = self[f"{layer}.weight"], self[f"{layer}.bias"]
        return functional.layer_norm(x, weight.shape, weight, bias, epsilon)


def under(prefix: str, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the weights of one part, without its prefix."""
    return {
        k.removeprefix(prefix): own.float() for k, own in weights.items() if k.startswith(prefix)
    }
