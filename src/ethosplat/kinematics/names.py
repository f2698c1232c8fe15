"""Telling which of another tool's keypoints are the nose, the ears, the paws and so on."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations

_MIDLINE = {
    "nose": "nose snout nosetip snouttip tipofnose muzzle",
    "neck": "neck spinef spinefront frontspine neckbase nape",
    "back": "back spinem spinemid spinemiddle midspine midback trunk bodycenter bodycentre",
    "tail_base": "tailbase basetail baseoftail tailroot tailstart tti anus",
    "tail_middle": "tailmiddle tailmid midtail middletail tailcenter tailcentre",
    "tail_tip": "tailtip tiptail tipoftail tailend",
}
# A paired part is named by its side, by one word of the first kind, and by one of the second.
_PAIRED = {
    "ear": [("", "ear"), ("", "eartip"), ("", "earbase")],
    "forepaw": [("fore front f", "paw foot"), ("", "hand"), ("", "wrist")],
    "hindpaw": [("hind rear back h", "paw foot"), ("", "foot"), ("", "ankle")],
}
_RUMP = ("rear", "Rear", "REAR")  # which is no right ear, as "rEar" and "R_ear" are


def find_parts(names: Sequence[str]) -> dict[str, int]:
    """Return the index in ``names`` of each part that is among them, by our detector's name for it.

    Letter case, digits and separators do not count. Of several names for one part, the closest in
    meaning is taken, such as a paw before a wrist. If two are as close, the part is left out.

    Examples
    --------
    >>> find_parts(["Snout", "EarL", "Tail(base)", "right_hind_paw", "whisker"])
    {'nose': 0, 'ear_left': 1, 'tail_base': 2, 'hindpaw_right': 3}
    """
    matches: dict[str, list[tuple[int, int]]] = {}
    for index, name in enumerate(names):
        known = _spellings().get(re.sub(r"[^a-z]", "", name.lower()))
        if known and name not in _RUMP:
            matches.setdefault(known[0], []).append((known[1], index))
    ranked = {part: sorted(own) for part, own in matches.items()}
    return {p: own[0][1] for p, own in ranked.items() if len(own) == 1 or own[0][0] < own[1][0]}


@cache
def _spellings() -> dict[str, tuple[str, int]]:
    """Return each spelling's part, and its rank among that part's spellings."""
    spellings = {
        spelling: (part, rank)
        for part, own in _MIDLINE.items()
        for rank, spelling in enumerate(own.split())
    }
    for part, kinds in _PAIRED.items():
        for side in ("left", "right"):
            for rank, (ends, nouns) in enumerate(kinds):
                spellings |= dict.fromkeys(_joined(side, ends, nouns), (f"{part}_{side}", rank))
    return spellings


def _joined(side: str, ends: str, nouns: str) -> Iterator[str]:
    """Yield a side or its initial, one of ``ends`` and one of ``nouns``, in every order."""
    for which in (side, side[0]):
        for end in ends.split() or [""]:
            for noun in nouns.split():
                yield from map("".join, permutations((which, end, noun)))
