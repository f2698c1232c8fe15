"""The choice of device, threads and precision."""

import torch

from ethosplat.devices import choose_device
from ethosplat.errors import InputError
from ethosplat.fixedpoint.kernel import has_feature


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
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=_has_bfloat16(device))


def in_fixed_point(device: torch.device) -> bool:
    """Tell whether the frozen networks that see every step run in 16-bit integers."""
    return device.type == "cpu" and has_feature("avx2")


def precision(device: torch.device) -> str:
    """Name the numbers that those networks multiply."""
    return "int16" if in_fixed_point(device) else float_precision(device)


def float_precision(device: torch.device) -> str:
    """Name the numbers that a network multiplies under `low_precision`."""
    return "bfloat16" if _has_bfloat16(device) else "float32"


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
