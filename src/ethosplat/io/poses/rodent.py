"""The keypoints that our detector finds, and the bones between them, the root first."""

from itertools import pairwise

NAMES = (
    *("nose", "ear_left", "ear_right", "neck", "back", "tail_base"),
    *("forepaw_left", "forepaw_right", "hindpaw_left", "hindpaw_right"),
)
TAIL_NAMES = ("tail_middle", "tail_tip")
"""Two more, which lie on the traced tail."""
BONES = (
    *(("back", end) for end in ("neck", "tail_base")),
    *(("neck", end) for end in ("nose", "ear_left", "ear_right", "forepaw_left", "forepaw_right")),
    *(("tail_base", end) for end in ("hindpaw_left", "hindpaw_right")),
    *pairwise(("tail_base", *TAIL_NAMES)),
)
