"""Names with accents and in other scripts, however a disk or a keyboard spells them."""

import os
import unicodedata

import numpy as np
import pytest
from checking import NAMES, assert_excluded, assert_fatal, sheet
from relative import HERE
from small_inputs import ring

from ethosplat.checks.project import check_project
from ethosplat.export import ply
from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.project.paths import Project
from ethosplat.render.drawing import caption
from ethosplat.rig.anipose import write_anipose


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD"), ("NFD", "NFD")])
def test_either_spelling_of_an_accent_is_the_same_name(project, stored, typed):
    def disk(text):
        return project / unicodedata.normalize(stored, text)

    def write(file, text):
        (project / file).write_text(unicodedata.normalize(typed, text), encoding="utf-8")

    (project / "day").rename(disk("Mäuse 쥐"))
    (disk("Mäuse 쥐") / "top").rename(disk("Mäuse 쥐/côté"))
    (project / "good").rename(project / "Mause 쥐")
    write_anipose(disk("étalon.toml"), ring([*NAMES[:3], disk("côté").name]))
    disk("José.csv").write_text("start,stop,behavior\n0,0.1,rear")
    write(HERE.config, "rigs: {Gehäuse: {calibration: étalon.toml, units: mm, holdout: [côté]}}")
    write(
        HERE.sheet,
        "recording,rig,videos,animal,labels,scored_camera,offsets\n"
        "Käfig1,Gehäuse,Mäuse 쥐/{camera}/*.mp4,Zoë,José.csv,côté,côté=0",
    )
    write(HERE.fixes, f"{EMPTY_FIXES}Käfig1,côté,2,3,exclude")
    findings = check_project(Project(project))
    assert findings.lines() == []
    recording, notes = findings.plan.recordings["Käfig1"], findings.plan.annotations["Käfig1"]
    assert (recording.rig, recording.holdout, notes.animal) == ("Gehäuse", ["côté"], "Zoë")
    assert HERE.manifest(disk("Käfig1").name) == HERE.manifest("Käfig1")
    assert recording.fixes[0].camera == notes.scored_camera == "côté"
    video = recording.videos["côté"].files[0]
    assert (project / video, project / notes.labels) == (
        disk("Mäuse 쥐/côté/0.mp4"),
        disk("José.csv"),
    )


@pytest.mark.parametrize("name", ["мышь_1", "小鼠3", "चूहा", "فأر", "ポチ-ガ"])
def test_any_script_can_name_a_recording(project, name):
    sheet(project, recording=name)
    assert name in check_project(Project(project)).plan.recordings


@pytest.mark.parametrize("name", ["a/b", "a b", ".a", "a\u200bb", "a\u202eb", "鼠" * 67, "a" * 101])
def test_what_cannot_name_a_folder_is_refused(project, name):
    sheet(project, recording=name)
    assert_fatal(project, "cannot name a recording")
    assert_fatal(project, "`model.name` is .* Use letters", {"model": {"name": name}})


def test_two_spellings_are_not_two_recordings(project):
    rows = (f"{name},box,day/{{camera}}/*.mp4" for name in ("Käfig", "KA\u0308FIG"))
    (project / HERE.sheet).write_text("\n".join(["recording,rig,videos", *rows]), encoding="utf-8")
    assert_fatal(project, "an earlier row is named `Käfig` too")


def test_a_file_name_in_another_encoding_is_named(project):
    (project / "day/top/0.mp4").rename(project / "day/top" / os.fsdecode("ä.mp4".encode("latin-1")))
    assert_excluded(project, r"\\xe4.mp4' is not UTF-8")


def test_names_in_other_scripts_differ_in_pictures_and_fit_a_ply_header(tmp_path):
    blank = np.zeros((40, 100, 3), np.uint8)
    assert not np.array_equal(caption(blank, "上"), caption(blank, "横"))
    ply._write(tmp_path / "a.ply", np.zeros((0, 62)), ["Käfig"])
    assert b"comment K\\xe4fig\n" in (tmp_path / "a.ply").read_bytes()
