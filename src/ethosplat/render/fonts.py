"""A font for text in pictures, whatever script a camera or a behavior is named in."""

from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from PIL import ImageFont

_USUAL = str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"))
_SIZE = 12  # pixels


def with_font(text: str) -> tuple[str, ImageFont.FreeTypeFont]:
    """Return a text and a font that has its letters. Where none does, they become codes."""
    lacking = frozenset(text) - _letters(_USUAL)
    if lacking and (file := _installed_with(frozenset(text) - {"\n"})):
        return text, _font(file)
    spelled = (f"<{ord(c):X}>" if c in lacking and c.isprintable() else c for c in text)
    return "".join(spelled), _font(_USUAL)


@cache
def _installed_with(letters: frozenset[str]) -> str | None:
    # Matplotlib's own fonts include one that has a placeholder for every letter.
    files = sorted({entry.fname for entry in font_manager.fontManager.ttflist})
    own = (f for f in files if not f.startswith(matplotlib.get_data_path()) and Path(f).exists())
    return next((file for file in own if letters <= _letters(file)), None)


@cache
def _letters(file: str) -> frozenset[str]:
    return frozenset(map(chr, font_manager.get_font(file).get_charmap()))


@cache
def _font(file: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, _SIZE)
