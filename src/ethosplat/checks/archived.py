"""Recordings whose videos are gone, and which stand on their manifest and finished masks."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ethosplat.errors import InputError
from ethosplat.project.footage import Footage
from ethosplat.project.frames import cache_of
from ethosplat.project.plan import Recording
from ethosplat.project.sheet import Entry
from ethosplat.rig.patterns import CAMERA, find, fits, matching
from ethosplat.video.stills import is_picture, is_series, members
from ethosplat.wording import listed

_NOTE = "It counts as archived, and its finished results stand"


def archived_notes(earlier: Recording, gone: list[Path]) -> list[str]:
    """Return the earlier notes on its videos, and one that says which are gone."""
    notes = [n for n in earlier.notes if not n.startswith(_NOTE) and "`column=`" not in n]
    return [*notes, f"{_NOTE}: {_some(gone)} gone."]


def changed_row(gone: list[Path], changes: list[str]) -> str:
    """Explain why a recording whose files are gone cannot stand as it was."""
    return (
        f"{_some(gone)} gone, and its row or rig has changed since its results were made: "
        f"{listed(changes)}. Change that back to keep the results as they are, or restore the "
        "files to make them anew."
    )


def _some(files: list[Path]) -> str:
    return f"{files[0]} " + (f"and {len(files) - 1} more of its files are" if files[1:] else "is")


def missing_files(earlier: Recording, import_masks: bool) -> list[Path]:
    """Return the files that a recording with finished masks was made from, and that are gone."""
    stores = ["masks", *["group"] * bool(earlier.members)]  # A member's masks are only copies.
    if not any((earlier.store(name) / "zarr.json").exists() for name in stores):
        return []
    videos = [*earlier.videos.values(), *(earlier.masks.values() if import_masks else ())]
    paths = [earlier.project / file for video in videos for file in (*video.files, *video.logs)]
    return [path for path in dict.fromkeys(paths) if not _present(path)]


def row_changes(
    earlier: Recording, entry: Entry, cameras: Collection[str], import_masks: bool
) -> list[str]:
    """Say what a row, whose rig leaves it ``cameras``, must say to be the earlier recording's."""
    videos, changes = earlier.videos, []
    for column, pattern, files in _patterns(earlier, entry, import_masks):
        if bool(pattern) != any(files.values()):
            changes.append(f"`{column}` was {'empty' if pattern else 'given'}")
        elif odd := [f for name, own in files.items() for f in own if not fits(pattern, f, name)]:
            changes.append(f"`{column}` matched {odd[0]}")
    if entry.start != earlier.start:
        changes.append(f"`start` was {earlier.start}")
    if (entry.stop or earlier.length) != earlier.stop:
        changes.append(f"`stop` was {earlier.stop}")
    if entry.fps != (fps := earlier.fps if earlier.fps_from_sheet else None):
        changes.append(f"`fps` was {f'{fps:.15g}' if fps else 'empty'}")
    offsets = {name: video.offset for name, video in videos.items() if video.offset}
    from_sheet = earlier.offsets_from_sheet
    if from_sheet is None:  # An older manifest does not say. Only these files show a late start.
        shown = any(video.logs or is_picture(video.files[0]) for video in videos.values())
        from_sheet = bool(entry.offsets) or not shown
    if {n: late for n, late in entry.offsets.items() if late} != (offsets if from_sheet else {}):
        cell = " ".join(f"{name}={late}" for name, late in offsets.items() if from_sheet)
        changes.append(f"`offsets` was {cell or 'empty'}")
    if set(cameras) != set(videos):
        changes.append(f"its cameras were {listed(videos)}")
    return changes


def has_other_files(earlier: Recording, entry: Entry, import_masks: bool, writable: bool) -> bool:
    """Tell whether the row's patterns find any file that the earlier recording did not hold."""
    project = earlier.project
    for _, pattern, files in _patterns(earlier, entry, import_masks):
        if CAMERA in pattern:
            found = find(pattern, project.root, tuple(files))
        else:
            found = dict.fromkeys(files, matching(pattern, project.root) if pattern else [])
        for name, own in files.items():
            known = {file.absolute() for piece in own for file in _present(project / piece)}
            paths = [project / file for file in found.get(name, [])]
            if any(path.exists() and path.absolute() not in known for path in paths):
                return True
    return any(
        _was_replaced(earlier, video, kind, writable)
        for kind in ("videos", "masks")[: 1 + import_masks]
        for video in getattr(earlier, kind).values()
    )


def lacks_keypoint_files(recording: Recording, cell: str, found: dict[str, list[str]]) -> bool:
    """Tell whether the files of a recording's finished keypoints were archived with its videos."""
    finished = (recording.project.store(recording.name, "keypoints") / "zarr.json").exists()
    if not (recording.archived and finished and recording.keypoint_files):
        return False
    typed, known = recording.keypoint_files
    now, then = ({(n, d) for n, own in files.items() for d in own} for files in (found, known))
    return cell == typed and now < then


def _was_replaced(earlier: Recording, video: Footage, kind: str, writable: bool) -> bool:
    """Tell whether one of the files that are left holds something else now."""
    for number, file in enumerate([*video.files, *video.logs]):
        if not (present := _present(path := earlier.project / file)):
            continue
        if sum(own.stat().st_size for own in present) != video.stamps[number][0]:
            return True
        cache = cache_of(earlier.project, kind if file in video.files else "timestamps", writable)
        with suppress(InputError):  # One that cannot be read is as good as gone.
            if video.contents and cache.content(path) != video.contents[number]:
                return True
    return False


def _patterns(
    earlier: Recording, entry: Entry, import_masks: bool
) -> list[tuple[str, str, dict[str, list[Path]]]]:
    """Return each column of paths, its cell, and the files that it stood for by camera."""
    videos, masks = earlier.videos.items(), earlier.masks.items()
    return [
        ("videos", entry.videos, {name: video.files for name, video in videos}),
        ("timestamps", entry.timestamps, {name: video.logs for name, video in videos}),
        *[("masks", entry.masks, {name: mask.files for name, mask in masks})] * import_masks,
    ]


def _present(piece: Path) -> list[Path]:
    if is_series(piece) and not piece.parent.is_dir():
        return []
    return [file for file in members(piece) if file.exists()]
