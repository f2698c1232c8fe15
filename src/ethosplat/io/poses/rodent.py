"""The keypoints that our detector finds, and the bones between them, the root first."""

NAMES = (
    *("nose", "ear_left", "ear_right", "neck", "back", "tail_base"),
    *("forepaw_left", "forepaw_right", "hindpaw_left", "hindpaw_right"),
)
BONES = (
    *(("back", end) for end in ("neck", "tail_base")),
    *(("neck", end) for end in ("nose", "ear_left", "ear_right", "forepaw_left", "forepaw_right")),
    *(("tail_base", end) for end in ("hindpaw_left", "hindpaw_right")),
)
