"""Marks on crops, and sheets of them. Images are (rows, columns, 3) uint8 RGB."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from ethosplat.render.fonts import with_font
from ethosplat.rig import pinhole
from ethosplat.video.reader import Frame
from ethosplat.video.writer import write_movie

TILE = 192
"""The side of every crop that is shown, in pixels."""
BACKDROP = (205, 212, 220)  # Both black and white coats stand out against it.
BLANK = np.broadcast_to(np.array(BACKDROP, np.uint8), (TILE, TILE, 3))
VOTING = (40, 220, 140)  # green
ABSTAINING = (255, 90, 70)  # red
HEADING = (255, 214, 0)  # yellow
_GAP = 4  # pixels between tiles
_SUBPIXEL_BITS = 4  # of the coordinates that OpenCV draws at
_TAG_HEIGHT = 17  # pixels, for a line of text

Color = tuple[int, int, int]


def outline(image: np.ndarray, mask: np.ndarray, color: Color) -> np.ndarray:
    """Return the image with a mask's animal tinted and outlined. Their sizes may differ."""
    animal = cv2.resize((mask == pinhole.ANIMAL).astype(np.float32), image.shape[1::-1]) > 0.5
    marked = image.copy()
    marked[animal] = 0.85 * image[animal] + 0.15 * np.array(color)
    contours, _ = cv2.findContours(animal.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(marked, contours, -1, color, 1, cv2.LINE_AA)


def line(image: np.ndarray, ends: np.ndarray, color: Color, arrow: bool = False) -> None:
    """Draw between two (2, 2) points of a pinhole view, unless one is unknown."""
    if np.isfinite(ends).all():
        start, stop = ((ends - 0.5) * 2**_SUBPIXEL_BITS).round().astype(int).tolist()
        if arrow:
            cv2.arrowedLine(image, start, stop, color, 2, cv2.LINE_AA, _SUBPIXEL_BITS, 0.22)
        else:
            cv2.line(image, start, stop, color, 1, cv2.LINE_AA, _SUBPIXEL_BITS)


def caption(
    image: np.ndarray, top: str = "", bottom: str = "", warning: str = "", right: str = ""
) -> np.ndarray:
    """Return the image with tags along its sides. A warning lies lowest on the left, in red."""
    picture = Image.fromarray(image)
    draw = ImageDraw.Draw(picture, "RGBA")
    dark, red, low = (20, 24, 30, 170), (190, 40, 30, 230), picture.height - _TAG_HEIGHT
    above_warning = low - _TAG_HEIGHT * bool(warning)
    tags = [(top, 0, 0, dark), (bottom, 0, above_warning, dark), (warning, 0, low, red)]
    for text, side, y, fill in [*tags, (right, 1, _TAG_HEIGHT, dark)]:
        if text:
            shown, font = with_font(text)
            width = font.getlength(shown) + 8
            x = side * (picture.width - width)
            draw.rectangle((x, y, x + width, y + _TAG_HEIGHT - 1), fill)
            draw.text((x + 4, y + 1), shown, "white", font)
    return np.asarray(picture)


def whole_frame(frame: Frame, size: int) -> np.ndarray:
    """Fit a frame into a tile, on black."""
    width, height = (max(side * size // max(frame.size), 1) for side in frame.size)
    tile = np.zeros((size, size, 3), np.uint8)
    left, top = (size - width) // 2, (size - height) // 2
    tile[top : top + height, left : left + width] = frame.shrunk(width, height)
    return tile


def sheet(rows: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    """Lay out rows of square images of one size on white."""
    size = len(rows[0][0])
    pitch = size + _GAP
    page = np.full((len(rows) * pitch - _GAP, max(map(len, rows)) * pitch - _GAP, 3), 255, np.uint8)
    for y, row in enumerate(rows):
        for x, tile in enumerate(row):
            page[y * pitch :, x * pitch :][:size, :size] = tile
    return page


def save(path: Path, image: np.ndarray) -> None:
    """Write a PNG."""
    path.write_bytes(cv2.imencode(".png", cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes())


def save_movie(path: Path, images: Iterable[np.ndarray], fps: float) -> None:
    """Write a report's movie, with settings that favor speed."""
    write_movie(path, images, fps, crf=22, preset="superfast")
