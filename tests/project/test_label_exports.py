"""Other tools' logs, and tables whose names or times could mislead."""

from datetime import time, timedelta

import pytest
from openpyxl import Workbook

from ethosplat.errors import InputError
from ethosplat.io.labels import labels_and_notes, load_labels, read_labels

BOUTS = [(1.5, 4.25, "groom"), (20, 20, "jump")]
ETHOVISION = (
    '"Number of header lines:";"7"\n"Start time";"{}"\n"Video start time";"{}"\n'
    '"Subject name";"Subject 1"\n""\n'
)
SCORING_LOG = (
    '"Trial time";"Recording time";"Subject";"Behavior";"Event"\n"s";"s";"";"";""\n'
    '{};1.100;"m";"groom";"state start"\n{};2.850;"m";"groom";"state stop"\n'
    '{};18.600;"m";"jump";"point event"\n'
)
OBSERVER = (
    "Time_Absolute_hms;Time_Relative_hmsf;Time_Relative_sf;Duration_sf;Observation;Event_Log;"
    "Behavior;Modifier_1;Event_Type;Comment\n"
    "14:00:01;00:00:01.500;1,500;2,750;day 1;log 1;groom;face;State start;\n"
    "14:00:04;00:00:04.250;4,250;0;day 1;log 1;groom;face;State stop;\n"
    "14:00:09;00:00:09.000;9,000;0;day 1;log 1;;;;door opened\n"
    "14:00:20;00:00:20.000;20,000;0;day 1;log 1;jump;;State point;\n"
)
SAME_BOUTS = {
    "the observer": OBSERVER,
    "its starts alone": "Time_Relative_sf,Duration_sf,Behavior,Event_Type\n"
    "1.5,2.75,groom,State start\n20,0,jump,Point",
    "its clock times": "Time_Relative_hmsf,Behavior,Event_Type\n00:00:01.5,groom,State start\n"
    "00:00:04.25,groom,State stop\n00:00:20,jump,Point",
    "ethovision": ETHOVISION.format(*["3/4/2024 9:00:00.000"] * 2)
    + SCORING_LOG.format("1.500", "4.250", "20.000"),
    "a trial that starts late": ETHOVISION.format(
        "3/4/2024 1:00:00.25 PM", "3/4/2024 12:59:59.75 PM"
    )
    + SCORING_LOG.format("1.000", "3.750", "19.500"),
    "elan's table": "Begin Time - hh:mm:ss.ms\tBegin Time - msec\tEnd Time - hh:mm:ss.ms\t"
    "End Time - msec\tMouse A\n00:00:01.500\t1500\t00:00:04.250\t4250\tgroom\n"
    "00:00:20.000\t20000\t00:00:20.000\t20000\tjump",
    "milliseconds": "Start (ms),stop_ms,behavior\n1500,4250,groom\n20000,20000,jump",
    "two units": "start (s),Duration [ms],behavior\n1.5,2750,groom\n20,0,jump",
    "an unused unit": "start,stop,label,duration (ms)\n1.5,4.25,groom,2750\n20,20,jump,0",
    "units in a row": "start,stop,behavior\nms,ms,\n1500,4250,groom\n20000,20000,jump",
    "a status named type": "time,action,type\n1.5,groom,start\n4.25,groom,end\n20,jump,point",
    "a status named event": "time,event,action\n1.5,start,groom\n4.25,stop,groom\n20,point,jump",
    "events that are counted": "event,start,stop,action\n1,1.5,4.25,groom\n2,20,20,jump",
    "a type that is no behavior": "start,stop,type,action\n1.5,4.25,STATE,groom\n20,20,POINT,jump",
    "flags by bout": "start,stop,groom,jump\n1.5,4.25,1,0\n5,9,0,0\n20,20,0,1",
    "a name in the plural": "start,stop,Behavior(s)\n1.5,4.25,groom\n20,20,jump",
}
SOLOMON = "Time,Light,Location,Behaviour\n0,,,\n0.2,,far,groom\n0.4,,far,groom\n0.6,,near,\n"
ELAN = """<?xml version="1.0" encoding="UTF-8"?><ANNOTATION_DOCUMENT>
<HEADER TIME_UNITS="milliseconds"><MEDIA_DESCRIPTOR MEDIA_URL="a.mp4" TIME_ORIGIN="500"/></HEADER>
<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="1000"/><TIME_SLOT TIME_SLOT_ID="t3"/>
<TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="3750"/></TIME_ORDER><TIER TIER_ID="default"/>
<TIER TIER_ID="groom"><ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="t1"
TIME_SLOT_REF2="t2"><ANNOTATION_VALUE/></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="part"><ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1">
<ANNOTATION_VALUE>face</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="loose"><ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a3" TIME_SLOT_REF1="t1"
TIME_SLOT_REF2="t3"><ANNOTATION_VALUE/></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
</ANNOTATION_DOCUMENT>"""


