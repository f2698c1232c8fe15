"""The choice of device, threads and precision."""

import torch

from ethosplat.errors import InputError


def pick_device(name: str) -> torch.device:
    """Resolve ``auto``, ``cpu`` or ``cuda``. A GPU that is asked for and missing is an error."""
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise InputError(
            "`device` is cuda, but PyTorch finds no GPU on this machine. "
            "Run on a GPU node, or set `device: auto` in config/config.yaml."
        )
    return torch.device("cpu")


def low_precision(device: torch.device) -> torch.autocast:
    """Return a context that runs networks in bfloat16 where the hardware has it natively."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=native)
