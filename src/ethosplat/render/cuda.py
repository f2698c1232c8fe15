"""The GPU renderer: gsplat."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

from ethosplat.devices import NO_GSPLAT
from ethosplat.errors import InputError
from ethosplat.render.gaussians import BLUR, NEAR, Gaussians

_MOST_COMPILERS = 8  # Each may take 4 GB.
_LIBRARY = "gsplat_cuda/gsplat_cuda.so"  # in the build's folder


@cache
def build_folder() -> Path:
    """Return where kernels for this machine's GPU are kept, and have PyTorch build there.

    Each architecture and environment has its own folder. In a shared one, jobs would rebuild the
    kernels under each other.
    """
    root = Path(os.environ.get("TORCH_EXTENSIONS_DIR", "~/.cache/torch_extensions")).expanduser()
    if not os.environ.get("TORCH_CUDA_ARCH_LIST"):
        if not torch.cuda.is_available():
            raise InputError(
                "PyTorch finds no GPU to build gsplat for. Run this on a GPU node, or name the "
                "architectures, as in TORCH_CUDA_ARCH_LIST=9.0."
            )
        os.environ["TORCH_CUDA_ARCH_LIST"] = "{}.{}".format(*torch.cuda.get_device_capability())
    environment = f"{zlib.crc32(os.fsencode(sys.prefix)):08x}"
    name = f"ethosplat-{environment}-{torch.__version__}-{os.environ['TORCH_CUDA_ARCH_LIST']}"
    name = re.sub(r"[^\w.-]", "_", name)
    folder = root if root.name == name else root / name  # A child process inherits the folder.
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["TORCH_EXTENSIONS_DIR"] = str(folder)
    return folder


def is_built() -> bool:
    """Tell whether gsplat finds its kernels in one of the two places where it looks."""
    return bool(find_spec("gsplat")) and (
        bool(find_spec("gsplat.csrc")) or (build_folder() / _LIBRARY).exists()
    )


@cache
def compile_kernels() -> None:
    """Build gsplat's CUDA kernels, or load them if they are built.

    The first build takes minutes. gsplat deletes PyTorch's lock, so jobs take turns under ours.
    """
    # pip puts ninja beside Python, which is not on the PATH unless its environment is activated.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    os.environ.setdefault("MAX_JOBS", str(min(len(os.sched_getaffinity(0)), _MOST_COMPILERS)))
    _prefer_conda_toolkit()
    try:
        with (build_folder() / "turn.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _resume_build(build_folder() / _LIBRARY)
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


def _prefer_conda_toolkit() -> None:
    """Use the environment's own toolkit if it has one, whichever other the machine names.

    conda keeps the headers under ``targets/``, where only nvcc looks by itself.
    """
    for header in Path(sys.prefix).glob("targets/*/include/cuda_runtime.h"):
        if Path(sys.prefix, "bin/nvcc").exists():
            os.environ.update(CUDA_HOME=sys.prefix, CUDA_INC_PATH=str(header.parent))
            if builder := sys.modules.get("torch.utils.cpp_extension"):  # It looks only once.
                builder.CUDA_HOME = sys.prefix  # type: ignore[attr-defined]


def _resume_build(library: Path) -> None:
    """Finish a build that was cut short, which gsplat would delete. If this fails, it does."""
    if not library.exists() and library.with_name("build.ninja").exists() and shutil.which("ninja"):
        command = ["ninja", "-j", os.environ["MAX_JOBS"]]
        subprocess.run(command, cwd=library.parent, check=False)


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
