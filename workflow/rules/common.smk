"""How jobs are started, and what the job graph knows of the project.

The graph needs only Snakemake and the standard library: everything else that it knows comes
from the file that the check writes.
"""

import contextlib
import functools
import glob
import hashlib
import json
import re
import shlex
import shutil
import time

import yaml
from snakemake.settings.types import DeploymentMethod

# Jobs import our package through a folder that holds nothing else, so that a conda
# environment can never pick up a library from the host.
LINKS = Path(".snakemake/ethosplat", hashlib.sha256(bytes(PACKAGE)).hexdigest()[:12]).absolute()
LINKS.mkdir(parents=True, exist_ok=True)
with contextlib.suppress(FileExistsError):
    (LINKS / "ethosplat").symlink_to(PACKAGE)
sys.path.insert(0, str(LINKS))

from ethosplat.project.watching import stamps
from ethosplat.store import paths


def peek(key):
    """Read a top-level setting before the check has run. The check reports a faulty file."""
    try:
        return (yaml.safe_load(Path("config/config.yaml").read_bytes()) | config).get(key)
    except (OSError, TypeError, yaml.YAMLError):
        return None


DEVICE = peek("device") if peek("device") in ("cpu", "cuda") else "auto"
CUDA = DEVICE == "cuda" or (DEVICE == "auto" and shutil.which("nvidia-smi") is not None)
ENV = str(PIPELINE / "envs" / ("cuda.yaml" if CUDA else "cpu.yaml"))
GPUS = int(CUDA)
USE_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method


def script(name, words=""):
    """The shell command that runs one of workflow/scripts/."""
    start = [
        f"PYTHONPATH={LINKS}",
        # Idle threads spin briefly. Sleeping at once halves the speed of small networks, and
        # spinning for long starves the jobs beside them.
        "GOMP_SPINCOUNT=30000",
        "KMP_BLOCKTIME=1",
        # Keep freed memory, or every large tensor is paged in afresh.
        "MALLOC_MMAP_THRESHOLD_=268435456",
        "MALLOC_TRIM_THRESHOLD_=536870912",
        "python" if USE_CONDA else sys.executable,
        str(PIPELINE / "workflow/scripts" / f"{name}.py"),
    ]
    command = shlex.join(["env", *start]).replace("{", "{{").replace("}", "}}")
    return f"{command} --device {DEVICE} --threads {{threads}} {words} 2> {{log:q}}"


def unfinished(pattern):
    """A wildcard constraint that passes over finished parts of a model.

    No rule can make those any more, so they are source files, and nothing retrains them.
    """
    pattern = str(pattern)
    start = pattern.index("{")
    files = glob.glob(re.sub(r"{\w+}", "*", pattern))
    return "".join(f"(?!{re.escape(file[start:])})" for file in files) + "[^/]+"


@functools.cache
def read_checked(version):
    return json.loads(paths.CHECKED.read_text(encoding="utf-8"))


def checked():
    """What the check found. Nothing that asks can start before the check has passed."""
    checkpoints.check.get()
    if CUDA:
        checkpoints.compile_gsplat.get()
    return read_checked(paths.CHECKED.stat().st_mtime_ns)


def after_check(pattern):
    """An input that the check writes beside its output, so that no rule names it."""

    def get_file(wildcards):
        checked()
        return str(pattern).format(**wildcards)

    return get_file


def get_chunk_threads(wildcards):
    """Chunks side by side use cores better than threads do, if there are enough of them."""
    return max(1, 4 // sum(r["chunks"] for r in checked()["recordings"].values()))


def rig_of(wildcards):
    return checked()["recordings"][wildcards.recording]["rig"]


def get_rig_files(wildcards):
    """The cameras, segmenter and settings of the job's rig, or of its recording's."""
    rig = wildcards.get("rig") or rig_of(wildcards)
    return [
        paths.rig_file(rig, "cameras.json"),
        paths.segmenter(checked()["model"], rig),
        paths.settings("masks"),
    ]


def get_floor(wildcards):
    return paths.rig_file(rig_of(wildcards), "floor.json")


def store(name, recording="{recording}"):
    """The file that a store's writer writes last."""
    return paths.store(recording, name) / "zarr.json"


def part(name):
    return paths.part("{recording}", name, "{chunk}")


CHUNK = "recording={wildcards.recording:q} chunk={wildcards.chunk}"
RECORDING = "recording={wildcards.recording:q}"


wildcard_constraints:
    recording="[^/]+",
    rig="[^/]+",
    chunk=r"\d+",
