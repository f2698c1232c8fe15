"""How jobs are started, what they ask for, and in which order they go."""

import shlex

from snakemake.deployment.conda import Conda
from snakemake.exceptions import IncompleteCheckpointException

from ethosplat.devices import has_gpu
from ethosplat.stages.processes import python_of_jobs, start_server, stop_server, warm_up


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
NEEDS = yaml.safe_load((PIPELINE / "profiles/slurm/resources.yaml").read_bytes())
FIRST = 100_000  # The priority of jobs that many others wait for.
IN_TURN = 10_000  # That of the last recording's chunks. Below it, seconds of waiting work count.
FEEDING = 4  # threads of a chunk's job on a GPU, which one core cannot feed
# Only the check counts the cards. So their sum is fixed here, and it decides a job's share.
ALL_CARDS = 100_000
if GPU_IN_QUESTION:
    workflow.register_resource("gpu_share", ALL_CARDS)
JOB = [*python_of_jobs(PROJECT, USE_CONDA), str(PIPELINE / "workflow/scripts/job.py")]
JOB += [str(PROJECT.root), RUN.name]


def start_local_jobs():
    """Let jobs start at once: forked from one process, and with no limit on their rate."""
    activated = None
    if USE_CONDA:
        environment = next(iter(workflow.dag.conda_envs.values())).address
        shellcmd = Conda(prefix_path=workflow.conda_base_path).shellcmd
        activated = functools.partial(shellcmd, environment)
    start_server(RUN, activated)
    is_first = not PROJECT.model_file("", "").exists()
    compiles = any(job.rule.name == "compile" for job in workflow.dag.needrun_jobs())
    if is_first and not compiles and (workflow.resource_settings.cores or 1) > 1:
        warm_up()
    # The default limit spares a cluster's queue. Each job would leave it a timer, which has every
    # waiting job weighed again once a second.
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if limit and limit.max_jobs >= 100 * limit.timespan:
        workflow.scheduler.job_rate_limiter = None


def script(online=False):
    """The shell command of every job. A rule says which in its `arguments`."""
    command = shlex.join(["exec", "env", *([] if online else ["HF_HUB_OFFLINE=1"]), *JOB])
    command = command.replace("{", "{{").replace("}", "}}")
    return command + " {threads} {params.arguments:q} 2> {log:q}"


def arguments(job, get=lambda wildcards: {}):
    """A job's name, which may hold wildcards, and what else it is told."""
    return lambda wildcards: [job.format(**wildcards), json.dumps(get(wildcards))]


def log_file(name):
    """An absolute path, so that a failure says where to look. A brace would be a wildcard."""
    return PROJECT.log(name) if re.search("[{}]", str(Path.cwd())) else PROJECT.log(name).absolute()


def foreknown(gate="admit"):
    """A dry run asks for the resources of jobs that are yet to be scheduled."""
    try:
        return schedule(gate)
    except IncompleteCheckpointException:
        if not workflow.output_settings.dryrun:
            raise


def row_of(name, wildcards):
    """Name a job's row of resources. Some do far less than their rule may, and need no GPU."""
    if STAGES.get(name, SEAL).copies and foreknown():
        return "copy_" * foreknown()["recordings"][wildcards.recording]["in_group"] + name
    return "probe_embed" if name == "embed" and not (foreknown() or {}).get("renders") else name


def needs(name):
    """A rule's resources: see profiles/slurm/resources.yaml."""

    def table(wildcards):
        return NEEDS[row_of(name, wildcards)]

    def size(wildcards, kind):
        if kind not in table(wildcards).get("grows", []) or not foreknown():
            return 0
        recordings = foreknown()["recordings"]
        names = [wildcards.recording] if wildcards.get("recording") else recordings
        return max(recordings[name]["sizes"][kind] for name in names)

    def mem_mb(wildcards, attempt):
        factor = max(1, size(wildcards, "views"), size(wildcards, "length") / 10)
        factor *= max(1, size(wildcards, "animals"))
        tracking = 2000 * bool(size(wildcards, "tracked"))
        return round((table(wildcards)["mem_mb"] * factor + tracking) * 2 ** (attempt - 1))

    def runtime(wildcards, attempt):
        factor = max(1, size(wildcards, "views")) * max(1, size(wildcards, "chunk"))
        factor *= max(1, size(wildcards, "length")) * max(1, size(wildcards, "animals"))
        tracking = size(wildcards, "tracked") * (0.2 if DEVICE == "cuda" else 4) / 60
        return round((table(wildcards)["minutes"] * factor + tracking) * 2 ** (attempt - 1))

    def gpu_share(wildcards):
        cards = (foreknown("check") or {}).get("cards")
        return ALL_CARDS // cards["jobs"] if cards and "gpu" in table(wildcards) else 0

    gpu = {"gpu": lambda wildcards: int(may_use_gpu() and "gpu" in table(wildcards))}
    gpu |= {"gpu_share": gpu_share} if name in STAGES else {}
    asks = GPU_IN_QUESTION and "gpu" in NEEDS[name]
    return {"mem_mb": mem_mb, "runtime": runtime} | (gpu if asks else {})


def shared_cores(stage):
    """Jobs side by side use cores better than threads do, so only few jobs get several each."""

    def get_threads(wildcards):
        planned = foreknown(gate_of(stage))
        if not planned or row_of(stage.name, wildcards) != stage.name:
            return 1
        fewest = FEEDING if planned["device"] == "cuda" and feeds_gpu else 1
        if not runs_here():
            return fewest  # A job that asks for more cores than a node has would wait forever.
        cores = workflow.resource_settings.cores or 1
        jobs = planned["counts"].get(stage.name, 1) * (1 if runs_alone else 2)
        if stage.name == "screen" and (left := jobs % cores):
            # All else waits for the screen, so the jobs of its last round share all the cores.
            names = [name for name in planned["jobs"] if name.startswith("screen/")]
            jobs = left if f"screen/{wildcards.recording}" in names[-left:] else jobs
        return max(fewest, min(stage.threads, cores // jobs))

    # The measures and pictures that follow the splats leave half the cores to each other.
    runs_alone = stage.early or stage.urgent or stage.store
    feeds_gpu = stage.store and "gpu" in NEEDS[stage.name]
    return get_threads


def in_turn(stage, pattern):
    """First the jobs that many wait for, and last those with the least work waiting for them.

    Recordings are finished in the sheet's order, so that their temporary data is soon used up.
    """

    def get_priority(wildcards):
        if stage.name not in ("separate", "masks", "splat"):
            return min(round(scheduled(pattern, wildcards).get("ahead", 0)), IN_TURN)
        recordings = schedule("admit")["recordings"]
        turn = len(recordings) - recordings[wildcards.recording]["rank"]
        return IN_TURN + 2 * turn + bool(stage.uses_up)

    return FIRST if stage.urgent else get_priority
