"""All of a recording's pictures. They show a fixed number of steps, whatever its length."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from ethosplat.behavior.merging import named_motifs
from ethosplat.io.labels import Bout
from ethosplat.project.plan import Recording
from ethosplat.render import drawing
from ethosplat.report.figures import keypoints, together
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.plots import plot_ethogram, plot_track
from ethosplat.report.figures.posture import draw_posture
from ethosplat.report.figures.renders import Renders
from ethosplat.report.figures.worst_moments import worst_moments
from ethosplat.report.viewer.excerpt import write_excerpt
from ethosplat.sampling import evenly
from ethosplat.store.arrays import is_finished
from ethosplat.store.files import digest, read_json, write_json

_SHEET_STEPS = 8  # columns of the masks' contact sheet
_RENDER_STEPS = 3  # that are shown beside their renders
_REAL = ("masks.png", "masks.mp4", "renders.png")
MOVIE_FRAMES = 60  # four seconds
MOVIE_FPS = 15  # frames a second, enough to read a movement


def draw_pictures(
    recording: Recording, scored: Sequence[Bout], device: torch.device, threads: int = 1
) -> None:
    """Fill the recording's folder ``report``, ending with ``pictures.json``, which lists it."""
    footage = CropViews(recording)
    track, behavior = footage.track, recording.open("behavior")
    folder = recording.project.folder(recording.name) / "report"
    # Real frames cannot be drawn again once the videos are archived, so their pictures are kept.
    shows = _digest_of_shown(footage)
    kept = _real_pictures(folder, shows) if recording.archived else ()
    folder.mkdir(exist_ok=True)
    first = recording.members[:1] == [recording.name]
    for file in folder.iterdir():
        if file.name not in kept and not (first and file.name == together.FOLDER):
            shutil.rmtree(file) if file.is_dir() else file.unlink()
    plot_track(track, recording.open("body"), folder / "track.png")
    time_s, about = track.read("time_s"), behavior.attributes
    plot_ethogram(
        time_s, behavior.read("behavior"), about["behaviors"], scored, folder / "ethogram.png"
    )
    if about["supervised"]:
        names, motif = named_motifs(behavior)
        plot_ethogram(time_s, motif, names, [], folder / "motifs.png")

    valid = track.read("valid")
    shown = footage.sample(_SHEET_STEPS)
    # Seeking is most of the cost, so renders use the contact sheet's steps where they can.
    rendered = evenly(shown[valid[shown]], _RENDER_STEPS)
    if len(rendered) < _RENDER_STEPS:
        rendered = evenly(np.flatnonzero(valid), _RENDER_STEPS)
    worst = worst_moments(footage.masks, track, recording.input_cameras)
    troubled = np.array([moment.row for moment in worst], int)
    stride = max(round(recording.fps / MOVIE_FPS), 1)
    clip = most_active_rows(valid, track.read("speed_mm_s"), MOVIE_FRAMES * stride)[::stride]
    rows = np.unique(np.concatenate([shown, rendered, troubled, clip]))
    crops = dict(zip(rows.tolist(), footage.crops(rows, threads=threads), strict=True))
    write_excerpt(folder, footage, crops)

    def overlays(rows: np.ndarray) -> Iterable[list[np.ndarray]]:
        return footage.overlays(rows, [crops[row] for row in rows])

    if not kept:
        drawing.save(folder / "masks.png", drawing.sheet(list(zip(*overlays(shown), strict=True))))
        drawing.save_movie(
            folder / "masks.mp4", map(_two_rows, overlays(clip)), recording.fps / stride
        )
    if worst:
        drawing.save(folder / "worst.png", drawing.sheet(list(overlays(troubled))))

    if valid.any():
        renders = Renders(footage, device)
        if not kept:
            pairs = [tiles for row in rendered for tiles in renders.beside(row, crops[row])]
            drawing.save(folder / "renders.png", drawing.sheet(pairs))
        moving = clip[valid[clip]] if valid[clip].any() else rendered
        # A short clip is slowed down, so that the circle is as smooth as ever.
        slowed = moving[np.arange(MOVIE_FRAMES) * len(moving) // MOVIE_FRAMES]
        drawing.save_movie(folder / "orbit.mp4", renders.orbit(slowed), MOVIE_FPS)
    draw_posture(footage, folder / "posture.png")
    points = []
    if is_finished(recording.project.store(recording.name, "keypoints")):
        store = recording.open("keypoints")
        dotted = keypoints.overlays(footage, store, clip, [crops[row] for row in clip])
        frames = [drawing.sheet([tiles]) for tiles in dotted]
        points = keypoints.summarize(store, valid)
        drawing.save_movie(folder / "keypoints.mp4", frames, recording.fps / stride)
        drawing.save(folder / "keypoints.png", frames[len(frames) // 2])
    if first:
        together.draw_group(footage, device, folder / together.FOLDER, bool(kept))
    files = sorted({file.name for file in folder.iterdir()} - {"pictures.json"})
    index = {"files": files, "worst": [moment._asdict() for moment in worst], "keypoints": points}
    index |= {"shows": shows, "without_video": recording.archived and not kept}
    write_json(folder / "pictures.json", index)


def _digest_of_shown(footage: CropViews) -> str:
    """Sum up the masks and the splats by a little of each."""
    some = footage.splats.read("means", evenly(range(len(footage.splats.steps)), _SHEET_STEPS))
    return digest(footage.masks.read("agreement").tobytes(), some.tobytes())


def _real_pictures(folder: Path, shows: str) -> tuple[str, ...]:
    """Name the masks and renders over real frames and their index, if they are of these results."""
    with suppress(FileNotFoundError, ValueError):
        index = read_json(folder / "pictures.json")
        whole = all((folder / name).exists() for name in _REAL if name in index["files"])
        if whole and index.get("shows", shows) == shows and not index.get("without_video"):
            return (*_REAL, "pictures.json")
    return ()


def most_active_rows(valid: np.ndarray, speed: np.ndarray, length: int) -> np.ndarray:
    """Return at most ``length`` consecutive rows: the most often valid, then the fastest."""
    length = min(length, len(valid))
    motion = np.where(valid, np.nan_to_num(speed), 0).astype(float)
    running = np.cumsum(np.append(0, valid + motion / (motion.sum() + 1)))
    return np.argmax(running[length:] - running[:-length]) + np.arange(length)


def _two_rows(tiles: list[np.ndarray]) -> np.ndarray:
    half = -(-len(tiles) // 2)
    return drawing.sheet([tiles[:half], tiles[half:]])
