"""The choice of device, threads and precision."""

import torch

from ethosplat.devices import choose_device
from ethosplat.errors import InputError


def pick_device(name: str) -> torch.device:
    """Resolve ``auto`` by probing the GPU. One that is asked for and missing is an error."""
    device = torch.device(choose_device(name) if name == "auto" else name)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise InputError(
            "`device` is cuda, but PyTorch finds no GPU on this machine. "
            "Run on a GPU node, or set `device: auto` in config/config.yaml."
        )
    return device


def low_precision(device: torch.device) -> torch.autocast:
    """Return a context that runs networks in bfloat16 where the hardware has it natively."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=native)
