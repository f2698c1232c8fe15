"""The cohort's page, which needs no network and runs no script."""

from pathlib import Path
from statistics import fmean
from typing import Any

import jinja2
import numpy as np

from ethosplat import __version__
from ethosplat.project.plan import Plan, Recording
from ethosplat.report.plots import behavior_color
from ethosplat.store import paths
from ethosplat.store.arrays import Store
from ethosplat.store.files import read_json
from ethosplat.store.weights import load_info


def render_page(plan: Plan) -> str:
    """Return the HTML of ``results/report.html``, from the results in the current folder."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ethosplat.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = lambda value, spec: (
        "n/a" if value is None else f"{value:{spec}}"
    )
    recordings = [_describe(plan, recording) for recording in plan.recordings.values()]
    parts = _model_parts(plan.config.model.name, {r["classifier"] for r in recordings})
    return environment.get_template("report.html.j2").render(
        version=__version__,
        model=plan.config.model.name,
        recordings=recordings,
        metadata=list(dict.fromkeys(key for r in recordings for key in r["metadata"])),
        excluded=plan.excluded,
        parts=parts,
        shipped_basis=any(info.get("basis") == "shipped" for info in parts.values()),
        notes=[note for info in parts.values() for note in info.get("notes", [])],
    )


def _describe(plan: Plan, recording: Recording) -> dict[str, Any]:
    """Gather what the page says of one recording."""
    name, annotations = recording.name, plan.annotations[recording.name]
    metrics = read_json(paths.recording_file(name, "metrics.json"))
    pictures = read_json(paths.recording_file(name, "report/pictures.json"))["files"]
    behavior = Store(paths.store(name, "behavior"))
    names, found = behavior.attributes["behaviors"], behavior.read("behavior")
    # Steps weigh by how long they last, since the rate may vary. A pause is no part of a step.
    time_s = Store(paths.store(name, "track")).read("time_s")
    lasting = np.diff(time_s, append=time_s[-1] + 1 / recording.fps).clip(max=10 / recording.fps)
    counts = np.bincount(found[found >= 0], lasting[found >= 0], minlength=len(names))

    def mean(score: str, held_out: bool) -> float | None:
        values = [c[score] for c in metrics["cameras"].values() if c["held_out"] == held_out]
        known = [value for value in values if value is not None]
        return fmean(known) if known else None

    return {
        "name": name,
        "rig": recording.rig,
        "fps": recording.fps,
        "animal": annotations.animal,
        "metadata": annotations.metadata,
        "metrics": metrics,
        "notes": recording.notes,
        "fixes": recording.fixes,
        "miss_mm": read_json(paths.screening(name))["miss_mm"],
        "few_cameras": len(recording.input_cameras) < 4,
        "fit_iou": mean("iou", held_out=False),
        "held_out_iou": mean("iou", held_out=True),
        "held_out_hull_iou": mean("hull_iou", held_out=True),
        "pictures": {
            file: paths.recording_file(name, f"report/{file}").relative_to(paths.RESULTS).as_posix()
            for file in pictures
        },
        "supervised": behavior.attributes["supervised"],
        "classifier": behavior.attributes["classifier"],
        "budget": [
            {"name": label, "color": behavior_color(number), "share": count / counts.sum()}
            for number, (label, count) in enumerate(zip(names, counts, strict=True))
            if count
        ],
    }


def _model_parts(model: str, digests: set[str]) -> dict[str, dict[str, Any]]:
    """Read the provenance of the model's files, without behavior models of earlier labels."""
    folder = paths.model_file(model, "")
    earlier = set(folder.glob(paths.classifier(model, "*").name))
    earlier -= {paths.classifier(model, digest) for digest in digests}
    files: list[Path] = sorted(set(folder.glob("[!.]*.safetensors")) - earlier)
    return {file.name: load_info(file) for file in files}
