"""All of a recording's pictures. They show a fixed number of steps, whatever its length."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from ethosplat.behavior.sample import spread
from ethosplat.project.plan import Recording
from ethosplat.report import drawing
from ethosplat.report.footage import Footage
from ethosplat.report.plots import plot_ethogram, plot_track
from ethosplat.report.renders import Renders
from ethosplat.store import paths
from ethosplat.store.arrays import Store
from ethosplat.store.files import write_json
from ethosplat.video.writer import MovieWriter

_SHEET_STEPS = 8
_RENDER_STEPS = 3
_MOVIE_FRAMES = 60
_MOVIE_FPS = 15


def draw_pictures(recording: Recording, device: torch.device) -> None:
    """Fill the recording's folder ``report``, ending with ``pictures.json``, which lists it."""
    masks, track, splats, behavior = (
        Store(paths.store(recording.name, name))
        for name in ("masks", "track", "splats", "behavior")
    )
    folder = paths.recording_file(recording.name, "report")
    folder.mkdir(exist_ok=True)
    index = folder / "pictures.json"
    files = ["track.png", "ethogram.png", "masks.png", "masks.mp4", "renders.png", "orbit.mp4"]
    for path in (index, *(folder / name for name in files)):
        path.unlink(missing_ok=True)
    plot_track(track, folder / "track.png")
    plot_ethogram(track, behavior, folder / "ethogram.png")

    valid = track.read("valid")
    footage = Footage(recording, masks, track)
    shown = footage.sample(_SHEET_STEPS)
    # Seeking is most of the cost, so renders use the contact sheet's steps where they can.
    rendered = spread(shown[valid[shown]], _RENDER_STEPS)
    if len(rendered) < _RENDER_STEPS:
        rendered = spread(np.flatnonzero(valid), _RENDER_STEPS)
    rows = np.union1d(shown, rendered)
    crops = dict(zip(rows, footage.crops(rows, held_out=True), strict=True))
    columns = footage.overlays(shown, [crops[row] for row in shown])
    drawing.save(folder / "masks.png", drawing.sheet(list(zip(*columns, strict=True))))

    stride = max(round(recording.fps / _MOVIE_FPS), 1)
    fps = recording.fps / stride
    clip = liveliest(valid, track.read("speed_mm_s"), _MOVIE_FRAMES * stride)[::stride]
    overlays = footage.overlays(clip, footage.crops(clip, held_out=False))
    _write_movie(folder / "masks.mp4", map(_two_rows, overlays), fps)

    if valid.any():
        renders = Renders(footage, track, splats, device)
        pairs = [tiles for row in rendered for tiles in renders.beside(row, crops[row])]
        drawing.save(folder / "renders.png", drawing.sheet(pairs))
        moving = clip[valid[clip]] if valid[clip].any() else rendered
        # A short clip is slowed down, so that the circle is as smooth as ever.
        slowed = moving[np.arange(_MOVIE_FRAMES) * len(moving) // _MOVIE_FRAMES]
        _write_movie(folder / "orbit.mp4", renders.orbit(slowed), _MOVIE_FPS)
    write_json(index, {"files": [name for name in files if (folder / name).exists()]})


def liveliest(valid: np.ndarray, speed: np.ndarray, length: int) -> np.ndarray:
    """Return at most ``length`` consecutive rows: the most often valid, then the fastest."""
    length = min(length, len(valid))
    motion = np.where(valid, np.nan_to_num(speed), 0).astype(float)
    running = np.cumsum(np.append(0, valid + motion / (motion.sum() + 1)))
    return np.argmax(running[length:] - running[:-length]) + np.arange(length)


def _two_rows(tiles: list[np.ndarray]) -> np.ndarray:
    half = -(-len(tiles) // 2)
    return drawing.sheet([tiles[:half], tiles[half:]])


def _write_movie(path: Path, frames: Iterable[np.ndarray], fps: float) -> None:
    with MovieWriter(path, fps) as movie:
        for frame in frames:
            movie.write(frame)
