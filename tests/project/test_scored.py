"""What is scored in the viewer, or in the report's list of clips, on its way to the classifier."""

import numpy as np
import pytest
from checking import NAMES, assert_excluded, assert_fatal, day, finish, sheet
from small_inputs import film

from ethosplat.behavior.cohort import cohort_labels
from ethosplat.behavior.sample import UNLABELED, UNSCORED, label_steps
from ethosplat.behavior.suggestions import Clip
from ethosplat.behavior.watched import independent, spelled_alike, training_targets, watched_targets
from ethosplat.checks.project import check_project
from ethosplat.errors import InputError
from ethosplat.io.labels import Bout, ScoredBout, read_labels
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.project.scored import StepClock
from ethosplat.project.timing import step_times
from ethosplat.report.pages.filled_in import note_as_written, rescue_filled_in
from ethosplat.report.pages.to_score import write_clips
from ethosplat.store.files import write_json

pytestmark = pytest.mark.usefixtures("quick_check")

HEADER = "start,stop,behavior,origin,saved_as\n"


def score(root, text):
    (file := Project(root).scored("day")).parent.mkdir(exist_ok=True)
    file.write_text(text, encoding="utf-8")


def row(root, first, stop):
    anchor = StepClock(day(root)).anchor(first, stop)
    return f"{anchor.seconds[0]:.4f},{anchor.seconds[1]:.4f},groom,marked,{anchor}\n"


def checked(root):
    findings = check_project(Project(root))
    assert not findings.lines()
    return findings.plan


def groomed(root, name="day"):
    plan = checked(root)
    times = step_times(plan.recordings[name])
    return np.flatnonzero(label_steps(cohort_labels(plan)[name], times, ["groom"]) == 0).tolist()


def test_scored_bouts_are_labels_with_no_edit_of_the_sheet(project):
    assert checked(project).label_digests == {}
    score(project, HEADER)
    assert checked(project).label_digests == {}
    score(project, HEADER + row(project, 2, 5) + "0.2,0.3,other,accepted,\n")
    (groom, other) = cohort_labels(checked(project))["day"]
    assert (groom.origin, other.origin, other) == ("marked", "accepted", (0.2, 0.3, "other"))
    assert groomed(project) == [2, 3, 4]


def test_a_run_keeps_to_what_its_check_found(project):
    score(project, HEADER + "0.1,0.2,groom\n")
    write_json(Project(project).plan, (before := checked(project)).model_dump(mode="json"))
    score(project, HEADER + "0.1,0.2,groom,accepted\n")
    (bout,) = cohort_labels(Plan.load(Project(project)))["day"]
    assert bout.origin == "marked" and checked(project).label_digests != before.label_digests


@pytest.mark.parametrize(
    ("later", "steps"),
    [
        ({"fps": "120"}, [3, 4, 5]),
        ({"fps": "7.5", "start": "2", "stop": "5"}, [3, 4]),
        ({"scored_camera": "top", "offsets": "top=2"}, [3, 4, 5]),
        ({"offsets": "cam1=2"}, [5, 6, 7]),
        ({"ignore": "cam1", "fps": "10"}, [3, 4, 5]),
    ],
)
def test_the_same_frames_stay_scored_when_the_sheet_changes(project, later, steps):
    score(project, HEADER + row(project, 3, 6))
    sheet(project, **later)
    assert groomed(project) == steps


def test_edited_seconds_count_on_the_clock_that_the_row_was_saved_on(project):
    score(project, HEADER + row(project, 3, 6).replace("0.2000,", "0.3,"))
    assert groomed(project) == list(range(3, 9))
    sheet(project, fps="120")
    assert groomed(project) == list(range(3, 9))


def test_steps_stay_scored_where_every_camera_dropped_a_frame(project):
    for lost, name in enumerate(NAMES, start=10):
        seen = [step for step in range(40) if step != lost]
        film(project / f"day/{name}/0.mp4", seen, pts=seen)
    score(project, HEADER + row(project, 10, 15) + row(project, 38, 40))
    sheet(project, fps="12")
    assert groomed(project) == [10, 11, 12, 13, 14, 38, 39]


def test_a_spreadsheets_way_of_saving_changes_nothing(project):
    score(project, HEADER + "0.1,0.2,groom,accepted,\n0.2,0.3,=rear,,\n")
    clean = checked(project).label_digests
    rows = "'=rear;0,2;0,3;;why\r\n;;;;\r\ngroom ;0,1;0,2;Accepted;\r\n"
    score(project, "\ufeffDay 1;;;;\r\nBehaviour;Start (s);STOP;Origin;note\r\n" + rows)
    assert checked(project).label_digests == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "0.2,0.1,groom", "day.csv, line 2: the bout runs from 0.2 to 0.1"),
        (HEADER + "0.1,0.2,groom,acepted", "Did you mean `accepted`"),
        (HEADER + "0.1,0.2,groom,,by me", "`saved_as` is 'by me'"),
        (HEADER + "100,200,groom", "starts at 100 s, but the recording lasts 0.333333 s"),
        ("0.1,0.2,groom", "has lost its header"),
    ],
)
def test_a_bad_row_is_named_and_spares_the_other_recordings(project, text, message):
    score(project, text)
    assert_excluded(project, message)


