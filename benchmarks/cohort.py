"""Search and the report on 40 recordings of 54,000 steps.

Their tracks, embeddings and behavior are those of the behavior benchmark's study, repeated to that
length with noise on the searched poses. Their pictures, whose size does not grow, are the
study's own. Opening the report needs Chromium on PATH.
"""

import json
import os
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
from ethosplat.store import paths
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.files import read_json, write_json

RECORDINGS, STEPS, FPS = 40, 54_000, 30


def enlarge(source: Path) -> Plan:
    """Fill the current folder with results of the full size."""
    plan, rng = Plan.load(Project(source)), np.random.default_rng(0)
    recordings, annotations = {}, {}
    for number in range(RECORDINGS):
        name, old = f"day{number + 1}", study.NAMES[number % len(study.NAMES)]
        folder, origin = paths.recording_file(name, ""), source / paths.recording_file(old, "")
        shutil.copytree(origin, folder, ignore=shutil.ignore_patterns("*.zarr", "*.csv"))
        for kind in ("masks", "track", "embedding", "behavior"):
            store, rows = Store(origin / f"{kind}.zarr"), np.arange(STEPS) // 2 % study.STEPS
            keys = ["shape_summary"] if kind == "masks" else store.names
            arrays = {key: store.read(key)[rows] for key in keys}
            if kind == "track":
                arrays["time_s"] = np.arange(STEPS) / FPS
            writer = StoreWriter(paths.store(name, kind), range(STEPS))
            writer.append(**arrays)
            writer.finish(**store.attributes)
        index = np.load(origin / paths.search_index(old).name)
        poses, timeline = (
            index["poses"][rows],
            Timeline(np.arange(STEPS) / FPS, index["behavior"][rows]),
        )
        write_index(name, rng.normal(poses, 0.1 * np.nanstd(poses)), timeline, 0, index["names"])
        changes = {"name": name, "stop": STEPS, "fps": FPS}
        recordings[name] = plan.recordings[old].model_copy(update=changes)
        annotations[name] = plan.annotations[old].model_copy(
            update={"animal": name, "labels": None}
        )
    shutil.copytree(source / paths.RESULTS / "models", paths.RESULTS / "models")
    write_json(paths.ADMITTED, {"recordings": dict.fromkeys(recordings)})
    return plan.model_copy(update={"recordings": recordings, "annotations": annotations})


def search_s(step: int) -> float:
    """Time the whole command, from the start of Python, without its contact sheet."""
    began, words = time.perf_counter(), ["similar", "day1", "--step", str(step), "--no-sheet"]
    subprocess.run(
        [sys.executable, "-m", "ethosplat", *words], check=True, stdout=subprocess.DEVNULL
    )
    return time.perf_counter() - began


def opening_s() -> dict[str, float]:
    """Time each page until the browser says that it has loaded."""
    pages = [
        paths.REPORT,
        *sorted(paths.PAGES.glob("*.html")),
        paths.PAGES / "recordings/day1.html",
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
    source = projects.run(study.write(runs / "study"))
    shutil.rmtree(runs / "cohort", ignore_errors=True)
    (runs / "cohort").mkdir()
    os.chdir(runs / "cohort")
    plan, summary = enlarge(source), read_json(source / paths.ADMITTED)
    searches = [search_s(step) for step in range(100, STEPS, 8000)]
    began, gallery = time.perf_counter(), next(source.glob(str(paths.gallery("*"))))
    write_report(plan, summary["digest"], source / paths.validation(summary["validation"]), gallery)
    result = {"steps": RECORDINGS * STEPS, "writing_s": time.perf_counter() - began}
    times = opening_s()
    print("\n".join(f"{seconds:6.2f} s  {page}" for page, seconds in times.items()))
    size = sum(file.stat().st_size for file in paths.PAGES.rglob("*") if file.is_file())
    result |= {"search_s": np.median(searches), "slowest_search_s": max(searches)}
    result |= {"opening_s": times[str(paths.REPORT)], "slowest_page_s": max(times.values())}
    print(
        json.dumps({k: round(float(v), 2) for k, v in (result | {"report_mb": size / 1e6}).items()})
    )


if __name__ == "__main__":
    main()
