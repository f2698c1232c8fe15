"""How every small network here is trained."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence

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

    Every training loop descends only when `backward` or `accepts` says so.
    """

    def __init__(self, network: nn.Module, iterations: int) -> None:
        self._network, self._iterations, self._skipped = network, iterations, 0
        self._parameters = [*network.parameters()]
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
        return self.accepts(loss)

    def accepts(self, loss: Tensor) -> bool:
        """Tell whether to follow the gradients that the network has, which are those of a loss."""
        gradients = [p.grad for p in self._parameters if p.grad is not None]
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
        self._parameters = [*network.parameters()]
        for parameter in self._parameters:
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
        self._descend(self._guard.backward(loss))

    def follow(self, loss: Tensor, gradients: Sequence[Tensor]) -> None:
        """`step`, if each parameter's gradient is known already."""
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = torch.empty_like(parameter).copy_(gradient)  # Adam needs one layout.
        self._descend(self._guard.accepts(loss))

    def _descend(self, sound: bool) -> None:
        if sound:
            nn.utils.clip_grads_with_norm_(self._parameters, 1.0, self._guard.norm, True)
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
        alike = defaultdict[int, list[tuple[Tensor, Tensor]]](list)
        for weight in group["params"]:
            if "momentum" not in (state := self.state[weight]):
                state["momentum"] = torch.zeros_like(weight)
            momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            matrix = weight.grad.lerp(momentum, _MOMENTUM).flatten(1)
            alike[min(matrix.shape)].append((weight, matrix))
        for pairs in alike.values():
            weights, matrices = zip(*pairs, strict=True)
            for weight, direction in zip(weights, _orthogonalize(matrices), strict=True):
                # This gives steps about as long as Adam's, so that the two can share a rate.
                length = group["lr"] * 0.2 * max(direction.shape) ** 0.5
                weight.mul_(1 - group["lr"] * _DECAY)
                weight.sub_(direction.reshape_as(weight), alpha=length)


def _orthogonalize(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Bring all singular values near 1, by five Newton-Schulz iterations.

    The matrices have the same shorter side. Zeros along the other change nothing, so they make
    one batch.
    """
    tall = [own if len(own) > own.shape[1] else own.T for own in matrices]
    batch = nn.utils.rnn.pad_sequence(tall, batch_first=True).mT
    batch = batch / batch.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    with low_precision(batch.device):
        for _ in range(5):
            gram = batch @ batch.mT
            odd_terms = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            batch = torch.baddbmm(batch, odd_terms, batch, beta=3.4445)
    return [
        wide[:, : len(own)].T if len(own) > own.shape[1] else wide[:, : own.shape[1]]
        for wide, own in zip(batch, matrices, strict=True)
    ]