def test_a_renamed_recording_is_told_of_its_old_file(project):
    finish(project)
    score(project, HEADER + "0.1,0.2,groom\n")
    sheet(project, recording="monday")
    good, monday = checked(project).recordings.values()
    assert "rename the file to monday.csv" in monday.notes[-1] and not good.notes


def test_only_the_time_under_scored_bouts_was_watched():
    time_s, names = np.arange(12.0), ["groom", "other", "rear"]
    scored = [ScoredBout(1, 2, "groom"), ScoredBout(5, 7, "other", "accepted")]
    for targets in (training_targets, watched_targets):
        assert targets(scored, time_s, names).tolist() == [-1, 0, -1, -1, -1, 1, 1] + [-1] * 5
    both = [Bout(4, 6, "rear"), Bout(9, 10, "rear"), *scored, ScoredBout(8, 9, "dig", "suggested")]
    wanted = [-1, 0, -1, -1, 2, 1, 1, UNSCORED, UNLABELED, 2, -1, -1]
    assert watched_targets(both, time_s, names).tolist() == wanted
    assert independent(both) == both[:3]


def test_the_viewers_names_join_a_files():
    viewer = [ScoredBout(0, 1, "groom", "accepted"), ScoredBout(1, 2, "other")]
    found = spelled_alike({"a": viewer, "b": [Bout(0, 1, "Groom"), Bout(1, 2, "background")]})
    assert found["a"] == found["b"] and found["a"][0].origin == "accepted"


@pytest.fixture
def clips(project):
    """The report's list, with the clips of steps 1 to 2, 4 to 5 and 7 to 8 of each recording."""
    found = [
        Clip(name, round(k / 30, 2), round((k + 1) / 30, 2), k, "groom", 0.5)
        for name in ("day", "good")
        for k in (1, 4, 7)
    ]
    write_clips(checked(project), found, project)
    text = "recording,rig,videos,labels,fps\n" + "".join(
        f"{name},box,{name}/{{camera}}/*.mp4,to-score.csv,60\n" for name in ("day", "good")
    )
    Project(project).sheet.write_text(text)
    return project / "to-score.csv"


def fill_in(file, **behaviors):
    lines = file.read_text().splitlines()
    for key, behavior in behaviors.items():
        lines[int(key[1:])] = lines[int(key[1:])].replace(",,", f",{behavior},")
    file.write_text("\n".join(lines))


def test_only_the_filled_in_clips_of_the_reports_list_are_labels(project, clips):
    with pytest.raises(InputError, match="`guess` is never taken for labels"):
        read_labels(clips)
    fill_in(clips, r1="groom", r3="rear")
    plan = checked(project)
    labels, times = cohort_labels(plan), step_times(plan.recordings["day"])
    assert list(labels) == ["day"]
    assert [bout.origin for bout in labels["day"]] == ["accepted", "suggested"]
    targets = training_targets(labels["day"], times, ["groom", "rear"])
    assert targets.tolist() == [-1, 0, 0, -1, -1, -1, -1, 1, 1, -1]

    clips.write_text(clips.read_text().replace("day,", "Day,", 1))
    assert checked(project).label_digests == plan.label_digests
    clips.write_text(clips.read_text().replace("Day,", "7,"))
    assert "has clips of `7`, which the sheet lacks" in check_project(Project(project)).lines()[-1]


def test_a_list_that_is_filled_in_where_it_lies_is_not_lost(project, clips):
    pages = Project(project).pages
    pages.mkdir(parents=True)
    file = clips.rename(pages / clips.name)
    (pages / "motifs.csv").write_text("motif,name\n1,\n")
    note_as_written(pages)
    rescue_filled_in(Project(project))
    assert not Project(project).outdated.exists()
    fill_in(file, r1="groom")
    (pages / "motifs.csv").write_text("motif,name\n1,Körper\n", encoding="cp1252")
    (pages / "to-score (kim).ods").touch()
    sheet(project, labels="results/report/to-score.csv")
    assert_fatal(project, "every run replaces that folder")
    rescue_filled_in(Project(project))
    kept = {file.name: file for file in Project(project).outdated.glob("*/*")}
    assert kept.keys() == {"to-score.csv", "motifs.csv", "to-score (kim).ods"}
    assert len(read_labels(kept["to-score.csv"], "recording=day")) == 1


@pytest.mark.parametrize("column", ["start_step", "guess"])
def test_one_column_of_that_list_does_not_make_a_label_file_one(tmp_path, column):
    file = tmp_path / "own.csv"
    file.write_text(f"start,stop,behavior,subject,{column}\n1,2,dig,m1,30\n1,2,rear,m2,30\n")
    (bout,) = read_labels(file, "subject=m1")
    assert (type(bout), bout) == (Bout, (1, 2, "dig"))
