"""Check the GPU path against the CPU path, and time both: ``python -m ethosplat.gpucheck``.

It makes its own inputs. Build gsplat first with ``--compile``. The last line of output is JSON,
and the exit status is 1 on a mismatch.
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from ethosplat.errors import InputError
from ethosplat.gpucheck import kernels
from ethosplat.render.cuda import compile_kernels, is_built
from ethosplat.wording import suggest


def main(argv: list[str] | None = None) -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m ethosplat.gpucheck", description=__doc__)
    parser.add_argument("--compile", action="store_true", help="only build gsplat's kernels")
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses on CPU tensors"
    )
    parser.add_argument(
        "--stages",
        nargs="*",
        metavar="STAGE",
        help="also run these stages, or all, on a small synthetic project",
    )
    parser.add_argument("--folder", type=Path, help="keep that project here, to go on with it")
    masks = parser.add_mutually_exclusive_group()
    masks.add_argument("--offline", action="store_true", help="import masks, and need no SAM2")
    masks.add_argument(
        "--segmenter", type=Path, help="use this file from an earlier check, and need no SAM2"
    )
    options = parser.parse_args(argv)
    if options.stages is None and (options.folder or options.offline or options.segmenter):
        parser.error("--folder, --offline and --segmenter go with --stages")
    try:
        if options.compile:
            compile_kernels()
            print("gsplat's kernels are built.")
            return
        if options.device == "cuda":
            _require_gpu()
        _require_known(options.stages or [], options.segmenter)
        summary = kernels.check(torch.device(options.device))
        if options.stages is not None:
            rows = summary["stages"] = _check_stages(options)
            summary["ok"] &= all(row["ok"] for row in rows.values() if row)
            summary["ok"] &= all(rows[name] for name in options.stages)
    except InputError as error:
        sys.exit(str(error))
    print(json.dumps(summary))
    if not summary["ok"]:
        sys.exit(1)


def _check_stages(options: argparse.Namespace) -> dict[str, Any]:
    from ethosplat.gpucheck.stages import check_stages  # The kernels need only torch and numba.

    with TemporaryDirectory(prefix="ethosplat-gpucheck-") as temporary:
        folder = (options.folder or Path(temporary)).absolute()
        return check_stages(
            folder, options.device, options.stages, options.offline, options.segmenter
        )


def _require_known(stages: list[str], segmenter: Path | None) -> None:
    if segmenter and not segmenter.is_file():
        raise InputError(f"{segmenter} is no file. Name the segmenter of an earlier check.")
    for name in stages:
        from ethosplat.stages.table import STAGES

        if name not in STAGES:
            raise InputError(f"There is no stage `{name}`. {suggest(name, STAGES)}")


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
