import csv
import io
from datetime import time, timedelta

import pytest
import typer
from checking import assert_excluded, sheet
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook
from typer.testing import CliRunner

from ethosplat.checks.project import check_project
from ethosplat.cli.labels import labels
from ethosplat.errors import InputError
from ethosplat.io.labels import load_labels, read_labels
from ethosplat.project.paths import Project
from ethosplat.stages.schedule import examine

BOUTS = [(1, 4.5, "groom"), (2, 2, "jump"), (3, 62, "rear")]
EVENTS = "Time,Subject,Behavior,Status\n"
BENTO = (
    "Bento annotation file\nAnnotation framerate: 10.000000\n\nList of channels:\nCh1\n\n"
    "Ch1----------\n>groom\nStart\t Stop\t Duration \n{}\n\n"
)
IN_SECONDS = {
    "plain": "start,stop,behavior\n3,62,rear\n1,4.5,groom\n2,2,jump",
    "other names": "ID,Onset_s,End (sec),Behaviour\n1,1,4.5,groom\n2,2,2,jump\n3,3,62,rear",
    "durations": "Start time,Duration,Label\n1,3.5,groom\n2,0,jump\n3,59,rear",
    "clock times": "from;to;type\n0:01;0:04,5;groom\n0:02;0:02;jump\n00:00:03;00:01:02.000;rear",
    "boris with a preamble": "Observation id,a,,\n,,,\nTime offset (s),10.000,,\nvariable,value,,\n"
    + EVENTS
    + "11,,groom,START\n12,,jump,POINT\n13,,rear,START\n14.5,,groom,STOP\n72,,rear,STOP",
    "boris without": "Observation id\tTime offset (s)\tBehavior\tModifier #1\tBehavior type\tTime\n"
    "a\t-1\tgroom\tface\tSTART\t0.000\na\t-1\tjump\t\tPOINT\t1.000\na\t-1\trear\t\tSTART\t2.000\n"
    "a\t-1\tgroom\tface\tSTOP\t3.500\na\t-1\trear\t\tSTOP\t61.000",
    "boris aggregated": "Behavior,Behavior type,Start (s),Stop (s),Duration (s)\n"
    "groom,STATE,1.000,4.500,3.500\njump,POINT,2.000,NA,NA\nrear,STATE,3.000,62.000,59.000",
}
IN_FRAMES = {
    "names": "Frame,Behavior\n0,a\n1,a\n2,\n3,b\n4,a",
    "names with a frame left out": "frame,label,confidence\n0,a,1\n1,a,1\n3,b,1\n4,a,1",
    "names alone": "Labels\n\nbehavior,notes\na\na\nNA\nb\na\n\n",
    "flags": "frame;a;b\n0;1;0\n1;1,0;0\n2;0;0\n3;0;1\n4;TRUE;FALSE",
    "flags alone": "Mouse 7\na,b\n1,0\n1,0\n-1,-1\n0,1\n1,0",
    "flags from R": '"","a","b"\n"1",1,0\n"2",1,0\n"3",NA,NA\n"4",0,1\n"5",1,0',
}


def printed(*arguments):
    app = typer.Typer(add_completion=False)
    app.command()(labels)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("kind", IN_SECONDS)
def test_overlaps_and_point_events_are_kept(saved, kind):
    assert load_labels(saved(IN_SECONDS[kind])) == (BOUTS, False, None)


@pytest.mark.parametrize("kind", IN_FRAMES)
def test_unscored_frames_are_no_bout(saved, kind):
    bouts = [(0, 2, "a"), (3, 4, "b"), (4, 5, "a")]
    assert load_labels(saved(IN_FRAMES[kind])) == (bouts, True, None)


