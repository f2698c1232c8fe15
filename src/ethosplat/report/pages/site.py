"""The report: one folder of pages that need no network."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from ethosplat import __version__
from ethosplat.behavior.cohort import cohort_labels
from ethosplat.behavior.suggestions import suggest
from ethosplat.compare.confounds import Confound, find_confounds
from ethosplat.measurements.table import measure_cohort
from ethosplat.measurements.tally import Tally
from ethosplat.project import groups
from ethosplat.project.naming import as_known
from ethosplat.project.plan import Plan
from ethosplat.report.figures.charts import plot_cohort
from ethosplat.report.figures.colors import behavior_colors
from ethosplat.report.pages.filled_in import note_as_written, rescue_filled_in
from ethosplat.report.pages.gait import describe_gait
from ethosplat.report.pages.measures import describe_measures
from ethosplat.report.pages.morphology import describe_morphology
from ethosplat.report.pages.motifs import describe_motifs
from ethosplat.report.pages.neural import describe_neural
from ethosplat.report.pages.place import describe_place
from ethosplat.report.pages.posture import describe_posture
from ethosplat.report.pages.quality import LEAST, rank
from ethosplat.report.pages.recordings import describe
from ethosplat.report.pages.skins import describe_skins
from ethosplat.report.pages.statistics import write_comparisons
from ethosplat.report.pages.templating import TEMPLATES
from ethosplat.report.pages.to_score import write_clips
from ethosplat.report.pages.together import describe_together
from ethosplat.report.pages.validation import describe_validation, rate_notes
from ethosplat.report.viewer.page import write_page
from ethosplat.store.files import read_json, replacing
from ethosplat.store.tables import write_csv
from ethosplat.store.weights import load_info

_PAGES = {
    "index": "Cohort",
    "together": "Together",
    "behavior": "Behavior",
    "motifs": "Motifs",
    "embedding": "Embedding",
    "keypoints": "Keypoints",
    "skins": "Skins",
    "morphology": "Morphology",
    "place": "Place",
    "measures": "Measures",
    "neural": "Neural",
    "comparisons": "Comparisons",
    "viewer": "3D viewer",
    "methods": "Methods",
}
_WITHOUT_OTHER = (
    "This classifier is of format 1, and gives every step one of its scored behaviors. If the "
    "animals do other things too, its time budgets are too high. Run the project that it came "
    "from again, and copy its new model here."
)


def write_report(plan: Plan) -> None:
    """Replace ``results/report/``, and last write ``results/report.html``, its first page."""
    project, draft = plan.project, plan.project.work / "report"
    shutil.rmtree(draft, ignore_errors=True)
    (draft / "gallery").mkdir(parents=True)
    gallery: dict[str, Any] = {"axes": [], "motifs": []}
    if "gallery" not in plan.skipped:
        gallery = read_json(project.gallery)
        shutil.copytree(project.gallery.parent, draft / "gallery", dirs_exist_ok=True)
    for name in plan.recordings:
        shutil.copytree(project.folder(name) / "report", draft / "recordings" / name)
    write_page(draft, list(plan.recordings))
    context = _context(plan, draft) | gallery

    (draft / "report.css").write_text(TEMPLATES.get_template("report.css").render(), "utf-8")

    def render(page: str, base: str = "", **more: Any) -> str:
        return TEMPLATES.get_template(f"{page}.html.j2").render(
            context, page=page, base=base, **more
        )

    for page in context["pages"].keys() - {"viewer"}:
        (draft / f"{page}.html").write_text(render(page), "utf-8")
    for recording in context["recordings"]:
        text = render("recording", "../", r=recording)
        (draft / "recordings" / f"{recording['name']}.html").write_text(text, "utf-8")
    for group in context["together"].get("groups", ()):
        (draft / group["page"]).write_text(render("group", "../", g=group), "utf-8")
    note_as_written(draft)
    rescue_filled_in(project)
    shutil.rmtree(project.pages, ignore_errors=True)
    draft.rename(project.pages)
    with replacing(project.report) as file:
        file.write_text(render("index", f"{project.pages.name}/"), "utf-8")


def _context(plan: Plan, folder: Path) -> dict[str, Any]:
    """Write the cohort's figures and tables, and return all that the pages say."""
    project, labels, model = plan.project, cohort_labels(plan), plan.config.model.name
    measured, known = measure_cohort(plan), as_known(plan)
    tallies = measured.tallies
    recordings = [
        describe(known, r, labels.get(name, []), tallies[name])
        for name, r in plan.recordings.items()
    ]
    info = load_info(classifier := project.classifier(model, plan.classifier))
    if info["supervised"] and info["format_version"] == 1:
        info["notes"].append(_WITHOUT_OTHER)
    info["notes"] += rate_notes({name: r.fps for name, r in plan.recordings.items()}, info)
    motif_set = describe_motifs(plan, folder)
    if not info["supervised"]:
        info["behaviors"] = motif_set["distinct"]
    timelines = {r["name"]: r["timeline"] for r in recordings}
    plot_cohort(timelines, info["behaviors"], folder / "ethograms.svg")
    validation = describe_validation(plan, labels, info, folder)
    clips = suggest((clip for r in recordings for clip in r["clips"]), info["supervised"])
    write_clips(plan, clips, folder)
    confounds = find_confounds(plan)
    write_csv(folder / "confounds.csv", pd.DataFrame(confounds, columns=Confound._fields))

    rigs = sorted({recording.rig for recording in plan.recordings.values()})
    learned = [project.segmenter(model, rig) for rig in rigs]
    learned += [project.splat_network(model), project.basis(model)]
    morphology = describe_morphology(known, folder)
    files = [*learned, morphology["file"]] if morphology else learned
    parts = {f.name: load_info(f) for f in (*files, classifier) if f.exists()}
    animals, tracked = groups.values_of(plan, "animal"), any(r["keypoints"] for r in recordings)
    named = not any(plan.annotations[name].anonymous for name in plan.recordings)
    skins = describe_skins(plan, folder)
    optional = {"keypoints": tracked, "skins": skins, "morphology": morphology}
    optional["neural"] = describe_neural(known, folder)
    optional["together"] = describe_together(plan, measured, folder)
    return {
        "version": __version__,
        "pages": {key: title for key, title in _PAGES.items() if optional.get(key, True)},
        "skins": skins,
        "neural": optional["neural"],
        "together": optional["together"],
        "morphology": morphology,
        "detectors": _detectors(plan, folder),
        "config": plan.config,
        "recordings": recordings,
        "by_quality": sorted(recordings, key=lambda r: rank(r["scores"])),
        "least": LEAST,
        "animals": len({animals[name] for name in plan.recordings}) if named else None,
        "columns": groups.columns(plan),
        "excluded": plan.excluded,
        "excluded_pictures": _excluded_pictures(plan, folder),
        "archived": [name for name, r in plan.recordings.items() if r.archived],
        "skinless": plan.skinless,
        "skipped": plan.skipped,
        "total": Tally.pooled(list(tallies.values())),
        "overlap": sum(r["overlap"] for r in recordings),
        "parts": parts,
        "trained_on": _training_recordings(
            plan, [parts[f.name] for f in learned if f.name in parts]
        ),
        "fine_tuned": parts.get("splat.safetensors", {}).get("fine_tuned", True),
        "traces_tail": any(info.get("traces_tail") for info in parts.values()),
        "steadied": any(info.get("neighbors") for info in parts.values()),
        "implanted": [
            name for name, r in plan.recordings.items() if r.open("body").attributes.get("implant")
        ],
        "basis": parts["basis.safetensors"],
        "classifier": info,
        "motif_set": motif_set,
        "colors": behavior_colors(info["behaviors"]),
        **validation,
        "clips": clips,
        "posture": describe_posture(plan, measured),
        "gait": describe_gait(plan, folder),
        "confounds": confounds,
        "place": describe_place(plan, measured.left_out, folder),
        "measures": describe_measures(known, measured, folder),
        **write_comparisons(plan, measured, folder),
    }


