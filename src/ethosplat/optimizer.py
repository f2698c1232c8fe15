"""How every small network here is trained."""

import logging
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from ethosplat.compute import low_precision
from ethosplat.networks import dump_state, load_state

log = logging.getLogger(__name__)

_WARMUP = 20  # iterations over which the rate rises
_MIN_SIDE = 16  # rows and columns of the smallest matrix that Muon trains
_MOMENTUM = 0.95  # Muon's
_DECAY = 0.02  # of Muon's weights, per unit of the rate
_MOST_SKIPPED = 0.25  # Of the iterations. With more, the network is not the one asked for.


class Guard:
    """Keeps a batch whose loss or gradient is not finite from leaving any trace in a network.

    Every training loop descends only when `backward` says so.
    """

    def __init__(self, network: nn.Module, iterations: int) -> None:
        self._network, self._iterations, self._skipped = network, iterations, 0
        self.norm = torch.zeros(())
        """The length of the last gradient."""
        self.keep_statistics()

    def keep_statistics(self) -> None:
        """Copy the running statistics of batch normalization, which a forward pass changes."""
        layers = [m for m in self._network.modules() if isinstance(m, nn.BatchNorm2d)]
        self._statistics = [(own, own.clone()) for layer in layers for own in layer.buffers()]

    def backward(self, loss: Tensor) -> bool:
        """Replace the network's gradients with those of a loss, and tell whether to follow them."""
        self._network.zero_grad()
        loss.backward()
        gradients = [p.grad for p in self._network.parameters() if p.grad is not None]
        self.norm = nn.utils.get_total_norm(gradients, foreach=True)
        sound = bool(loss.isfinite() & self.norm.isfinite())
        for own, kept in self._statistics:
            kept.copy_(own) if sound else own.copy_(kept)
        if not sound:
            self._skipped += 1
            log.warning("skipped a batch whose loss or gradient is not finite")
        if self._skipped > max(_MOST_SKIPPED * self._iterations, 1):
            raise FloatingPointError(
                f"Training stopped, as {self._skipped} of {self._iterations} batches gave a loss "
                "or gradient that is not finite. Try `device: cpu`, or another `model.seed`."
            )
        return sound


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
        self._guard = Guard(network, iterations)

    def step(self, loss: Tensor) -> None:
        """Descend once. A batch that the `Guard` refuses counts as done."""
        if self._guard.backward(loss):
            nn.utils.clip_grads_with_norm_(self._network.parameters(), 1.0, self._guard.norm, True)
            share = min((self.done + 1) / _WARMUP, 1, 1.3 * (1 - self.done / self.iterations))
            for part in self._parts.values():
                part.param_groups[0]["lr"] = self._rate * share
                part.step()
        self.done += 1

    def state(self) -> dict[str, np.ndarray]:
        """Return everything that `restore` needs to go on exactly from here, weights included."""
        arrays = dump_state(self._network, "network/")
        for kind, part in self._parts.items():
            for index, moments in part.state_dict()["state"].items():
                for name, value in moments.items():
                    arrays[f"{kind}/{index}/{name}"] = value.cpu().numpy().copy()
        return arrays | {"done": np.array(self.done)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Invert `state`."""
        load_state(self._network, state, "The checkpoint", "network/")
        self.done = int(state["done"])
        self._guard.keep_statistics()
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
            direction = _orthogonalize(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # This gives steps about as long as Adam's, so that the two can share a rate.
            length = group["lr"] * 0.2 * max(direction.shape) ** 0.5
            weight.mul_(1 - group["lr"] * _DECAY).sub_(direction.reshape_as(weight), alpha=length)


def _orthogonalize(matrix: Tensor) -> Tensor:
    """Bring all singular values near 1, by five Newton-Schulz iterations."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    with low_precision(matrix.device):
        for _ in range(5):
            gram = matrix @ matrix.T
            odd_terms = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            matrix = torch.addmm(matrix, odd_terms, matrix, beta=3.4445)
    return matrix
