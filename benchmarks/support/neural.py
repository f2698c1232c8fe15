"""Simulated units beside a synthetic mouse, through the sheet, the files and the stages.

The first run reads spikes from a Kilosort folder, tied to the video by a lamp's flashes. The
second reads the same units as calcium traces from NWB, with a pulse for each frame.
"""

import shutil
import time
import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import ethosplat
from ethosplat.io.signals.activity import Spikes
from ethosplat.io.signals.reading import Pulses
from ethosplat.neural.averages import average
from ethosplat.neural.encoding import Movement, encode
from ethosplat.neural.movement import read_movement
from ethosplat.neural.null import LEVEL
from ethosplat.neural.results import read_signals
from ethosplat.project import alignment
from ethosplat.project.acquisition import Clock
from ethosplat.project.footage import Footage
from ethosplat.project.neural import NeuralConfig
from ethosplat.project.plan import Plan, Recording

from . import neurons, projects

SEED = 5
SAMPLE_HZ = 30_000
FULL_STEPS = 54_000
CLOCKS = 20  # of full length that are tried
TIMED_UNITS = 500
RUNNERS = 100  # units that follow only place and speed
FIELD_MM = 40.0  # the standard deviation of such a unit's place field


def evaluate(source: Path, name: str = "mouse5", seed: int = SEED) -> dict[str, float]:
    """Score one recording of a finished project, in a copy beside that."""
    project, rng = _copy(source, name), np.random.default_rng(seed)
    truth = np.load(source / f"synthetic/truth/{name}/truth.npz")
    joints, fps = neurons.body_joints(truth), float(truth["fps"])
    time_s = np.arange(len(joints)) / fps
    drives = [neurons.following(joints, rng) for _ in range(neurons.FOLLOWERS)]
    lastings = np.repeat(neurons.DRIFT_TIMES_S, neurons.DRIFTERS)
    drives += [neurons.drifting(time_s, lasting_s, rng) for lasting_s in lastings]
    drives += [_running(truth, rng) for _ in range(RUNNERS)]
    groups = np.array(
        ["follower"] * neurons.FOLLOWERS + [f"{s:g}" for s in lastings] + ["runner"] * RUNNERS
    )
    spikes = [neurons.on_signal_clock(neurons.fire(time_s, drive, rng)) for drive in drives]

    _write_phy(project / "kilosort", spikes)
    flashes, frames = neurons.sparse_pulses(len(time_s), fps, rng)
    pd.DataFrame({"time": flashes}).to_csv(project / "flashes.csv", index=False)
    pd.DataFrame({"frame": frames}).to_csv(project / "lamp.csv", index=False)
    _write_nwb(project / "calcium.nwb", *neurons.image(spikes, rng))
    np.save(project / "triggers.npy", neurons.frame_pulses(len(time_s), fps, rng))

    figures = {}
    rows = {"calcium_": "calcium.nwb,triggers.npy,", "": "kilosort,flashes.csv,lamp.csv"}
    for prefix, cells in rows.items():
        row = f"{name},arena,synthetic/{name}/{{camera}}.mp4,{cells}"
        header = "recording,rig,videos,signals,sync,video_sync"
        (project / "config/recordings.csv").write_text(f"{header}\n{row}\n")
        projects.run(project, f"results/{name}/neural/units.csv", "--cores", 1)
        scores = _score(project, name, joints, groups)
        figures |= {prefix + key: value for key, value in scores.items()}
    movement = read_movement(Plan.of_last_run(project).recordings[name], True)
    return figures | long_clocks(fps, rng) | full_size(movement, rng)


