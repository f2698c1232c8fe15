"""Scoring spares the user's own files, and keeps what waits to be saved."""

import pytest
from untouched import unchanged
from viewer.asking import paint

from ethosplat.behavior.cohort import cohort_labels
from ethosplat.checks.project import check_project
from ethosplat.io.labels import Bout
from ethosplat.report.viewer.scoring import Scoring

pytestmark = pytest.mark.xdist_group("viewer")
RENAME = {"kind": "rename", "name": "dig", "to": "burrow"}
BOUTS = "start,stop,behavior\n1,2,dig\n3,4,dig\n"


def labeled(lab, path, text=BOUTS, name="a"):
    (file := lab.root / path).parent.mkdir(exist_ok=True)
    file.write_text(text)
    lab.rows[name]["labels"] = path
    lab.save()
    return Scoring(lab.project, ["a", "b"])


@pytest.mark.parametrize(
    ("path", "name", "change"),
    [
        ("config/scored/a.csv", "a", paint(20, 40, "x")),
        ("config/scored/a.csv", "b", paint(20, 40, "x")),
        ("linked.csv", "a", paint(20, 40, "x")),
        ("config/behaviors.csv", "a", {"kind": "define", "name": "x", "key": "x"}),
    ],
)
def test_a_label_file_in_the_viewers_place_stays_a_label_file(acted, path, name, change):
    scoring = labeled(acted, path, name=name)
    if path == "linked.csv":
        acted.project.scored("a").parent.mkdir()
        acted.project.scored("a").symlink_to(acted.root / path)
    with unchanged(acted.root):
        assert "never written to" in scoring.change([change])["obstacle"]
        state = scoring.state("a")
        assert "never written to" in state["readOnly"]
        assert (state["bouts"], state["problems"]) == ([], [])
    ((own, bouts),) = cohort_labels(check_project(acted.project).plan).items()
    assert (own, [type(bout) for bout in bouts]) == (name, [Bout, Bout])


def test_a_label_file_there_may_be_of_any_format(acted):
    labeled(acted, "config/scored/a.csv", "start_frame,stop_frame,behavior\n15,30,dig\n")
    assert cohort_labels(check_project(acted.project).plan) == {"a": [(1, 2, "dig")]}


def test_renaming_spares_all_files_but_the_viewers(acted):
    scoring = labeled(acted, "config/scored/a.csv")
    folder = acted.project.scored("a").parent
    (folder / "by-kim.csv").write_text(BOUTS)
    (folder / "notes.csv").write_text("who,when\n")
    assert scoring.change([paint(5, 9, "dig", recording="b"), RENAME])["done"] == 2
    assert scoring.state("b")["bouts"] == [(5, 9, "burrow", "marked")]
    assert (folder / "a.csv").read_text() == (folder / "by-kim.csv").read_text() == BOUTS


def test_the_viewers_file_counts_once_if_the_sheet_names_it(acted):
    Scoring(acted.project, ["a"]).change([paint(15, 30, "dig")])
    saved = acted.project.scored("a").read_text()
    labeled(acted, "config/scored/a.csv", saved)
    assert cohort_labels(check_project(acted.project).plan) == {"a": [(1, 2, "dig")]}
    labeled(acted, "config/scored/a.csv", saved, "b")
    assert "what was scored in a" in check_project(acted.project).excluded["b"][0]


def test_a_waiting_change_is_saved_while_a_run_remakes_its_recording(acted):
    answer = Scoring(acted.project, ["b"]).change([paint(20, 30, "dig")])
    assert answer == {"done": 1, "refused": [], "obstacle": None}
    assert Scoring(acted.project, ["a"]).state("a")["bouts"] == [(20, 30, "dig", "marked")]


def test_bouts_stay_on_show_while_their_file_cannot_be_read(acted):
    scoring = Scoring(acted.project, ["a"])
    scoring.change([paint(20, 30, "dig")])
    bouts = scoring.state("a")["bouts"]
    acted.project.scored("a").write_text("start,stop,behavior\n2,1,dig\n")
    state = scoring.state("a")
    assert state["bouts"] == bouts != [] and "runs from 2 to 1" in state["problems"][0]
