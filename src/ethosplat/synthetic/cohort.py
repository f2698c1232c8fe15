"""Synthetic recordings as the files that a lab would have, with their truth kept apart."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from ethosplat.errors import InputError
from ethosplat.progress import Progress
from ethosplat.rig.anipose import write_anipose
from ethosplat.store.files import replacing
from ethosplat.synthetic.animal import Mouse, Pose
from ethosplat.synthetic.bouts import Bout
from ethosplat.synthetic.encounters import SOCIAL_BEHAVIORS
from ethosplat.synthetic.group import Group, merged, surface_gaps
from ethosplat.synthetic.scene import Scene
from ethosplat.synthetic.studio import Studio
from ethosplat.synthetic.truth import writing_silhouettes, writing_truth
from ethosplat.synthetic.yuv import to_planes
from ethosplat.video.writer import MovieWriter

STANDARD = Studio()
PAIR = "pair"  # the name under which a cohort's first two mice are filmed together


def write_rig(folder: Path, studio: Studio = STANDARD) -> None:
    """Write ``calibration.toml``, in Anipose's format and in millimeters."""
    write_anipose(folder / "calibration.toml", studio.calibrated)


def film_recording(
    folder: Path,
    index: int,
    steps: int,
    seed: int = 0,
    studio: Studio = STANDARD,
    mouse: Mouse | None = None,
) -> None:
    """Film one animal into ``mouse{index}/``, and write its truth to ``truth/mouse{index}/``.

    Parameters
    ----------
    index, seed
        The animal's number, from 1, and its cohort's. They do not change the rig.
    studio
        The one that `write_rig` was given.
    mouse
        An animal to film in place of ``Mouse.numbered(index, steps / fps, seed)``.
    """
    _check_steps(folder, steps)
    name, seconds = f"mouse{index}", steps / studio.fps
    mouse = mouse or Mouse.numbered(index, seconds, seed)
    noise, truth_file = np.random.default_rng([seed, index]), folder / "truth" / name / "truth.npz"
    with (
        writing_truth(truth_file, mouse, steps, studio.fps, studio.cameras[0]) as truth,
        _filming(folder, name, steps, studio, noise) as shoot,
    ):
        for step in range(steps):
            pose = mouse.pose(step / studio.fps)
            truth.add(step, pose)
            shoot(pose)
    _write_labels(folder / name / "labels.csv", mouse.motion.bouts, seconds)


def film_group(
    folder: Path, name: str, group: Group, steps: int, studio: Studio = STANDARD
) -> list[str]:
    """Film a group into ``{name}/``, and return its animals' names: ``{name}-a`` and so on.

    Each animal has ``{name}/{animal}.labels.csv`` and ``truth/{animal}/truth.npz``. Beyond a lone
    animal's, that holds ``social`` (T,), and ``gap`` and ``gap_with_tails`` (T, N) to each animal
    as `surface_gaps` gives them. The silhouettes in ``truth/{name}/`` show all animals.
    """
    _check_steps(folder, steps)
    animals = member_names(name, len(group.mice))
    noise, text = np.random.default_rng(list(name.encode())), np.array(SOCIAL_BEHAVIORS).dtype
    with ExitStack() as files:
        truths = []
        for animal, mouse in zip(animals, group.mice, strict=True):
            path = folder / "truth" / animal / "truth.npz"
            writing = writing_truth(path, mouse, steps, studio.fps, studio.cameras[0])
            truths.append(files.enter_context(writing))
        shoot = files.enter_context(_filming(folder, name, steps, studio, noise))
        for step in range(steps):
            poses = group.poses(step / studio.fps)
            gaps, with_tails = surface_gaps(poses), surface_gaps(poses, tails=True)
            social = np.array(group.social(step / studio.fps), text)
            for k, truth in enumerate(truths):
                doing = social[k, ...]
                truth.add(step, poses[k], gap=gaps[k], gap_with_tails=with_tails[k], social=doing)
            shoot(merged(poses))
    for animal, mouse, bouts in zip(animals, group.mice, group.social_bouts, strict=True):
        path = folder / name / f"{animal}.labels.csv"
        _write_labels(path, [*mouse.motion.bouts, *bouts], steps / studio.fps)
    return animals


def film_pair(folder: Path, steps: int, seed: int = 0) -> None:
    """Film ``mouse1`` and ``mouse2`` of cohort ``seed`` together, as ``pair-a`` and ``pair-b``."""
    film_group(folder, PAIR, Group.of_cohort([1, 2], steps / STANDARD.fps, seed), steps)


def member_names(name: str, count: int) -> list[str]:
    """Return the names of a filmed group's animals."""
    return [f"{name}-{letter}" for letter in ascii_lowercase[:count]]


def _check_steps(folder: Path, steps: int) -> None:
    if steps < 1:
        raise InputError(f"{folder}: cannot film {steps} steps. Ask for at least one.")


@contextmanager
def _filming(
    folder: Path, name: str, steps: int, studio: Studio, noise: np.random.Generator
) -> Iterator[Callable[[Pose], None]]:
    """Yield a function that adds one step to each camera's video and true silhouettes."""
    scene, progress = Scene(studio, noise), Progress(f"filming {name}", steps)
    with ExitStack() as files:
        movies, outlines = [], []
        for file in (f"{camera.name}.mp4" for camera in studio.cameras):
            movie = MovieWriter(folder / name / file, studio.fps, crf=23, preset="ultrafast")
            movies.append(files.enter_context(movie))
            silhouettes = writing_silhouettes(folder / "truth" / name / file, studio)
            outlines.append(files.enter_context(silhouettes))

        def shoot(pose: Pose) -> None:
            for view, (frame, silhouette) in enumerate(scene.shoot(pose)):
                movies[view].write_planes(to_planes(frame))
                outlines[view](silhouette)
            progress.advance()

        yield shoot


def _write_labels(path: Path, bouts: list[Bout], seconds: float) -> None:
    bouts = sorted((bout for bout in bouts if bout.start < seconds), key=lambda bout: bout.start)
    lines = [f"{b.start:.3f},{min(b.stop, seconds):.3f},{b.behavior}\n" for b in bouts]
    with replacing(path) as draft:
        draft.write_text("".join(["start,stop,behavior\n", *lines]), encoding="utf-8")