def _score(project: Path, name: str, joints: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    folder, recording = project / "results" / name, Plan.of_last_run(project).recordings[name]
    units, movement = ethosplat.signals(folder).units, read_movement(recording, False)
    errors = ethosplat.open(folder)["signal_clock_s"] - neurons.on_signal_clock(movement.time_s)
    poses = {**movement.poses, "joints": joints.reshape(len(joints), -1)}
    activity, _ = read_signals(folder / "neural/signals.npz")
    units["joints_r2"] = encode(activity, movement._replace(poses=poses), NeuralConfig())[
        0
    ].joints_r2
    followers, runners = units[groups == "follower"], units[groups == "runner"]
    drifters = units[~np.isin(groups, ["follower", "runner"])]
    models = "position", "embedding", "added", "keypoints", "joints"
    figures = {
        "alignment_frames": np.abs(errors).max() * movement.fps,
        "encoding_ratio": followers["embedding_r2"].mean() / followers["joints_r2"].mean(),
        **{f"{model}_r2": followers[f"{model}_r2"].mean() for model in models},
        "found_tuning": followers["tuned"].astype(float).mean(),
        "found_beyond_position": followers["beyond_position"].astype(float).mean(),
        "false_tuning": drifters["tuned"].astype(float).mean(),
        "false_tuning_uncorrected": (drifters["embedding_p"].dropna() <= LEVEL).mean(),
        "runners_tuned": runners["tuned"].astype(float).mean(),
        "runners_beyond_position": runners["beyond_position"].astype(float).mean(),
    }
    for lasting_s in neurons.DRIFT_TIMES_S:
        own = units["embedding_p"][groups == f"{lasting_s:g}"]
        figures[f"false_tuning_uncorrected_{lasting_s:g}_s"] = (own.dropna() <= LEVEL).mean()
    return {key: float(value) for key, value in figures.items()}


def long_clocks(fps: float, rng: np.random.Generator) -> dict[str, float]:
    """Return the worst error in frames over half-hour clocks, beside that of an offset alone."""
    time_s, worst = np.arange(FULL_STEPS) / fps, dict[str, float]()
    true_s, span = neurons.on_signal_clock(time_s), (time_s[0], time_s[-1])
    video = Footage(files=[], frames=[FULL_STEPS], size=(1, 1), stamps=[])
    recording = Recording.model_construct(start=0, stop=FULL_STEPS, videos={"cam": video})
    for _ in range(CLOCKS):
        flashes, frames = neurons.sparse_pulses(FULL_STEPS, fps, rng)
        seen = alignment.flash_seconds(Pulses(frames, True), time_s, "")
        sparse = alignment.by_sparse_pulses(
            time_s, (seen, span), (flashes, (true_s[0], true_s[-1])), fps, ""
        )
        triggers, clock = neurons.frame_pulses(FULL_STEPS, fps, rng), Clock(time_s, time_s)
        dense = alignment.by_frame_pulses(recording, clock, {"cam": time_s}, triggers, "")
        found = {"sparse": sparse.signal_s, "frame": dense.signal_s, "offset": true_s[0] + time_s}
        for method, own in found.items():
            key = f"half_hour_{method}_frames"
            worst[key] = max(worst.get(key, 0), float(np.abs(own - true_s).max() * fps))
    return worst


def full_size(movement: Movement, rng: np.random.Generator) -> dict[str, float]:
    """Time the models and averages of many units, on a recording that is repeated to full size."""
    rows = np.arange(FULL_STEPS) % len(movement.time_s)
    time_s, poses = np.arange(FULL_STEPS) / movement.fps, movement.poses.items()
    moved = movement.position[rows], movement.speed[rows], {name: own[rows] for name, own in poses}
    trains = [rng.uniform(0, time_s[-1], round(10 * time_s[-1])) for _ in range(TIMED_UNITS)]
    spikes = Spikes.of(Path(), list(map(str, range(TIMED_UNITS))), [""] * TIMED_UNITS, trains)
    onsets = {("bout", str(k)): np.sort(rng.uniform(0, time_s[-1], 200)) for k in range(5)}
    tracemalloc.start()
    started = time.process_time()
    average(spikes, onsets, NeuralConfig())
    encode(spikes, Movement(time_s, movement.fps, *moved), NeuralConfig())
    seconds, (_, peak) = time.process_time() - started, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {"full_size_cpu_s": seconds, "full_size_mb": peak / 1e6}


def _running(truth: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Return the drive of a unit with a place field and a liking for speed, but none for pose."""
    place = (truth["center"] @ truth["world_to_arena"][:3, :3].T)[:, :2]
    speed = np.linalg.norm(np.gradient(place, axis=0), axis=1)
    field = np.exp(-((place - rng.choice(place)) ** 2).sum(1) / (2 * FIELD_MM**2))
    drive = abs(rng.normal()) * field / field.std() + rng.normal() * speed / speed.std()
    return (drive - drive.mean()) / drive.std()


def _copy(source: Path, name: str) -> Path:
    """Make a project of one recording's results and the model, with `neural` turned on."""
    project = source.with_name(f"{source.name}-neural")
    if not project.exists():
        for folder in ("models", "rigs", name):
            shutil.copytree(source / "results" / folder, project / "results" / folder)
        (project / "synthetic").symlink_to((source / "synthetic").resolve())
    config = yaml.safe_load((source / "config/config.yaml").read_text())
    return projects.write(project, config | {"neural": {"enabled": True}}, [])


def _write_phy(folder: Path, spikes: list[np.ndarray]) -> None:
    folder.mkdir(exist_ok=True)
    samples = (np.concatenate(spikes) * SAMPLE_HZ).round().astype(np.uint64)
    clusters = np.repeat(np.arange(len(spikes), dtype=np.int32), list(map(len, spikes)))
    order = np.argsort(samples)
    np.save(folder / "spike_times.npy", samples[order, None])
    np.save(folder / "spike_clusters.npy", clusters[order])
    (folder / "params.py").write_text(f"dat_path = 'raw.bin'\nsample_rate = {SAMPLE_HZ}.\n")


def _write_nwb(file: Path, time_s: np.ndarray, traces: np.ndarray) -> None:
    from pynwb import NWBHDF5IO, NWBFile, TimeSeries

    session = NWBFile("simulated units", "calcium", datetime(2025, 1, 1, tzinfo=UTC))
    session.add_acquisition(TimeSeries(name="dff", data=traces, unit="1", timestamps=time_s))
    with NWBHDF5IO(file, "w") as output:
        output.write(session)