def test_background_is_a_bout_only_where_every_behavior_was_scored(saved):
    text = ",background,Dig,Run\n0,1,0,0\n1,0,1,1\n2,-1,-1,-1\n3,1,0,-1\n4,0,1,-1"
    bouts = [(0, 1, "background"), (1, 2, "Dig"), (1, 2, "Run"), (4, 5, "Dig")]
    assert read_labels(saved(text)) == bouts


def test_a_time_for_each_frame_gives_seconds(saved):
    found = load_labels(saved("frame,time_s,behavior\n0,0,a\n1,0.1,a\n2,0.2,b"))
    assert found == ([(0, 0.2, "a"), (0.2, 0.3, "b")], False, None)


@pytest.mark.parametrize("row", ["1\t20\t20", "0.1\t2\t2"])
def test_bento_counts_from_one_and_holds_the_last_frame(saved, row):
    assert load_labels(saved(BENTO.format(row), "l.annot")) == ([(0, 2, "groom")], False, 10)


def test_a_time_too_long_for_thousands_shows_the_decimal_mark(saved):
    assert read_labels(saved("from;to;type\n1.876;160.961;a")) == [(1.876, 160.961, "a")]


def test_modifiers_tell_which_start_a_stop_ends(saved):
    rows = "1,a,x,START\n2,a,y,START\n3,a,y,STOP\n4,a,x,START\n4,a,x,STOP\n5,a,x,STOP"
    found = read_labels(saved("Time,Behavior,Modifier 1,Status\n" + rows))
    assert found == [(1, 4, "a"), (2, 3, "a"), (4, 5, "a")]


def test_workbooks_have_a_choice_of_sheets(tmp_path):
    book = Workbook()
    book.active.append(["Read me"])
    for name, stop in (("one", time(0, 1, 2, 500_000)), ("two", timedelta(seconds=7))):
        for row in (["Day 1"], [], ["start", "stop", "behavior"], [1.25, stop, "rear"]):
            (book[name] if name in book else book.create_sheet(name)).append(row)
    book.save(path := tmp_path / "l.xlsx")
    assert read_labels(path, "sheet=*") == [(1.25, 7, "rear"), (1.25, 62.5, "rear")]
    with pytest.raises(InputError, match="more than one `sheet` one, two"):
        read_labels(path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.csv", EVENTS + "1,,a,START\n2,,a,START\n3,,a,STOP", "line 2: this START .* no STOP"),
        ("l.csv", EVENTS + "1,,a,START\n2,,a,STOP\n3,,a,START", "line 4: this START .* no STOP"),
        ("l.csv", EVENTS + "1,,a,STOP\n2,,a,START", "line 2: this STOP .* no START"),
        ("l.csv", EVENTS + "1,,a,UNPAIRED", "line 2: `status`"),
        ("l.csv", ",Start (ticks),Stop (ticks),behavior\n0,0,1,a", "no column named `start`"),
        ("l.csv", "time,behavior\n0,a\n4,b\n30,a", "`time` does not go on frame by frame"),
        ("l.csv", "frame,behavior\n0,a\n40,b\n90,a", "`frame` does not go on frame by frame"),
        ("l.csv", "behavior\na\n\nb", "line 3 is empty"),
        ("l.csv", "frame,a,b\n0,1,0\n1,0.7,0", "line 3: `a` is '0.7'"),
        ("l.csv", "frame,a,cage\n0,1,left", "more than one `column` a, cage"),
        ("l.csv", "frame,a\n0,1\n1,1\n0,0", "`frame` repeats"),
        ("l.csv", "0,1\n1,0\n1,0", "no column named"),
        ("l.csv", "frame,a\n0,0\n1,-1", "holds no bout"),
        ("l.annot", BENTO.format("9\t3\t1"), "line 10: .* 9 to 3"),
        ("l.annot", BENTO.format("soon"), "line 10: 'soon' is no start"),
        ("l.xlsx", "start,stop,behavior", "cannot be read as an Excel workbook"),
        ("l.boris", "{}", "Export its events"),
    ],
)
def test_what_is_unclear_is_refused(saved, name, text, message):
    with pytest.raises(InputError, match=message):
        read_labels(saved(text, name))


