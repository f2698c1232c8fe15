"""Search and the report on 40 recordings of 54,000 steps.

Their tracks, embeddings and behavior are those of the behavior benchmark's study, repeated to that
length with noise on the searched poses. Their pictures, whose size does not grow, are the
study's own. Opening the report needs Chromium on PATH.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from support import projects, study

from ethosplat.behavior.similar import Timeline, write_index
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.report.pages.site import write_report
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.files import write_json

RECORDINGS, STEPS, FPS = 40, 54_000, 30


def enlarge(source: Project, project: Project) -> Plan:
    """Fill a project with results of the full size."""
    plan, rng = Plan.load(source), np.random.default_rng(0)
    recordings, annotations = {}, {}
    for number in range(RECORDINGS):
        name, old = f"day{number + 1}", study.NAMES[number % len(study.NAMES)]
        folder, origin = project.folder(name), source.folder(old)
        shutil.copytree(
            origin, folder, ignore=shutil.ignore_patterns("*.zarr", "track.csv", "behavior.csv")
        )
        for kind in ("masks", "track", "body", "embedding", "behavior", "kinematics", "gait"):
            store, rows = Store(origin / f"{kind}.zarr"), np.arange(STEPS) // 2 % study.STEPS
            keys = ["shape_summary"] if kind == "masks" else store.names
            arrays = {key: store.read(key)[rows] for key in keys}
            if kind == "track":
                arrays["time_s"] = np.arange(STEPS) / FPS
            writer = StoreWriter(project.store(name, kind), range(STEPS))
            writer.append(**arrays)
            writer.finish(**store.attributes)
        index = np.load(source.search_index(old))
        poses, timeline = (
            index["poses"][rows],
            Timeline(np.arange(STEPS) / FPS, index["behavior"][rows]),
        )
        noisy = rng.normal(poses, 0.1 * np.nanstd(poses))
        write_index(project.search_index(name), noisy, timeline, 0, index["names"])
        changes = {"name": name, "stop": STEPS, "fps": FPS, "project": project}
        videos = plan.recordings[old].videos.items()
        longer = {camera: own.model_copy(update={"frames": [STEPS]}) for camera, own in videos}
        changes |= {"videos": longer, "fps_from_sheet": True}
        recordings[name] = plan.recordings[old].model_copy(update=changes)
        annotations[name] = plan.annotations[old].model_copy(
            update={"animal": name, "labels": None}
        )
    for folder in ("models", "rigs"):
        shutil.copytree(source.results / folder, project.results / folder)
    shutil.copytree(source.gallery.parent, project.gallery.parent)
    project.validation.write_text(re.sub(r"mouse(\d)", r"day\1", source.validation.read_text()))
    write_json(project.plan, {"recordings": dict.fromkeys(recordings)})
    changes = {"recordings": recordings, "annotations": annotations, "project": project}
    return plan.model_copy(update=changes)


def search_s(step: int) -> float:
    """Time the whole command, from the start of Python, without its contact sheet."""
    began, words = time.perf_counter(), ["similar", "day1", "--step", str(step), "--no-sheet"]
    subprocess.run(
        [sys.executable, "-m", "ethosplat", *words], check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - began


def opening_s(project: Project) -> dict[str, float]:
    """Time each page until the browser says that it has loaded."""
    pages = [
        project.report,
        *sorted(project.pages.glob("*.html")),
        project.pages / "recordings/day1.html",
    ]
    times = {}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for file in pages:
            began = time.perf_counter()
            page.goto(file.resolve().as_uri())
            times[str(file)] = time.perf_counter() - began
    return times


def main() -> None:
    """Print each page's time, and then the figures as JSON."""
    runs = projects.parser(__doc__).parse_args().runs
    source, project = Project(projects.run(study.write(runs / "study"))), Project(Path())
    shutil.rmtree(runs / "cohort", ignore_errors=True)
    (runs / "cohort").mkdir()
    os.chdir(runs / "cohort")
    plan = enlarge(source, project)
    classifier = Store(project.store("day1", "behavior")).attributes["classifier"]
    searches = [search_s(step) for step in range(100, STEPS, 8000)]
    began = time.perf_counter()
    write_report(plan.model_copy(update={"classifier": classifier}))
    result = {"steps": RECORDINGS * STEPS, "writing_s": time.perf_counter() - began}
    times = opening_s(project)
    print("\n".join(f"{seconds:6.2f} s  {page}" for page, seconds in times.items()))
    size = sum(file.stat().st_size for file in project.pages.rglob("*") if file.is_file())
    result |= {"search_s": np.median(searches), "slowest_search_s": max(searches)}
    result |= {"opening_s": times[str(project.report)], "slowest_page_s": max(times.values())}
    print(
        json.dumps({k: round(float(v), 2) for k, v in (result | {"report_mb": size / 1e6}).items()})
    )


if __name__ == "__main__":
    main()
