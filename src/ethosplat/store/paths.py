"""The name of the project's files, relative to its folder.

The job graph calls these functions with wildcards, so they only format and never touch the disk.
"""

import unicodedata
from pathlib import Path

CONFIG, SHEET = Path("config/config.yaml"), Path("config/recordings.csv")
RESULTS = Path("results")
REPORT, PAGES = RESULTS / "report.html", RESULTS / "report"
WORK = RESULTS / "work"
OUTDATED = RESULTS / "outdated"
# The check writes a plan and its summary for the job graph. So does the admission of those
# recordings whose keyframes pass.
CANDIDATES, CHECKED = WORK / "candidates.json", WORK / "checked.json"
PLAN, ADMITTED = WORK / "plan.json", WORK / "admitted.json"
FORCED = WORK / "forced.json"
FAILURES = WORK / "failures"
INDEXES = WORK / "indexes"
SCRATCH = WORK / "scratch"

# A recording's folder lies beside these, so no recording may take their names.
RESERVED_NAMES = ("logs", "models", "outdated", "report", "report.html", "rigs", "work")


def settings(stage: str) -> Path:
    """The settings that a stage depends on. The file's date changes only when they do."""
    return WORK / "settings" / f"{stage}.json"


def log(name: str) -> Path:
    """A job's log."""
    return RESULTS / "logs" / f"{name}.log"


def rig_file(rig: str, name: str) -> Path:
    """``calibration.json``, ``cameras.json``, ``floor.json`` or ``sample.zarr``."""
    return RESULTS / "rigs" / rig / name


def model_file(model: str, name: str) -> Path:
    """A part of a model that all rigs share, such as ``splat.safetensors``."""
    return RESULTS / "models" / model / name


def segmenter(model: str, rig: str) -> Path:
    """The networks that find and segment the animal in one rig."""
    return model_file(model, f"segmenter-{rig}.safetensors")


def classifier(model: str, digest: str) -> Path:
    """The behavior model fitted to the labels and settings that ``digest`` stands for."""
    return model_file(model, f"behavior-{digest}.safetensors")


def detector(model: str, rig: str, digest: str) -> Path:
    """One rig's keypoint detector, trained with the settings that ``digest`` stands for."""
    return model_file(model, f"detector-{rig}-{digest}.safetensors")


def morphology(model: str, digest: str) -> Path:
    """The model of build and pose, fitted with the settings that ``digest`` stands for."""
    return model_file(model, f"morphology-{digest}.safetensors")


def lessons(model: str, rig: str, digest: str) -> Path:
    """A picture of that detector's examples. It shows real frames, so it is no part of a model."""
    return rig_file(rig, f"lessons-{model}-{digest}.png")


def skin(recording: str, digest: str) -> Path:
    """The skin that a recording taught. It is one animal's, so it is no part of a model."""
    return recording_file(recording, f"skin-{digest}.safetensors")


def animation(recording: str) -> Path:
    """The scores of a recording's posed skin, beside what the report shows of it."""
    return recording_file(recording, "animation/animation.json")


def validation(digest: str) -> Path:
    """The classifier's scores on left-out animals, for the cohort that ``digest`` stands for."""
    return WORK / "validation" / f"{digest}.json"


def gallery(digest: str) -> Path:
    """The index of the motifs' clips and the embedding's axes, which lie beside it."""
    return WORK / "gallery" / digest / "gallery.json"


def recording_file(recording: str, name: str) -> Path:
    """A file of one recording, such as ``track.csv`` or ``report/orbit.mp4``."""
    return RESULTS / unicodedata.normalize("NFC", recording) / name


def manifest(recording: str) -> Path:
    """The recording's videos and steps, as the check found them."""
    return recording_file(recording, "recording.json")


def status(recording: str) -> Path:
    """Whether the recording passed the check, and its problems if not."""
    return recording_file(recording, "status.json")


def store(recording: str, name: str) -> Path:
    """A finished store: one of `schema.STORES`."""
    return recording_file(recording, f"{name}.zarr")


def spec(recording: str, chunk: int | str) -> Path:
    """The digest of all the inputs that one chunk's masks, or the ``screen``, depend on."""
    return WORK / "specs" / recording / f"{chunk}.json"


def search_index(recording: str) -> Path:
    """What ``ethosplat similar`` reads of a recording."""
    return recording_file(recording, "search.npz")


def screening(recording: str) -> Path:
    """What the recording's keyframes showed of its cameras."""
    return recording_file(recording, "screening.json")


def receipt(recording: str, name: str, chunk: int | str) -> Path:
    """What a chunk was made from. It lies in the store, so that both are deleted together."""
    return store(recording, name) / "step" / f"chunk-{chunk}.json"


def marker(recording: str, name: str, chunk: int | str) -> Path:
    """The output of a chunk's job."""
    return receipt(recording, name, chunk).with_suffix(".done")


def scratch(recording: str, chunk: int) -> Path:
    """The cut-out crops that wait between a chunk's masks and its splats."""
    return SCRATCH / f"{recording}-{chunk}"
