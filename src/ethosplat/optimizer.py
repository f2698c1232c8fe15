"""How every small network here is trained."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from ethosplat.compute import low_precision

_WARMUP, _MIN_SIDE, _MOMENTUM, _DECAY = 20, 16, 0.95, 0.02


class Optimizer:
    """Muon for the hidden layers and Adam for the rest, at a rate that falls to zero.

    Runs last minutes, and in so few iterations Muon gets much further than Adam alone.
    """

    def __init__(self, network: nn.Module, rate: float, iterations: int) -> None:
        self.iterations, self.done, self._rate = iterations, 0, rate
        self._network, hidden, rest = network, [], []
        for parameter in network.parameters():
            if parameter.ndim > 1 and min(len(parameter), parameter[0].numel()) >= _MIN_SIDE:
                hidden.append(parameter)
            else:
                rest.append(parameter)
        self._parts = {
            "muon": Muon(hidden),
            "adam": torch.optim.Adam(rest, betas=(0.9, 0.99), fused=True),
        }

    def step(self, loss: Tensor) -> None:
        """Descend once."""
        self._network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0, foreach=True)
        share = min((self.done + 1) / _WARMUP, 1, 1.3 * (1 - self.done / self.iterations))
        for part in self._parts.values():
            part.param_groups[0]["lr"] = self._rate * share
            part.step()
        self.done += 1

    def state(self) -> dict[str, np.ndarray]:
        """Return everything that `restore` needs to go on exactly from here, weights included."""
        tensors = {f"network/{name}": value for name, value in self._network.state_dict().items()}
        for kind, part in self._parts.items():
            for index, moments in part.state_dict()["state"].items():
                tensors |= {f"{kind}/{index}/{name}": value for name, value in moments.items()}
        arrays = {name: value.cpu().numpy().copy() for name, value in tensors.items()}
        return arrays | {"done": np.array(self.done)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Invert `state`."""
        self.done = int(state["done"])
        names = self._network.state_dict()
        self._network.load_state_dict({n: torch.tensor(state[f"network/{n}"]) for n in names})
        for kind, part in self._parts.items():
            saved = part.state_dict()
            for key in state:
                if key.startswith(f"{kind}/"):
                    _, index, name = key.split("/")
                    saved["state"].setdefault(int(index), {})[name] = torch.tensor(state[key])
            part.load_state_dict(saved)


class Muon(torch.optim.Optimizer):
    """Steps along the Nesterov momentum, with its singular values evened out.

    PyTorch's own takes no convolutions, and insists on bfloat16, which older CPUs only emulate.
    """

    def __init__(self, weights: list[nn.Parameter]) -> None:
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update each weight as a matrix with one row per output."""
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            direction = _evened(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # This gives steps about as long as Adam's, so that the two can share a rate.
            length = group["lr"] * 0.2 * max(direction.shape) ** 0.5
            weight.mul_(1 - group["lr"] * _DECAY).sub_(direction.reshape_as(weight), alpha=length)


def _evened(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by five Newton-Schulz iterations."""
    if len(matrix) > matrix.shape[1]:
        return _evened(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with low_precision(matrix.device):
        for _ in range(5):
            gram = matrix @ matrix.T
            odd_terms = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            matrix = torch.addmm(matrix, odd_terms, matrix, beta=3.4445)
    return matrix