@pytest.fixture
def workbook(tmp_path):
    def save(header, *rows):
        """Each time is a value and its number format."""
        book = Workbook()
        book.active.append(header.split(","))
        for number, row in enumerate(rows, start=2):
            for column, (value, shown) in enumerate([*row, ("groom", "General")], start=1):
                book.active.cell(number, column, value).number_format = shown
        book.save(tmp_path / "l.xlsx")
        return tmp_path / "l.xlsx"

    return save


@pytest.mark.parametrize("kind", SAME_BOUTS)
def test_logs_and_units_give_the_same_bouts(saved, kind):
    assert load_labels(saved(SAME_BOUTS[kind])) == (BOUTS, False, None)


@pytest.mark.parametrize("name", ["event", "State", "type", "action"])
def test_a_column_of_flags_may_have_any_name(saved, name):
    path = saved(f"time,groom,{name}\n0,0,0\n0.1,1,0\n0.2,1,1\n0.3,0,1")
    assert read_labels(path) == [(0.1, 0.3, "groom"), (0.2, 0.4, name)]
    assert read_labels(path, "column=groom") == [(0.1, 0.3, "groom")]
    assert read_labels(saved(f"groom,{name}\n0,0\n0,1")) == [(1, 2, name)]


def test_a_lone_column_of_numbers_holds_classes(saved):
    assert read_labels(saved("frame,label\n0,0\n1,1")) == [(0, 1, "0"), (1, 2, "1")]
    assert read_labels(saved("frame,event\n0,0\n1,1")) == [(1, 2, "event")]


@pytest.mark.parametrize("name", ["behavior", "Annotation", "label", "class"])
def test_classes_of_1_and_0_beside_a_flag(saved, name):
    classes = [(0, 1, "1"), (1, 3, "0")]
    for text in (
        f"frame,visible,{name}\n0,1,1\n1,1,0\n2,0,0",
        f"start,stop,certain,{name}\n0,1,1,1\n1,2,1,0\n2,3,0,0",
    ):
        path, bouts = (
            saved(text),
            classes if "frame" in text else [classes[0], (1, 2, "0"), (2, 3, "0")],
        )
        assert read_labels(path, f"column={name}") == bouts
        if name in ("label", "class"):  # It may as well be one behavior beside another.
            with pytest.raises(InputError, match=f"more than one `column` {name}, "):
                read_labels(path)
        else:
            assert read_labels(path) == bouts


@pytest.mark.parametrize(
    ("name", "cells"),
    [("zone", "abb"), ("trial", "122"), ("checked", "011"), ("modifier", ["x1", "", ""])],
)
def test_a_column_named_behavior_wins_and_the_other_is_named(saved, name, cells):
    path = saved("frame,behavior,{}\n0,dig,{}\n1,dig,{}\n2,run,{}".format(name, *cells))
    labels, (note,) = labels_and_notes(path, "")
    assert labels.bouts == [(0, 2, "dig"), (2, 3, "run")] and f"`column` {name}," in note
    assert labels_and_notes(path, "column=behavior") == (labels, [])


def test_solomons_groups_can_be_chosen(saved):
    path, groom = saved(SOLOMON), (0.2, 0.6, "groom")
    labels, (note,) = labels_and_notes(path, "")
    assert labels.bouts == [groom] and "`column` Location," in note
    assert read_labels(path, "column=behaviour column=Light") == [groom]
    assert read_labels(path, "column=*") == [(0.2, 0.6, "far"), groom, (0.6, 0.8, "near")]
    assert read_labels(saved("Time;Default\n0,0;\n0,2;groom\n0,4;groom\n0,6;")) == [groom]


def test_what_adds_nothing_to_a_column_of_names_is_no_choice(saved):
    text = "frame,time_ms,behavior,code,cage,speed\n0,0,a,3,left,.5\n"
    text += "1,33,b,5,left,1.5\n2,67,b,5,left,2.1"
    assert load_labels(saved(text)) == ([(0, 1, "a"), (1, 3, "b")], True, None)


