"""Timing the workflow's own jobs on six 2048 x 1536 H.264 streams.

Jobs run in workers that have already loaded and compiled everything, one thread each, as
Snakemake runs a long recording's chunks side by side.
"""

import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import torch
from support import projects
from support.relative import HERE

from ethosplat.embedding.basis import Basis
from ethosplat.embedding.embedder import Embedder
from ethosplat.masks.masking import mask_steps
from ethosplat.masks.methods import open_segmenter
from ethosplat.project.frames import read_steps
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.render.gaussians import Gaussians
from ethosplat.stages.execute import execute
from ethosplat.stages.job import Job, jobs_of
from ethosplat.stages.table import STAGES
from ethosplat.stages.warmup import compile_kernels
from ethosplat.store.arrays import Store
from ethosplat.synthetic.cohort import film_recording, write_rig
from ethosplat.synthetic.studio import Studio
from ethosplat.threads import limit_threads

NAME, CHUNKS, CHUNK_STEPS = "mouse1", 2, 300
STEPS = CHUNKS * CHUNK_STEPS
_STAGES = ("masks", "track", "splat", "measure", "embed", "behavior")


def prepare(project: Path) -> Path:
    """Film one piece, repeat it for each chunk, and run the workflow once to get a model.

    Only the training is shortened, which does not change the cost of a step.
    """
    if not (project / NAME / "labels.csv").exists():
        studio = Studio(size=(2048, 1536), fps=30)
        write_rig(project, studio)
        film_recording(project, 1, CHUNK_STEPS, studio=studio)
    for video in (project / NAME).glob("*.mp4"):
        for chunk in range(CHUNKS):
            piece = project / "videos" / video.stem / f"{chunk}.mp4"
            piece.parent.mkdir(parents=True, exist_ok=True)
            if not piece.exists():
                shutil.copyfile(video, piece)
    config = {
        "rigs": {"studio": {"calibration": "calibration.toml", "units": "mm"}},
        "device": "cpu",
        "chunk_steps": CHUNK_STEPS,
        "masks": {"keyframes": 6, "iterations": 400},
        "splat": {"iterations": 0, "sample_steps": 24},
        "embedding": {"sample_steps": 260},
    }
    sheet = ["recording,rig,videos", f"{NAME},studio,videos/{{camera}}/*.mp4"]
    return projects.run(
        projects.write(project, config, sheet), HERE.store(NAME, "behavior") / "zarr.json"
    )


def _run(name: str) -> None:
    execute(Job(Plan.load(HERE), name), forced=True)


def _decode(chunk: int) -> None:
    recording = Plan.load(HERE).recordings[NAME]
    for _ in read_steps(recording, recording.chunk(chunk)):
        pass


def _warm_up(project: Path) -> None:
    """Load every stage, and run a few steps through each kernel and network."""
    os.chdir(project)
    for stage in (*_STAGES, "seal"):
        import_module(f"ethosplat.stages.bodies.{stage}")
    plan, device = Plan.load(HERE), torch.device("cpu")
    limit_threads(1)
    compile_kernels(device)
    list(mask_steps(open_segmenter(plan.recordings[NAME], plan.config, device), range(8)))
    splats = Store(HERE.store(NAME, "splats"))
    embed = Embedder(Basis.load(HERE.model_file("default", "basis.safetensors")), device)
    embed.stored(next(splats.blocks(Gaussians._fields, 8)), splats.attributes["extent_mm"])


def seconds_per_step(project: Path, workers: int, floor: bool = False) -> dict[str, float]:
    """Return each stage's wall time, and with ``floor`` that of decoding alone as well."""
    seconds = {}
    # As in the workflow's own jobs.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(1 << 28), MALLOC_TRIM_THRESHOLD_=str(1 << 29))
    with ProcessPoolExecutor(workers, get_context("spawn"), _warm_up, (project,)) as pool:

        def timed(name: str, calls: list[Callable[[], None]]) -> None:
            started = time.perf_counter()
            for future in [pool.submit(call) for call in calls]:
                future.result()
            seconds[name] = seconds.get(name, 0) + (time.perf_counter() - started) / STEPS

        ready = set()
        while len(ready) < workers:
            ready |= set(pool.map(_worker, range(workers)))
        plan = Plan.load(Project(project))
        for stage in _STAGES:
            jobs = jobs_of(plan, STAGES[stage], [NAME])
            timed(stage, [partial(_run, job.name) for job in jobs])
            if seal := jobs[0].seal:
                timed("seal", [partial(_run, seal.name)])
        if floor:
            timed("decoding alone", [partial(_decode, chunk) for chunk in range(CHUNKS)])
    return seconds


def _worker(_: int) -> int:
    time.sleep(0.1)
    return os.getpid()
