"""Real mice's motion, replayed by the synthetic mouse, and then reconstructed and embedded.

Every other frame of each labeled recording is a step. Embedding, hull and keypoints share the
steps, the track and the classifier, and differ only in what stands for posture.
"""

from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from support import avatar, replay_poses
from support.parts import run_parts
from support.replay_fit import ReplayedMouse, read_keypoints
from support.replay_splats import reconstruct

from ethosplat.behavior import baselines
from ethosplat.behavior.features import Features, open_features
from ethosplat.embedding.distances import STRIDES
from ethosplat.embedding.embedder import Embedder
from ethosplat.embedding.fitting import Source, choose_rows, fit_basis, read_batches
from ethosplat.project.config import BehaviorConfig, EmbeddingConfig, ModelConfig
from ethosplat.project.paths import Project
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.files import digest, replacing
from ethosplat.synthetic.animal import Pose

_STRIDE = 2  # frames to a step
_FPS = avatar.FPS / _STRIDE
_POINTS = [f"point_{number}" for number in range(9)]
_WINDOW_S = BehaviorConfig().window_s
_BLOCK = 56  # steps that are embedded at a time

Split = tuple[list[str], list[str]]
"""The recordings that teach, and those that are scored."""


def figures(options: Namespace) -> dict[str, float]:
    """Score left-out animals, or the mice of ``options.test``. Finished replays are kept."""
    project = Project(options.runs / "replay")
    own = _recordings(options.data / "avatar_mice")
    tested = _recordings(options.test) if options.test else {}
    files = own | tested
    run_parts((replay, file, project.folder(name)) for name, file in files.items())
    splits = [(list(own), list(tested))] if tested else avatar.folds(own)
    embed(project, list(own), list(files))
    return score(project, files, splits)


def _recordings(folder: Path) -> dict[str, Path]:
    """Name each labeled file of keypoints by its contents too, since replays are kept by name."""
    files = (folder / f"coords/{name}.csv" for name in avatar.labeled_names(folder))
    return {f"{digest(file.read_bytes())}-{file.stem}": file for file in files}


def replay(file: Path, folder: Path) -> tuple[str, dict]:
    """Reconstruct the motion in a file of keypoints into a folder, unless that is done."""
    if not (folder / "truth.npz").exists():
        keypoints, number = read_keypoints(file), avatar.number(file.stem)
        seed = int(number) if number.isdecimal() else int.from_bytes(number.encode())
        mouse, truths = ReplayedMouse(keypoints, seed, _STRIDE), []

        def pose_at(step: int) -> Pose:
            pose = mouse.pose(step)
            truths.append((pose.joints, pose.heading, pose.center))
            return pose

        steps = len(mouse.channels)
        reconstruct(folder, map(pose_at, range(steps)), steps, _FPS)
        truth = dict(zip(("joints", "heading", "center"), zip(*truths, strict=True), strict=True))
        with replacing(folder / "truth.npz") as draft:
            np.savez(draft, **truth, keypoints=keypoints[::_STRIDE], channels=mouse.channels)
    keypoints = np.load(folder / "truth.npz")["keypoints"]
    writer = StoreWriter(folder / "keypoints.zarr", range(len(keypoints)))
    writer.append(keypoints=keypoints)
    writer.finish(keypoint_names=_POINTS)
    valid = Store(folder / "track.zarr").read("valid")
    return f"Replayed {file.stem}: {valid.sum():,} of {len(valid):,} steps are valid.", {}


def embed(project: Project, taught: list[str], names: list[str]) -> None:
    """Fit a basis to some recordings as a run does by default, and embed all."""
    config, sources = EmbeddingConfig(), []
    for name in taught:
        splats, track = (project.store(name, kind) for kind in ("splats", "track"))
        steps = range(round(ModelConfig().train_share * len(Store(track).steps)))
        sources.append(Source(splats, track, steps, "replay"))
    batches = read_batches(sources, choose_rows(sources, config.sample_steps))
    embedder = Embedder(fit_basis(batches, STRIDES[config.method]))
    for name in names:
        splats = Store(project.store(name, "splats"))
        writer = StoreWriter(project.store(name, "embedding"), splats.steps)
        for block in splats.blocks(embedder.reads, _BLOCK):
            writer.append(embedding=embedder.stored(block, splats.attributes["extent_mm"]))
        writer.finish()


def score(project: Project, files: Mapping[str, Path], splits: list[Split]) -> dict[str, float]:
    """Print a column for each kind of posture, and return all the figures."""
    arms: dict[str, Callable[[str], Features]] = {
        "embedding": lambda name: open_features(project, name, _WINDOW_S),
        "hull": lambda name: baselines.hull_features(project, name, _WINDOW_S),
        "keypoint": lambda name: baselines.keypoint_features(project, name, _WINDOW_S, _POINTS),
    }
    table, result = {}, {}
    for arm, opened in arms.items():
        features, found = {name: opened(name) for name in files}, {}
        labels = {name: _labels(file, len(features[name].steps)) for name, file in files.items()}
        for taught, tested in splits:
            lessons = {name: (features[name], labels[name]) for name in taught}
            named = avatar.classify(lessons, [features[name] for name in tested])
            found |= dict(zip(tested, named, strict=True))
        table[arm] = avatar.score([labels[name] for name in found], list(found.values()))
        if arm == "embedding":
            result = replay_poses.neighbors(project, features, found)
            result |= replay_poses.sides(project, features, splits)
    print("Replayed:", pd.DataFrame(table).round(3).to_string(), sep="\n")
    return {f"{arm}_{key}": own[key] for arm, own in table.items() for key in own} | result


def _labels(keypoints: Path, steps: int) -> np.ndarray:
    """Return the people's label of each step. Steps after the last are not assigned."""
    file = keypoints.parents[1] / "annots" / keypoints.name
    labels = pd.read_csv(file, keep_default_na=False).iloc[::_STRIDE, -1].to_numpy(str)
    return np.append(labels, ["na"] * max(steps - len(labels), 0))[:steps]
