"""A network's weights as plain arrays, which is how every model file holds them."""

from collections.abc import Mapping
from os import PathLike
from typing import TypeVar

import numpy as np
import torch

from ethosplat.errors import InputError

_Network = TypeVar("_Network", bound=torch.nn.Module)


def dump_state(network: torch.nn.Module, prefix: str = "") -> dict[str, np.ndarray]:
    """Copy a network's weights and buffers, putting ``prefix`` before their names."""
    return {prefix + name: own.cpu().numpy().copy() for name, own in network.state_dict().items()}


def load_state(
    network: _Network, arrays: Mapping[str, np.ndarray], file: str | PathLike[str], prefix: str = ""
) -> _Network:
    """Invert `dump_state`. Arrays that do not fit the network are an error that names ``file``."""
    state = {
        k.removeprefix(prefix): torch.tensor(arrays[k]) for k in arrays if k.startswith(prefix)
    }
    expected = {name: own.shape for name, own in network.state_dict().items()}
    if {name: own.shape for name, own in state.items()} != expected:
        raise InputError(
            f"{file} does not hold this version's network. Delete it to train it again, or set a "
            "new `model.name` in config/config.yaml."
        )
    network.load_state_dict(state)
    return network
