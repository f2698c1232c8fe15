"""The GPU renderer: gsplat."""

import fcntl
import os
import re
import shutil
import sys
import sysconfig
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from ethosplat.devices import NO_GSPLAT
from ethosplat.errors import InputError
from ethosplat.render.gaussians import BLUR, NEAR, Gaussians


@cache
def build_folder() -> Path:
    """Return where kernels for this machine's GPU are kept, and have PyTorch build there.

    Each architecture has its own folder. In a shared one, jobs on unlike GPUs would rebuild the
    kernels under each other.
    """
    root = os.environ.get("TORCH_EXTENSIONS_DIR", "~/.cache/torch_extensions")
    if not os.environ.get("TORCH_CUDA_ARCH_LIST"):
        os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
    python = sys.implementation.cache_tag
    name = f"ethosplat-{python}-{torch.__version__}-{os.environ['TORCH_CUDA_ARCH_LIST']}"
    folder = Path(root).expanduser() / re.sub(r"[^\w.-]", "_", name)
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["TORCH_EXTENSIONS_DIR"] = str(folder)
    return folder


@cache
def compile_kernels() -> None:
    """Build gsplat's CUDA kernels, or load them if they are built.

    The first build takes minutes. gsplat deletes PyTorch's lock, so jobs take turns under ours.
    """
    # pip puts ninja beside Python, which is not on the PATH unless its environment is activated.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    try:
        with (build_folder() / "turn.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            from gsplat.cuda import _backend
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("gsplat"):
            raise InputError(f"gsplat lacks a package. Run: pip install {error.name}.") from error
        raise InputError(NO_GSPLAT) from error
    except RuntimeError as error:
        if shutil.which("ninja"):
            raise
        raise InputError("gsplat finds no ninja to build with. Run: pip install ninja.") from error
    if _backend._C is None:
        raise InputError(
            "gsplat finds no nvcc to compile its kernels with. Install the toolkit of CUDA "
            f"{torch.version.cuda}, and set CUDA_HOME to its folder."
        )


def render(
    gaussians: Gaussians, viewmats: Tensor, intrinsics: Tensor, width: int, height: int
) -> tuple[Tensor, Tensor]:
    """Render a batch of contiguous float32 inputs, as `renderer.render` describes."""
    compile_kernels()
    from gsplat import rasterization

    # Most of an animal's Gaussians are in every view, so packing would only add a pass.
    rgb, alpha, _ = rasterization(
        *gaussians, viewmats, intrinsics, width, height, near_plane=NEAR, eps2d=BLUR, packed=False
    )
    return rgb, alpha[..., 0]
