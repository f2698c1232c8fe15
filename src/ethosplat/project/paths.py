"""Where a project's files lie. Nothing here touches the disk."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

# A recording's folder lies beside these, so no recording may take their names.
RESERVED_NAMES = ("logs", "models", "outdated", "report", "report.html", "rigs", "work")


@dataclass(frozen=True)
class Project:
    """A project's folder, which gives the path of each of its files."""

    root: Path

    def __truediv__(self, other: str | Path) -> Path:
        """Locate a path from the config or the sheet."""
        return self.root / other

    @property
    def config(self) -> Path:
        """The settings."""
        return self.root / "config/config.yaml"

    @property
    def sheet(self) -> Path:
        """The table of recordings."""
        return self.root / "config/recordings.csv"

    @property
    def fixes(self) -> Path:
        """The table of corrected and excluded stretches."""
        return self.root / "config/fixes.csv"

    @property
    def behaviors(self) -> Path:
        """The table of the behaviors that the viewer offers, and their keys."""
        return self.root / "config/behaviors.csv"

    def scored(self, recording: str) -> Path:
        """The table of the bouts that were scored in the viewer."""
        return self.root / "config/scored" / f"{unicodedata.normalize('NFC', recording)}.csv"

    @property
    def motif_names(self) -> Path:
        """The table of the motifs' names."""
        return self.root / "config/motifs.csv"

    @property
    def own_measures(self) -> Path:
        """The table of the user's own measures."""
        return self.root / "config/measures.csv"

    @property
    def zones(self) -> Path:
        """The table of zones, objects and walls."""
        return self.root / "config/zones.csv"

    @property
    def results(self) -> Path:
        """The folder of all that the workflow writes."""
        return self.root / "results"

    @property
    def report(self) -> Path:
        """The report's first page."""
        return self.results / "report.html"

    @property
    def pages(self) -> Path:
        """The folder of the whole report."""
        return self.results / "report"

    @property
    def outdated(self) -> Path:
        """Where outdated results go if no job replaces them."""
        return self.results / "outdated"

    @property
    def work(self) -> Path:
        """The folder of what can be made again without the videos' frames."""
        return self.results / "work"

    @property
    def candidates(self) -> Path:
        """The plan as the check left it, before the screen."""
        return self.work / "candidates.json"

    @property
    def plan(self) -> Path:
        """The plan of the recordings that passed the screen too."""
        return self.work / "plan.json"

    @property
    def failures(self) -> Path:
        """The folder of notes on the jobs that have failed in this command."""
        return self.work / "failures"

    @property
    def indexes(self) -> Path:
        """The folder of the videos' frame indexes."""
        return self.work / "indexes"

    @property
    def validation(self) -> Path:
        """The classifier's scores on left-out animals."""
        return self.work / "validation.json"

    @property
    def gallery(self) -> Path:
        """The index of the motifs' clips and the embedding's axes, which lie beside it."""
        return self.work / "gallery/gallery.json"

    def preview(self, recording: str, camera: str, step: int) -> Path:
        """The picture that ``ethosplat fix`` draws."""
        return self.work / "previews" / f"{recording}-{camera}-{step}.png"

    def scratch(self, recording: str, chunk: int) -> Path:
        """The cut-out crops that wait between a chunk's masks and its splats."""
        return self.work / "scratch" / f"{recording}-{chunk}"

    def log(self, name: str) -> Path:
        """A job's log."""
        return self.results / "logs" / f"{name}.log"

    def rig_file(self, rig: str, name: str) -> Path:
        """``calibration.json``, ``cameras.json``, ``floor.json`` or ``sample.zarr``."""
        return self.results / "rigs" / rig / name

    def model_file(self, model: str, name: str) -> Path:
        """A part of a model that all rigs share, such as ``splat.safetensors``."""
        return self.results / "models" / model / name

    def segmenter(self, model: str, rig: str) -> Path:
        """The networks that find and segment the animal in one rig."""
        return self.model_file(model, f"segmenter-{rig}.safetensors")

    def teaching_picture(self, model: str, rig: str) -> Path:
        """What teaching took for the animal in one rig."""
        return self.model_file(model, f"teaching-{rig}.png")

    def splat_network(self, model: str) -> Path:
        """The network that turns hulls into Gaussians."""
        return self.model_file(model, "splat.safetensors")

    def basis(self, model: str) -> Path:
        """The embedding's basis."""
        return self.model_file(model, "basis.safetensors")

    def classifier(self, model: str, digest: str) -> Path:
        """The behavior model fitted to the labels and settings that ``digest`` stands for."""
        return self.model_file(model, f"behavior-{digest}.safetensors")

    def detector(self, model: str, rig: str, digest: str) -> Path:
        """One rig's keypoint detector, trained with the settings that ``digest`` stands for."""
        return self.model_file(model, f"detector-{rig}-{digest}.safetensors")

    def morphology(self, model: str, digest: str) -> Path:
        """The model of build and pose, fitted with the settings that ``digest`` stands for."""
        return self.model_file(model, f"morphology-{digest}.safetensors")

    def detector_examples(self, model: str, rig: str, digest: str) -> Path:
        """A picture of a detector's examples. It shows real frames, so it is no part of a model."""
        return self.rig_file(rig, f"lessons-{model}-{digest}.png")

    def folder(self, recording: str) -> Path:
        """The folder of one recording's results."""
        return self.results / unicodedata.normalize("NFC", recording)

    def manifest(self, recording: str) -> Path:
        """The recording's videos and steps, as the check found them."""
        return self.folder(recording) / "recording.json"

    def frame_times(self, recording: str) -> Path:
        """The times of the recording's frames, for when its videos are archived."""
        return self.folder(recording) / "frame_times.npz"

    def status(self, recording: str) -> Path:
        """Whether the recording is usable, and its problems if not."""
        return self.folder(recording) / "status.json"

    def screening(self, recording: str) -> Path:
        """What the screen found of the recording's cameras."""
        return self.folder(recording) / "screening.json"

    def excluded_picture(self, recording: str) -> Path:
        """What was taken for the animal, in a recording that was excluded for its outlines."""
        return self.folder(recording) / "excluded.png"

    def floor_picture(self, recording: str) -> Path:
        """The recording's floor, seen from above."""
        return self.folder(recording) / "floor.png"

    def store(self, recording: str, name: str) -> Path:
        """A store: one of `schema.STORES`."""
        return self.folder(recording) / f"{name}.zarr"

    def search_index(self, recording: str) -> Path:
        """What ``ethosplat similar`` reads of a recording."""
        return self.folder(recording) / "search.npz"

    def shapes(self, recording: str) -> Path:
        """The sample of a recording's body shapes, by which whole postures are compared."""
        return self.folder(recording) / "shapes.npz"

    def skin(self, recording: str, digest: str) -> Path:
        """The skin that a recording taught. It is one animal's, so it is no part of a model."""
        return self.folder(recording) / f"skin-{digest}.safetensors"

    def animation(self, recording: str) -> Path:
        """The scores of a recording's posed skin, beside what the report shows of it."""
        return self.folder(recording) / "animation/animation.json"
