"""Noticing replaced skins and model files, even by older ones, which Snakemake would miss."""

from collections.abc import Iterable
from pathlib import Path

from ethosplat.store import outdated, paths
from ethosplat.store.files import digest, read_json, write_json

_SEEN = paths.WORK / "model-files.json"
# The first stage that each kind of file bears on.
_STAGES = {"segmenter": "masks", "splat": "splats", "basis": "embedding", "behavior": "behavior"}
_STAGES["detector"] = "detections"


def note_new_files() -> None:
    """Remember the files that a run has trained, or found there."""
    patterns = paths.model_file("*", "[!.]*.safetensors"), paths.skin("*", "*")
    files = [file for pattern in patterns for file in Path().glob(str(pattern))]
    seen = _seen()
    new = {str(f): [*_stamp(f), digest(f.read_bytes())] for f in files if str(f) not in seen}
    write_json(_SEEN, seen | new)


def changed_files(model: str) -> list[Path]:
    """Return the skins and the model's files that are no longer as they were noted."""
    files = {Path(name): noted for name, noted in _seen().items()}
    own = [f for f in files if f.parent == paths.model_file(model, "") or f.match("skin-*")]
    return [file for file in own if _stamp(file) != files[file][:2]]


def outdate_by_replaced_files(model: str, recordings: Iterable[str]) -> None:
    """Retire what was made with a file that now holds other weights, and have it made again."""
    seen, recordings = _seen(), list(recordings)
    for file in changed_files(model):
        noted = seen.pop(str(file))
        stage = _STAGES.get(file.stem.split("-")[0])
        if replaced := file.exists() and digest(file.read_bytes()) != noted[2]:
            file.touch()
        # The admission compares skins and morphology models with what each recording was given.
        if stage and (replaced or (stage == "embedding" and not file.exists())):
            for name in recordings:
                outdated.retire(name, stage)
    write_json(_SEEN, seen)
    note_new_files()


def _seen() -> dict[str, list]:
    return read_json(_SEEN) if _SEEN.exists() else {}


def _stamp(file: Path) -> list[int]:
    return [file.stat().st_size, file.stat().st_mtime_ns] if file.exists() else []
