"""How jobs are started, what they ask for, and in which order they go."""

import fcntl
import shlex
import time

from snakemake.exceptions import IncompleteCheckpointException
from snakemake.settings.types import DeploymentMethod

from ethosplat.devices import has_gpu


def runs_here():
    """Whether jobs run where the workflow does. That is known only once the rules are read."""
    return workflow.is_main_process and workflow.local_exec


def may_use_gpu():
    """A cluster's nodes cannot be seen from its login node, so there `auto` means the CPU."""
    return DEVICE == "cuda" or (GPU_IN_QUESTION and runs_here())


def get_environment(wildcards):
    return str(PIPELINE / "envs" / ("cuda.yaml" if may_use_gpu() else "cpu.yaml"))


DEVICE = peek("device") if peek("device") in ("cpu", "cuda") else "auto"
GPU_IN_QUESTION = DEVICE == "cuda" or (DEVICE == "auto" and has_gpu())
ENV = get_environment
USE_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
NEEDS = yaml.safe_load((PIPELINE / "profiles/slurm/resources.yaml").read_bytes())

CHUNK = "recording={wildcards.recording:q} chunk={wildcards.chunk}"
RECORDING = "recording={wildcards.recording:q}"
RIG = "rig={wildcards.rig:q}"
EARLY = " plan=candidates"

# A workflow that is killed leaves Snakemake's locks behind, but not this one. Whoever gets it
# knows that those are stale. On a disk without such locks, `--unlock` is the way.
if workflow.is_main_process:
    RUNNING = (LINKS.parent / "running.lock").open("a")
    with contextlib.suppress(OSError):
        fcntl.flock(RUNNING, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for stale in Path(".snakemake/locks").glob("*.lock"):
            stale.unlink()


onstart:
    # A chunk's job skips work that its receipt vouches for, unless the user forces it.
    paths.FORCED.unlink(missing_ok=True)
    if workflow.dag_settings.forceall or workflow.dag_settings.forcerun:
        paths.FORCED.parent.mkdir(parents=True, exist_ok=True)
        paths.FORCED.write_text(str(time.time_ns()))


def script(name, words="", online=False):
    """The shell command that runs one of workflow/scripts/."""
    start = [
        f"PYTHONPATH={LINKS}",
        *([] if online else ["HF_HUB_OFFLINE=1"]),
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
    command = shlex.join(["exec", "env", *start]).replace("{", "{{").replace("}", "}}")
    device = DEVICE if "gpu" in NEEDS.get(name, {}) else "cpu"
    return f"{command} --device {device} --threads {{threads}} {words} 2> {{log:q}}"


def log_file(name):
    """An absolute path, so that a failure says where to look. A brace would be a wildcard."""
    return paths.log(name) if re.search("[{}]", str(Path.cwd())) else paths.log(name).absolute()


def awaits_plan():
    """A dry run asks for the resources of jobs whose plan is yet to be written."""
    try:
        admitted()
    except IncompleteCheckpointException:
        return workflow.output_settings.dryrun
    return False


def needs(name):
    """A rule's resources: see profiles/slurm/resources.yaml."""
    table = NEEDS[name]

    def size(wildcards, kind):
        if kind not in table.get("grows", []) or awaits_plan():
            return 0
        names = [wildcards.recording] if wildcards.get("recording") else admitted()["recordings"]
        return max(about(name)["work"][kind] for name in names)

    def mem_mb(wildcards, attempt):
        factor = max(1, size(wildcards, "views"), size(wildcards, "length") / 10)
        tracking = 2000 * bool(size(wildcards, "tracked"))
        return round((table["mem_mb"] * factor + tracking) * 2 ** (attempt - 1))

    def runtime(wildcards, attempt):
        factor = max(1, size(wildcards, "views")) * max(1, size(wildcards, "chunk"))
        factor *= max(1, size(wildcards, "length"))
        tracking = size(wildcards, "tracked") * (0.2 if DEVICE == "cuda" else 4) / 60
        return round((table["minutes"] * factor + tracking) * 2 ** (attempt - 1))

    gpu = {"gpu": lambda wildcards: int(may_use_gpu())} if GPU_IN_QUESTION and "gpu" in table else {}
    return {"mem_mb": mem_mb, "runtime": runtime} | gpu


def get_chunk_threads(wildcards):
    """Chunks side by side use cores better than threads do, but one core cannot feed a GPU.

    Jobs that train keep to one thread, so that the model is the same on any number of cores.
    """
    if awaits_plan():
        return 1
    if checked()["device"] == "cuda":
        return 4
    if not runs_here():
        return 1  # A job that asks for more cores than a node has would wait forever.
    chunks = sum(recording["chunks"] for recording in admitted()["recordings"].values())
    return max(1, min(4, workflow.resource_settings.cores or 1) // chunks)


def in_turn(stage):
    """Finish recordings in the sheet's order, so that their temporary data is soon used up."""

    def get_priority(wildcards):
        recordings = admitted()["recordings"]
        return 3 * (len(recordings) - recordings[wildcards.recording]["rank"]) + stage

    return get_priority


FIRST = 10_000  # Jobs that many others wait for.
