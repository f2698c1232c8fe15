"""How every small network here is trained."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

_WARMUP, _MIN_SIDE = 20, 16


class Optimizer:
    """Muon for the hidden layers and Adam for the rest, at a rate that falls to zero.

    Runs last minutes, and in so few iterations Muon gets much further than Adam alone.
    """

    def __init__(self, network: nn.Module, rate: float, iterations: int) -> None:
        self.iterations, self.done, self._rate = iterations, 0, rate
        self._network, self._hidden, rest = network, {}, []
        for parameter in network.parameters():
            if parameter.ndim > 1 and min(len(parameter), parameter[0].numel()) >= _MIN_SIDE:
                # Muon takes only matrices, so it gets one that shares a convolution's memory.
                self._hidden[parameter] = _matrix(parameter.detach())
            else:
                rest.append(parameter)
        matrices = list(self._hidden.values())
        self._parts = {
            "muon": torch.optim.Muon(matrices, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
            "adam": torch.optim.Adam(rest, betas=(0.9, 0.99), fused=True),
        }

    def step(self, loss: Tensor) -> None:
        """Descend once."""
        self._network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0, foreach=True)
        for parameter, matrix in self._hidden.items():
            assert parameter.grad is not None
            matrix.grad = _matrix(parameter.grad)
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


def _matrix(weight: Tensor) -> Tensor:
    """View a linear layer's weight, or a channels-last convolution's, as one row per output."""
    return weight.movedim(1, -1).view(len(weight), -1)