def test_a_recording_must_choose_its_subject(project):
    text = EVENTS + "0.1,m 1,a,POINT\n0.2,,b,POINT\n0.3,m2,c,START"
    (project / "l.csv").write_text(text)
    sheet(project, labels="l.csv")
    assert_excluded(project, "`subject` m 1, No focal subject, m2. .*`label_filter`")
    for wrong, message in (("subject=m3", "no bout with `subject=m3`.* m2"), ("m2", "understood")):
        with pytest.raises(InputError, match=message):
            read_labels(project / "l.csv", wrong)
    sheet(project, labels="l.csv", label_filter="Subject=M 1 subject=no focal subject")
    notes = check_project(Project(project)).plan.annotations["day"]
    notes.labels = project / notes.labels
    assert read_labels(notes.labels, notes.label_filter) == [(0.1, 0.1, "a"), (0.2, 0.2, "b")]
    before = examine(Project(project), {}).plan.label_digests["day"]
    sheet(project, labels="l.csv", label_filter="subject=m 1")
    assert examine(Project(project), {}).plan.label_digests["day"] != before


def test_the_check_and_the_command_name_a_column_that_is_not_read(project):
    (path := project / "l.csv").write_text("frame,behavior,posture\n0,dig,low\n1,dig,high")
    sheet(project, labels="l.csv")
    assert "`column` posture" in check_project(Project(project)).plan.recordings["day"].notes[-1]
    assert "`column` posture" in printed(path).stderr


def test_the_command_says_when_it_prints_frames_or_several_subjects(saved):
    path = saved("frame,subject,a\n3,m1,1\n4,m1,1\n0,m2,1")
    result = printed(path)
    assert result.stdout == "start_frame,stop_frame,behavior\n0,1,a\n3,5,a\n"
    assert "--fps" in result.stderr and "`subject` m1, m2" in result.stderr
    result = printed(path, "--fps", 10, "--filter", "subject=m1")
    assert (result.stdout, result.stderr) == ("start,stop,behavior\n0.3,0.5,a\n", "")


MOMENTS = st.integers(0, 10**7).map(lambda n: n / 1000)
NAMES = st.sampled_from(["=1+1", "-x", "<b>x</b>", 'a, "b"; c', "größe", "NA", "007", "'q"])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(MOMENTS, MOMENTS, NAMES), min_size=1, max_size=5))
def test_printed_bouts_read_back_and_hold_no_formula(tmp_path_factory, rows):
    bouts = sorted((min(a, b), max(a, b), name) for a, b, name in rows)
    path = tmp_path_factory.getbasetemp() / "round.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("start", "stop", "behavior"), *bouts])
    path.write_text(text := printed(path).stdout, encoding="utf-8")
    assert read_labels(path) == bouts
    assert not any(row[2].startswith(("=", "-")) for row in csv.reader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("name", "choice", "count", "first"),
    [
        ("AllFSTLables.csv", "id=FST_1 experimenter=Jin", 17, (10.574, 11.574, "Start_End")),
        ("Sample1_beh_BORIS.csv", "", 218, (1.3, 942.9, "seperate")),
        ("bento_example.annot", "", 229, (2.633333, 2.966667, "sniff")),
        ("boris_example.csv", "", 5, (1.876, 2.701, "attack")),
        ("deep_ethogram_labels.csv", "", 239, (0, 4, "Swim")),
        ("test_export_aggregated_events_test_full_1.tsv", "subject=*", 18, (1.8, 8.125, "s")),
        ("test_export_events_tabular.xlsx", "subject=subject2", 1, (38.425, 46.1, "s")),
    ],
)
def test_real_files(shared, name, choice, count, first):
    bouts = read_labels(shared / "data/behavior_labels" / name, choice)
    assert (len(bouts), bouts[0]) == (count, first)