def test_trackers_tables_give_their_flags(saved):
    ethovision = ETHOVISION.format("4.3.2024 09:00:10", "4.3.2024 09:00:00") + (
        '"Trial time";"Recording time";"X center";"Grooming";"Result 1"\n"s";"s";"cm";"";""\n'
        '0;0;"-";"-";1\n0.04;0.04;1.25;1;1\n0.08;0.08;1.5;1;1\n0.12;0.12;-1.75;0;1'
    )
    assert read_labels(saved(ethovision)) == [(10.04, 10.12, "Grooming")]
    anymaze = (
        "Time,Centre position X,Freezing\n0:00:00.000,,0\n0:00:00.130,301.5,0\n"
        "0:00:00.200,300.2,1\n0:00:03.400,302.1,0\n0:00:03.530,310.7,0"
    )
    assert read_labels(saved(anymaze)) == [(0.2, 3.4, "Freezing")]
    changes = saved("time,dig,run\n0,1,0\n0.1,1,1\n0.2,0,0\n0.3,0,1\n9,0,0")
    assert read_labels(changes) == [(0, 0.2, "dig"), (0.1, 0.2, "run"), (0.3, 9, "run")]
    simba = saved(",Nose_x,Low_prob,Attack\n0,51.5,1,0\n1,50.2,0,1\n2,53.1,0,1")
    with pytest.raises(InputError, match="`column` Low_prob, Attack"):
        read_labels(simba)
    assert read_labels(simba, "column=Attack") == [(1, 3, "Attack")]


def test_a_code_of_cowlog_lasts_until_the_next_of_its_class(saved):
    text = "time,code,class\n0.5,walk,1\n1,left,2\n1.5,groom,1\n2,right,2\n"
    with pytest.raises(InputError, match="no END follows"):
        read_labels(saved(text), "class=1")
    path = saved(text + "2.5,END,0")
    assert read_labels(path, "class=1") == [(0.5, 1.5, "walk"), (1.5, 2.5, "groom")]
    with pytest.raises(InputError, match="`class` 1, 2"):
        read_labels(path)


def test_elans_own_file(saved):
    path = saved(ELAN, "l.eaf")
    assert read_labels(path, "tier=groom tier=part") == [(1.5, 4.25, "face"), (1.5, 4.25, "groom")]
    for choice, message in (("", "`tier` groom, part, loose"), ("tier=loose", "a3 has no times")):
        with pytest.raises(InputError, match=message):
            read_labels(path, choice)
    with pytest.raises(InputError, match="not valid XML"):
        read_labels(saved(ELAN[:300], "l.eaf"))


@pytest.mark.parametrize(
    ("text", "bouts"),
    [
        ("frame,behavior\n1,a\n2,a\n3,b", [(0, 2, "a"), (2, 3, "b")]),
        ("frame,behavior\n1,a\n2,a\n4,b", [(1, 3, "a"), (4, 5, "b")]),
        ("frame,behavior,event\n3,a,start\n4,a,stop", [(3, 4, "a")]),
        ("Start (frames),End (frames),behavior\n1,4,a\n5,9,b", [(1, 4, "a"), (5, 9, "b")]),
        (
            "start_frame,end_frame,behavior\n1,4,a\n5,5,b\n6,9,a\n10,12,b",
            [(0, 4, "a"), (4, 5, "b"), (5, 9, "a"), (9, 12, "b")],
        ),
    ],
)
def test_frames_count_from_one_only_where_the_table_shows_it(saved, text, bouts):
    assert load_labels(saved(text)) == (bouts, True, None)


def test_what_excel_makes_of_typed_minutes_and_seconds(workbook, saved):
    typed = [(time(0, 5), "h:mm"), (timedelta(hours=25, minutes=30), "[h]:mm:ss")]
    with pytest.raises(InputError, match=r"0 h 5 min.* 0:05 typed.*`\(mm:ss\)`"):
        read_labels(workbook("start,stop,behavior", typed))
    assert read_labels(workbook("start (mm:ss),stop (mm:ss),label", typed)) == [(5, 1530, "groom")]
    found = read_labels(workbook("start (hh:mm),stop (hh:mm),label", typed))
    assert found == [(300, 91_800, "groom")]
    assert read_labels(saved("start,stop,behavior\n0:05,25:30:00,groom")) == [(5, 1530, "groom")]


