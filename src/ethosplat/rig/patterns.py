"""Paths with ``{camera}`` and wildcards in them, as users write for videos and calibrations.

An accented letter matches however it is stored: as one character, or as a Mac stores it, in two.
"""

import glob
import os
import re
import unicodedata
from pathlib import Path

from ethosplat.video.pieces import in_order, natural

CAMERA = "{camera}"


def composed(text: str) -> str:
    """Return the one spelling of a text's accents in which names are compared and stored."""
    return unicodedata.normalize("NFC", text)


def expand(pattern: str) -> str:
    """Return a path as typed, with forward slashes and ``~`` resolved where it names a home."""
    return Path(os.path.expanduser(pattern.replace("\\", "/"))).as_posix()  # noqa: PTH111


def as_glob(pattern: str) -> str:
    """Return a glob for every file that could match. Only ``*`` and ``?`` are wildcards."""
    text = expand(pattern).replace("[", "[[]").replace(CAMERA, "?*")
    return "".join(map(_either_spelling, composed(text)))


def matching(pattern: str, root: Path) -> list[Path]:
    """Return the paths that a pattern without ``{camera}`` matches, in order."""
    form = re.compile(_wildcards(composed(expand(pattern))))
    found = [Path(text) for name, text in _candidates(pattern, root) if form.fullmatch(name)]
    return in_order(found) if found else []


def fits(pattern: str, file: Path, camera: str) -> bool:
    """Tell whether a pattern would match a camera's file, which need not exist.

    A ``*`` in the file's name stands for any number.
    """
    form = _wildcards(composed(expand(pattern)).replace(CAMERA, camera))
    *folders, name = composed(file.as_posix()).split("/")
    stand_ins = (name.replace("*", "0" * digits) for digits in range(1, 20 if "*" in name else 2))
    return any(re.fullmatch(form, "/".join([*folders, own])) for own in stand_ins)


def located(file: str, root: Path) -> Path:
    """Return one file's path as the disk spells it, or as typed if there is no such file."""
    typed = Path(expand(file))
    wanted = composed(typed.as_posix())
    return next((Path(text) for name, text in _candidates(file, root) if name == wanted), typed)


def find(pattern: str, root: Path, known: tuple[str, ...] = ()) -> dict[str, list[Path]]:
    """Return the matching paths by camera name, in order of filming and relative as the pattern is.

    Where a ``*`` leaves the end of a name open, as in ``{camera}*.mp4``, a ``known`` name is
    preferred, and otherwise the shortest that does not split a word or a number.
    """
    readings = [_regex(pattern, name) for name in _names(known)]
    found: dict[str, list[Path]] = {}
    for name, text in _candidates(pattern, root):
        if match := next(filter(None, (r.fullmatch(name) for r in readings)), None):
            found.setdefault(match["camera"], []).append(Path(text))
    return {camera: in_order(found[camera]) for camera in sorted(found, key=natural)}


def _either_spelling(letter: str) -> str:
    parts = unicodedata.normalize("NFD", letter)
    return letter if parts == letter else f"[{letter}{parts[0]}]*"


def _candidates(pattern: str, root: Path) -> list[tuple[str, str]]:
    """Return each path `composed` and as stored. Of two spellings, the pattern's own is taken."""
    texts = sorted(glob.glob(as_glob(pattern), root_dir=root))  # noqa: PTH207
    typed = re.compile(_wildcards(expand(pattern).replace(CAMERA, "*")))
    texts.sort(key=lambda text: bool(typed.fullmatch(text)))
    return list({composed(text): text for text in texts}.items())


def _names(known: tuple[str, ...]) -> list[str]:
    """Return expressions for a camera's name, the most trusted first."""
    edge = r"(?:(?<![^\W_])|(?![^\W_]))"
    number_edge = r"(?:(?<![0-9])|(?![0-9]))"
    listed = [
        f"{number_edge}{re.escape(name)}{number_edge}"
        for name in sorted(known, key=len, reverse=True)
    ]
    return [*listed, f"{edge}[^/]+?{edge}", "[^/]+?"]


def _wildcards(text: str) -> str:
    return re.escape(text).replace(r"\*", "[^/]*?").replace(r"\?", "[^/]")


def _regex(pattern: str, name: str) -> re.Pattern[str]:
    parts = [_wildcards(part) for part in composed(expand(pattern)).split(CAMERA)]
    return re.compile(f"{parts[0]}(?P<camera>{name})" + "(?P=camera)".join(parts[1:]))
