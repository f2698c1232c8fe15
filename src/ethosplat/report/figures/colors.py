"""The colors that behaviors and motifs have in every plot, table and player."""

import re
from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.colors import to_hex

from ethosplat.behavior.sample import OTHER

GROUP_COLORS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#555555",
    "#8c6d31",
)
_OTHER_COLOR = "#c4c9cf"
_HUES = (0, 2, 4, 6, 8, 10, 12, 16, 18)  # Of "tab20", without its gray. Each has a tint after it.


def palette_color(number: int) -> str:
    """Return the color of a scored behavior or a keypoint."""
    tint, hue = divmod(number, len(_HUES))
    return to_hex(colormaps["tab20"](_HUES[hue] + tint % 2))


def motif_color(number: int) -> str:
    """Return a motif's color, which no behavior has."""
    return to_hex(colormaps["tab20b"](4 * (number % 5) + (0, 2, 1, 3)[number // 5 % 4]))


def behavior_colors(names: Sequence[str]) -> list[str]:
    """Return a color for each of a store's behaviors, which may be motifs."""
    colors = []
    for number, name in enumerate(names):
        if motif := re.fullmatch(r"motif_([0-9]+)", name):
            colors.append(motif_color(int(motif[1]) - 1))
        else:
            colors.append(_OTHER_COLOR if name.casefold() == OTHER else palette_color(number))
    return colors
