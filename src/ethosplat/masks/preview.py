"""A picture of what a fix gives, beside the mask that a run has stored."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ethosplat.masks.windows import Window, WindowMask, sample
from ethosplat.project.frames import read_steps
from ethosplat.project.plan import Recording
from ethosplat.project.prompts import Prompt
from ethosplat.render import drawing
from ethosplat.rig import pinhole
from ethosplat.store.arrays import is_finished
from ethosplat.store.files import replacing
from ethosplat.video.reader import Frame

_TILE = 512  # pixels, at which an ear can be judged
_COLUMNS = 3
_STORED_SIZE = 256  # pixels, at which a stored mask is turned into the frame
PRESENT = (80, 180, 255)  # blue, for the mask that a run has stored
_DOT = 4  # pixels, the radius of a clicked point
_TICKS = 8  # at most, along a side
_TICK_SPACINGS = (5, 10, 20, 50, 100, 200, 500, 1000, 2000)  # pixels
_TICK_MARGIN = 30  # pixels of a tile, which its captions take


def save_preview(
    file: Path,
    recording: Recording,
    camera: str,
    step: int,
    prompt: Prompt | None,
    fixed: Sequence[tuple[int, WindowMask]],
) -> None:
    """Draw the whole frame at ``step``, its stored mask if any, and the ``fixed`` steps' masks."""
    steps = [step, *(later for later, _ in fixed[1:])]
    frame, *later_frames = (views[0] for views in read_steps(recording, steps, 1, [camera]))
    present = stored_mask(recording, camera, step)
    whole = Window.around((0, 0), max(frame.size), frame.size)
    shown = fixed[0][1] if fixed else present
    color = drawing.VOTING if fixed else PRESENT
    tiles = [_tile(frame, whole, shown, color, f"{camera}, step {step}", prompt)]
    if present and shown:
        tiles.append(_tile(frame, shown.window, present, PRESENT, "present mask"))
    for (number, own), image in zip(fixed, [frame, *later_frames], strict=False):
        label, marks = f"with the fix, step {number}", prompt if number == step else None
        tiles.append(_tile(image, own.window, own, drawing.VOTING, label, marks))
    rows = [tiles[k : k + _COLUMNS] for k in range(0, len(tiles), _COLUMNS)]
    with replacing(file) as draft:
        drawing.save(draft, drawing.sheet(rows))


def stored_mask(recording: Recording, name: str, step: int) -> WindowMask | None:
    """Return a camera's mask in ``masks.zarr``, unless there is none or no animal was found."""
    if not is_finished(recording.project.store(recording.name, "masks")):
        return None
    store = recording.open("masks")
    if step not in store.steps:
        return None
    rows, view = store.rows(range(step, step + 1)), recording.input_cameras.index(name)
    mask, *pose = (store.read(part, rows)[0, view] for part in ("mask", "viewmat", "intrinsics"))
    (camera,), (viewmat, intrinsics) = recording.cameras([name]), pose
    corners = len(mask) * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    corners = pinhole.source_pixels(camera, viewmat, intrinsics, corners)
    if np.isnan(corners).all():
        return None
    low, high = np.nanmin(corners, 0), np.nanmax(corners, 0)
    window = Window.around((low + high) / 2, max(high - low), recording.videos[name].size)
    points = camera.position + camera.rays(window.grid(_STORED_SIZE).reshape(-1, 2))
    shares = pinhole.project(viewmat[None], intrinsics[None], points) / len(mask)
    animal = sample(mask == pinhole.ANIMAL, shares.reshape(_STORED_SIZE, _STORED_SIZE, 2))
    return WindowMask(window, animal)


def _tile(
    frame: Frame,
    window: Window,
    mask: WindowMask | None,
    color: drawing.Color,
    label: str,
    prompt: Prompt | None = None,
) -> np.ndarray:
    image = window.cut(frame, _TILE)
    if mask:
        image = drawing.outline(image, mask.at(window.grid(_TILE)).view(np.uint8), color)
    _draw_ticks(image, window)
    if prompt:
        _draw_prompt(image, window, prompt)
    empty = mask is not None and not mask.mask.any()
    return drawing.caption(image, bottom=label, warning="nothing masked" * empty)


def _in_tile(window: Window, pixels: Sequence) -> list[list[int]]:
    return (window.shares(pixels) * _TILE).astype(int).tolist()


def _draw_prompt(image: np.ndarray, window: Window, prompt: Prompt) -> None:
    if prompt.box:
        top_left, bottom_right = _in_tile(window, prompt.box)
        cv2.rectangle(image, top_left, bottom_right, drawing.HEADING)
    for points, color in ((prompt.positive, drawing.VOTING), (prompt.negative, drawing.ABSTAINING)):
        for center in _in_tile(window, points):
            cv2.circle(image, center, _DOT, color, cv2.FILLED, cv2.LINE_AA)
            cv2.circle(image, center, _DOT, (0, 0, 0), 1, cv2.LINE_AA)


def _draw_ticks(image: np.ndarray, window: Window) -> None:
    """Number the frame's pixels along the top and the left, so that points can be read off."""
    spacing = next((s for s in _TICK_SPACINGS if s * _TICKS >= window.side), _TICK_SPACINGS[-1])
    values = np.arange(0, max(window.left, window.top) + window.side, spacing)
    places = _in_tile(window, [(value, value) for value in values])
    xs, ys = (
        {p[axis]: v for p, v in zip(places, values, strict=True) if _clear(p[axis])}
        for axis in (0, 1)
    )
    labels = [(str(v), (x - 4 * len(str(v)), 13)) for x, v in xs.items()]
    labels += [(str(v), (2, y + 4)) for y, v in ys.items()]
    for ink, shift in (((0, 0, 0), 1), ((255, 255, 255), 0)):  # A shadow shows on any ground.
        for text, (x, y) in labels:
            origin = x + shift, y + shift
            cv2.putText(image, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.4, ink, 1, cv2.LINE_AA)
        for x in xs:
            for y in ys:
                cv2.drawMarker(image, (x + shift, y + shift), ink, cv2.MARKER_CROSS, 4)


def _clear(place: int) -> bool:
    return _TICK_MARGIN <= place <= _TILE - _TICK_MARGIN
