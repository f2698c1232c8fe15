"""Fresh copies of two versions of ethosplat, whose whole commands are timed."""

import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support.relative import HERE

RELEASED = "eff0571"
_CLONE = Path(__file__).resolve().parents[2]
# What keeps PyTorch, numba, OpenCV, NumPy and their libraries from using AVX-512.
_AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
_HAS_BFLOAT16 = "torch.cpu._is_avx512_bf16_supported()"  # No variable changes its answer.


class Version(NamedTuple):
    """A copy of the source, which runs with this Python's libraries."""

    name: str
    folder: Path
    variables: dict[str, str]

    def seconds(self, *words: object) -> float:
        """Run one of its commands, and return the time from its start to its end."""
        variables = os.environ | self.variables | {"PYTHONPATH": str(self.folder / "src")}
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        command = [sys.executable, "-m", "ethosplat", *map(str, words)]
        started = time.perf_counter()
        subprocess.run(command, env=variables, check=True, stdout=sys.stderr)
        return time.perf_counter() - started


def copy_versions(folder: Path, avx2: bool = False) -> list[Version]:
    """Copy the released version and the working tree, with no compiled kernels."""
    released, ours = (
        Version(name, folder / name, _AVX2 if avx2 else {}) for name in ("released", "ours")
    )
    shutil.rmtree(folder, ignore_errors=True)
    released.folder.mkdir(parents=True)
    subprocess.run(["tar", "-x"], input=_git("archive", RELEASED), cwd=released.folder, check=True)
    for name in _git("ls-files").decode().splitlines():
        (ours.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(_CLONE / name, ours.folder / name)
    for file in folder.glob("*/src/**/*.py") if avx2 else ():
        file.write_text(file.read_text().replace(_HAS_BFLOAT16, "False"))
    return [released, ours]


def _git(*words: str) -> bytes:
    return subprocess.run(["git", *words], cwd=_CLONE, check=True, stdout=subprocess.PIPE).stdout


def job_seconds(project: Path) -> Counter[str]:
    """Sum the time of each rule's jobs, from their logs."""
    seconds: Counter[str] = Counter()
    logs = project / HERE.log("any").parent
    for log in logs.rglob("*.log"):
        if log.name != "workflow.log" and (done := re.findall(r"done in (\S+) s", log.read_text())):
            seconds[log.relative_to(logs).parts[0].removesuffix(".log")] += float(done[-1])
    return seconds