@pytest.mark.parametrize("header", ["start,stop,behavior", "start (mm:ss),stop (mm:ss),behavior"])
@pytest.mark.parametrize("shown", ["mm:ss", "h:mm:ss", "[mm]:ss.0"])
def test_cells_that_show_their_seconds_are_taken_as_they_are(workbook, header, shown):
    row = [(time(0, 5), shown), (time(1, 5, 2, 500_000), shown)]
    assert read_labels(workbook(header, row)) == [(300, 3902.5, "groom")]


def test_whole_minutes_need_their_unit(saved):
    rows = "\n00:05:00,00:12:00,a\n01:02:00,01:10:00,b"
    with pytest.raises(InputError, match="line 2: `start` holds 0 h 5 min"):
        read_labels(saved("start,stop,behavior" + rows))
    assert read_labels(saved("start (mm:ss),stop (mm:ss),behavior" + rows))[1] == (62, 70, "b")
    assert read_labels(saved("start (h:mm:ss),stop (h:mm:ss),label" + rows))[0] == (300, 720, "a")


def test_fractions_of_a_day_are_not_seconds(saved):
    rows = "\n0.003472222,0.008333333,a\n0.043055556,0.048611111,b"
    with pytest.raises(InputError, match="fractions of a day"):
        read_labels(saved("start,stop,behavior" + rows))
    assert read_labels(saved("start (s),stop (s),behavior" + rows))[0] == (0.003472, 0.008333, "a")
    assert read_labels(saved("time,a\n0,1\n0.008333,1\n0.016667,0")) == [(0, 0.016667, "a")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start (mm:ss),stop (mm:ss),behavior\n1.30,1.45,a", "'1.30'. Write it as mm:ss"),
        ("timestamp,behavior\n0,a\n33,a\n67,b", r"add its unit, as in `time \(ms\)`"),
        ("t0,t1,label\n0.5,1.2,1\n3.5,4.5,0", "`t0` is '0.5', .* may be a time"),
        (",zeit,groom\n0,0.5,1\n1,1.5,0\n2,7.5,1", "`zeit` is '0.5', .* may be a time"),
        ("time,end_of_bout,groom\n0.5,0.7,1\n0.9,1.5,0", "`end_of_bout` .* may be a time"),
        ("time,lick\n0.1,1\n0.2,1\n0.9,1\n4,1", "unclear how long"),
        ("start,stop,event,action\n1,2,tone,groom", "`column` event, action"),
        ("time,lick,jump\n1.2,1,0\n1.3,1,0\n1.5,1,0\n60,0,1\n200,1,0", "unclear how long"),
        ("time,lick,jump\n1.2,1,0\n1.3,1,0\n1.5,1,0\n60,0,1\n200,0,0", "unclear how long"),
        ("time,lick,jump\n1.2,1,0\n1.3,0,1\n1.5,1,0\n60,0,1", "unclear how long"),
        ("start (ms),duration,behavior\n1000,500,a", r"Name it `duration \(ms\)`"),
        ("start,stop_min,behavior\n1,2,a", r"Name it `start \(min\)`"),
        ("start (mm:ss),stop,behavior\n00:05:00,00:12:00,a", "`stop` gives no unit"),
        ("frame,behavior,zone\n0,,edge\n1,,center", "`column` behavior, zone"),
        ("frame,groom,rear\n0,0.9,0\n1,0.1,1", "`column` rear, groom"),
        ("frame,behavior,value\n0,a,1\n0,b,0\n1,a,0\n1,b,1", "every behavior for every frame"),
        ("event,start,stop,what\n1,1,2,dig\n2,3,4,run\n3,5,6,dig", "`column=what`"),
        ("start,stop,zone,class\n1,2,a,1\n3,4,b,2", "`column=class`"),
        ("time,speed\n0,1.5\n0.1,2.5", "no column of behaviors"),
        ("FirstLineOfData=3\n#BEGIN DATA\n0, u\n450000, EOF", "JWatcher"),
        ("body\t\t1.5\t4.25\t2.75\tgroom", r"From ELAN, give the \.eaf"),
        (
            ETHOVISION.format("3/4/2024 0:00:01", "3/3/2024 23:59:59")
            + SCORING_LOG.format(1, 2, 3),
            "not times of one day",
        ),
    ],
)
def test_what_may_mean_two_things_is_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_labels(saved(text))
