"""The steps by which `devices` tries the GPU. One that fails prints why as its last line."""

import re
import sys
from collections.abc import Callable

import torch

from ethosplat.errors import InputError
from ethosplat.render.cuda import compile_kernels


def start() -> None:
    """Require a card that this PyTorch can drive."""
    advice = "Install a PyTorch that suits the card and its driver: see pytorch.org/get-started."
    if torch.version.cuda is None:
        raise InputError(f"PyTorch {torch.__version__} is built without CUDA. {advice}")
    if not torch.cuda.is_available():
        raise InputError(
            "PyTorch finds no GPU. Check CUDA_VISIBLE_DEVICES, and that `nvidia-smi` lists a card "
            f"and CUDA {torch.version.cuda} or later. If not, update the driver, or install a "
            "PyTorch for an earlier CUDA."
        )
    major, minor = torch.cuda.get_device_capability()
    built = torch.cuda.get_arch_list()
    if not any(_runs_on(code, major, minor) for code in built):
        raise InputError(
            f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()} "
            f"(sm_{major}{minor}), only for {', '.join(built)}. {advice}"
        )
    torch.ones(1, device="cuda").sum().item()


def _runs_on(code: str, major: int, minor: int) -> bool:
    """A card runs earlier binaries of its own generation, and compiles any earlier PTX."""
    version = divmod(int(re.sub(r"\D", "", code)), 10)
    return version <= (major, minor) and (code.startswith("compute") or version[0] == major)


def compare(device: str = "cuda") -> None:
    """Require the CPU's results of every kind of kernel that the jobs run."""
    from ethosplat.gpucheck.kernels import check_briefly

    checks = check_briefly(torch.device(device))
    if wrong := [name for name, result in checks.items() if not result["ok"]]:
        raise InputError(
            f"its results differ from the CPU's ({', '.join(wrong)}). Check the card and its "
            "driver, and see `python -m ethosplat.gpucheck`."
        )


def main(step: str) -> int:
    """Run a step, and return the exit status."""
    steps: dict[str, Callable[[], None]] = {
        "start": start,
        "build": compile_kernels,
        "compare": compare,
    }
    try:
        steps[step]()
    except InputError as error:
        print(error)
    except Exception as error:  # Drivers and compilers raise errors of every kind.
        finding = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        remedy = "Check the driver and the free memory with `nvidia-smi`."
        if step == "build":
            remedy = (
                f"Set CUDA_HOME to a toolkit for CUDA {torch.version.cuda}. "
                "`python -m ethosplat.gpucheck --compile` shows the compiler's output."
            )
        print(f"its probe failed in the step `{step}` ({finding}). {remedy}")
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
