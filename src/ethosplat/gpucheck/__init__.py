"""Check the GPU path against the CPU path, and time both: ``python -m ethosplat.gpucheck``.

It makes its own inputs. Build gsplat first with ``--compile``. The last line of output is JSON,
and the exit status is 1 on a mismatch.
"""

import argparse
import json
import sys

import torch

from ethosplat.errors import InputError
from ethosplat.gpucheck import kernels
from ethosplat.render.cuda import compile_kernels, is_built


def main(argv: list[str] | None = None) -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m ethosplat.gpucheck", description=__doc__)
    parser.add_argument("--compile", action="store_true", help="only build gsplat's kernels")
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses on CPU tensors"
    )
    options = parser.parse_args(argv)
    try:
        if options.compile:
            compile_kernels()
            print("gsplat's kernels are built.")
            return
        if options.device == "cuda":
            _require_gpu()
        summary = kernels.check(torch.device(options.device))
    except InputError as error:
        sys.exit(str(error))
    print(json.dumps(summary))
    if not summary["ok"]:
        sys.exit(1)


def _require_gpu() -> None:
    if not torch.cuda.is_available():
        raise InputError(
            "PyTorch finds no GPU on this machine. Run this on a GPU node, "
            "or rehearse it with `--device cpu`."
        )
    if not is_built():
        raise InputError(
            "gsplat's kernels are not built. Run `python -m ethosplat.gpucheck --compile` first."
        )
