import csv
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from browsing import browser_page
from relative import HERE
from report.rod import (
    FORMULA,
    MARKUP,
    MOTIF_SET,
)
from small_project import run_job

from ethosplat.project.motif_names import read_motif_names
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.report.pages.site import write_report
from ethosplat.store.files import read_json, write_json

pytestmark = pytest.mark.xdist_group("report")


@pytest.mark.slow
def test_the_pages_load_offline_say_what_limits_the_results_and_keep_text_as_text(
    results, tmp_path
):
    moved = shutil.copytree(results / "report", tmp_path / "mailed")
    expected = {
        "index.html": [
            "broken was excluded",
            "needs four cameras",
            "the shipped basis",
            "new note",
            "The held-out camera a has an IoU of only 0.40",
            f"agrees poorly with the labels for {FORMULA}",
            "over half of the steps are invalid: lost",
        ],
        "behavior.html": ["animals left out", "0.951", "0.642", FORMULA, MARKUP],
        "motifs.html": [
            f"{FORMULA} motif_1",
            "motif_2",
            f"100% of it is classified as {MARKUP}",
            "The motifs fit good, c2, c1, b1 badly",
        ],
        "embedding.html": ["identity", f"column {MARKUP}", "Component 6"],
        "comparisons.html": [f"By {MARKUP}", "too few animals", "8 (25.0%)", FORMULA],
        "methods.html": [
            "5 recordings of 5 animals",
            "32 (40.0%)",
            "ns: 7",
            "0.642 (position, speed and height) and 0.970 (plain hull and motion)",
            "1 of these recordings (good)",
            "reconstruction (a). In it, renders of 4 recordings had an IoU of 0.40",
        ],
        "recordings/good.html": [
            "steps 12 to 15 are invalid",
            "at 0.70. The others outvoted d",
            "rate changes",
        ],
        "recordings/lost.html": ["No step is valid", "animal not found: 16"],
    }
    with browser_page() as page:
        for file, phrases in expected.items():
            page.goto((moved / file).as_uri())
            text = page.inner_text("body")
            assert [
                words for words in phrases if words not in text
            ] == [] and "old note" not in text
            assert page.locator("b, script").count() == 0
            page.evaluate(
                "Promise.all([...document.images].map(i => (i.loading = '', i.decode())))"
            )
            for link in page.eval_on_selector_all(
                "a, video", "all => all.map(a => a.href || a.src)"
            ):
                assert Path(re.split("[?#]", link)[0].removeprefix("file://")).is_file(), link
        page.goto((results / "report.html").as_uri())
        rows = page.locator("table tr").all_inner_texts()
        assert rows[1].startswith("lost") and re.search(
            r"75\.0%\s3\s0%\s0\.800\s0\.400\s0\.350", rows[2]
        )
        page.locator("table").get_by_role("link", name="good").click()
        assert page.url == (results / "report/recordings/good.html").as_uri()


def test_an_excluded_recording_shows_the_picture_that_its_problem_names(results):
    shown = re.findall(r'<img src="(gallery/excluded-.*?)"', (results / "report.html").read_text())
    assert shown == ["gallery/excluded-blurred.png"] and (results / "report" / shown[0]).is_file()


def test_unnamed_animals_are_neither_compared_nor_said_to_be_left_out(
    results, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(results.parent, tmp_path / "copy"))
    plan = read_json(HERE.plan)
    for notes in plan["annotations"].values():
        notes["anonymous"] = True
    write_json(HERE.plan, plan)
    run_job("report", classifier="new")
    text = "".join(file.read_text("utf-8") for file in HERE.pages.glob("*.html"))
    assert "with recordings left out" in text and "animals left out" not in text
    assert "the sheet names no animal" in text and "No groups could be compared" in text
    assert "of 5 animals" not in text and not list(HERE.pages.glob("comparisons/*"))


def test_figures_and_tables_keep_text_as_text(results):
    cells = {
        cell
        for file in (results / "report").rglob("*.csv")
        for row in csv.reader(file.read_text(encoding="utf-8").splitlines())
        for cell in row
    }
    assert {f"'{FORMULA}", MARKUP, f"'=good{MARKUP}"} <= cells
    assert not [cell for cell in cells if cell.startswith("=")]
    (figure,) = results.glob("report/comparisons/*time-budget.svg")
    assert MARKUP in ElementTree.parse(figure).getroot().itertext()


@pytest.mark.slow
def test_the_page_needs_no_torch():
    check = "import sys, ethosplat.stages.bodies.report; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_reports_table_of_motifs_is_a_file_of_names(results):
    assert read_motif_names(results / "report/motifs.csv") == {MOTIF_SET: {1: FORMULA}}


def test_skipped_jobs_leave_out_their_earlier_results(results, tmp_path):
    project = Project(shutil.copytree(results.parent, tmp_path / "copy"))
    plan = Plan.load(project)
    plan.skipped = {"validate": "There is no validation.", "gallery": "There are no clips."}
    write_report(plan.model_copy(update={"classifier": "new"}))
    text = "".join(file.read_text("utf-8") for file in project.pages.glob("*.html"))
    assert "There is no validation." in text and "There are no clips." in text
    assert "0.951" not in text and "motif_1.mp4" not in text
    assert [file.name for file in project.pages.glob("gallery/*")] == ["excluded-blurred.png"]