def _excluded_pictures(plan: Plan, folder: Path) -> dict[str, str]:
    """Copy the pictures that excluded recordings' problems name, and return where they lie."""
    found = {}
    for name, problems in plan.excluded.items():
        picture = plan.project.excluded_picture(name)
        if any(f"{picture.parent.name}/{picture.name}" in p for p in problems) and picture.exists():
            found[name] = f"gallery/excluded-{name}.png"
            shutil.copyfile(picture, folder / found[name])
    return found


def _training_recordings(plan: Plan, parts: list[dict[str, Any]]) -> dict[str, list[str]]:
    """Return the recordings that parts of the model learned from, ``here`` and ``elsewhere``."""
    names = dict.fromkeys(name for info in parts for name in info.get("trained_on", {}))
    return {
        "here": [name for name in names if name in plan.recordings],
        "elsewhere": [name for name in names if name not in plan.recordings],
    }


def _detectors(plan: Plan, folder: Path) -> dict[str, dict[str, Any]]:
    """Return the provenance of each rig's detector, and copy the picture of its examples."""
    config, found = plan.config, dict[str, dict[str, Any]]()
    detected = [r for n, r in plan.recordings.items() if not plan.annotations[n].keypoints]
    for rig in sorted({recording.rig for recording in detected if config.keypoints.detect}):
        named = config.model.name, rig, config.detector_digest
        found[rig] = load_info(plan.project.detector(*named)) | {"picture": None}
        examples = plan.project.detector_examples(*named)
        if examples.exists():  # A model that was copied here has none.
            found[rig]["picture"] = f"gallery/examples-{rig}.png"
            shutil.copyfile(examples, folder / found[rig]["picture"])
    return found
