"""Synthetic recordings as the files that a lab would have, with their truth kept apart."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ethosplat.errors import InputError
from ethosplat.progress import Progress
from ethosplat.rig.anipose import write_anipose
from ethosplat.store.files import replacing
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.scene import Scene
from ethosplat.synthetic.studio import Studio
from ethosplat.synthetic.truth import writing_silhouettes, writing_truth
from ethosplat.video.writer import MovieWriter

STANDARD = Studio()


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
    if steps < 1:
        raise InputError(f"{folder}: cannot film {steps} steps. Ask for at least one.")
    name, seconds = f"mouse{index}", steps / studio.fps
    videos, truths = folder / name, folder / "truth" / name
    mouse = mouse or Mouse.numbered(index, seconds, seed)
    scene = Scene(studio, np.random.default_rng([seed, index]))
    progress = Progress(f"filming {name}", steps)
    with ExitStack() as files:
        truth = files.enter_context(
            writing_truth(truths / "truth.npz", mouse, steps, studio.fps, studio.cameras[0])
        )
        movies, outlines = [], []
        for file in (f"{camera.name}.mp4" for camera in studio.cameras):
            movie = MovieWriter(videos / file, studio.fps, crf=23, preset="ultrafast")
            movies.append(files.enter_context(movie))
            outlines.append(files.enter_context(writing_silhouettes(truths / file, studio)))
        for step in range(steps):
            pose = mouse.pose(step / studio.fps)
            truth.add(step, pose)
            for view, (frame, silhouette) in enumerate(scene.shoot(pose)):
                movies[view].write(frame)
                outlines[view](silhouette)
            progress.advance()
    bouts = [bout for bout in mouse.motion.bouts if bout.start < seconds]
    lines = [f"{b.start:.3f},{min(b.stop, seconds):.3f},{b.behavior}\n" for b in bouts]
    with replacing(videos / "labels.csv") as draft:
        draft.write_text("".join(["start,stop,behavior\n", *lines]), encoding="utf-8")
