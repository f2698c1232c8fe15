import re
from pathlib import Path

import pytest

from ethosplat.errors import InputError
from ethosplat.io.labels import Bout, load_labels, read_labels
from ethosplat.project.sheet import EMPTY_SHEET, Entry, read_sheet

SHEET = "recording,rig,videos,fps,start,genotype\n007,box,d/{camera}.mp4,29.97,10,NA\n"
LABELS = "start,stop,behavior\n2.5,4,rear\n0,1.25,groom\n"
SAVED_AS = {
    "plain": lambda text: text,
    "excel": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "german": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: re.sub(r"[^,\n]+", r' "\g<0>" ', text),
    "capitals": lambda text: text.replace("start", "Start").replace("rig", "RIG"),
    "title": lambda text: 'Mice; 12" box, 2024\n\n' + text,
    "empty rows": lambda text: text.replace("\n", ",,\n,,,\n\n"),
    "header again": lambda text: text + text.splitlines()[0],
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize("way", SAVED_AS)
def test_tables_read_the_same_however_they_were_saved(saved, way):
    entry = Entry("007", "box", "d/{camera}.mp4", "", fps=29.97, start=10)
    entry.metadata = {"genotype": "NA"}
    assert read_sheet(saved(SAVED_AS[way](SHEET))) == ([entry], [])
    assert read_labels(saved(SAVED_AS[way](LABELS))) == [(0, 1.25, "groom"), (2.5, 4, "rear")]


def test_labels_count_frames_only_if_they_give_no_seconds(saved):
    frames = saved("Start Frame,Stop Frame,behavior\n3,9,a")
    assert load_labels(frames).in_frames and read_labels(frames) == [(3, 9, "a")]
    both = saved("start_frame,stop_frame,Start (s),stop,behavior\n3,9,0.1,0.3,a")
    assert not load_labels(both).in_frames and read_labels(both) == [(0.1, 0.3, "a")]


def test_optional_cells(saved):
    assert read_sheet(saved(EMPTY_SHEET)) == ([], [])
    rows = "a,m1,box,{camera},s\\a.csv,NA\nb,,box,{camera},NA"
    (a, b), _ = read_sheet(saved(EMPTY_SHEET + rows))
    assert (a.animal, a.labels, a.fps, a.problems) == ("m1", Path("s/a.csv"), None, [])
    assert (b.animal, b.labels) == ("", None)


@pytest.mark.parametrize("name", ["", "../up", "day 1", "Models", "DAY1", "{a}"])
def test_a_name_must_make_its_own_folder(saved, name):
    entries, problems = read_sheet(saved(f"recording,rig,videos\nday1,r,{{camera}}\n{name},r,v"))
    assert [entry.name for entry in entries] == ["day1"]
    assert len(problems) == 1 and "t.csv, line 3" in problems[0]


@pytest.mark.parametrize(
    ("column", "value"),
    [("fps", v) for v in ("0", "-30", "inf", "fast")]
    + [("start", v) for v in ("-1", "1.5", "1.000", "0:30")]
    + [("stop", "0"), ("masks", "one.mp4")],
)
def test_a_bad_cell_is_its_own_rows_problem(saved, column, value):
    text = f"recording,rig,videos,{column}\na,r,{{camera}},{value}\nb,r,{{camera}},"
    (a, b), problems = read_sheet(saved(text))
    assert not problems and not b.problems
    assert len(a.problems) == 1 and f"line 2: `{column}`" in a.problems[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column named"),
        ("start,finish,behavior\n0,1,a", "no column named `stop`"),
        ("start,stop,behavior,Stop\n0,1,a,2", "two columns named `stop`"),
        ("start,stop,behavior\n", "holds no bout"),
        ("start,stop,behavior\n0,5,1,5,a", "line 2 has more cells"),
        ('start,stop,behavior\n0,1,"a\n1,2,b', "line 2: .* quotes"),
        ("start,stop,behavior\n2,1,a\n\n3,4,\n", "(?s)line 2: .* 2 to 1.*line 4: `behavior`"),
        ("start;stop;behavior\n1;1,234;a", "may separate thousands"),
        ("start;stop;behavior\n0,5;1.234;a", "may separate thousands"),
        ("start,stop,behavior\n0,1,rear\0", "control characters"),
        ("start,stop,behavior\n0,1,Rear\n1,2,rear", "one spelling"),
        ("start,stop,behavior\n0,1,größe".encode("cp1252"), "not UTF-8"),
    ],
)
def test_unclear_labels_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_labels(saved(text))


def test_other_numbers_settle_what_a_comma_means(saved):
    assert read_labels(saved("Start (s);stop;behavior\n0,5;1,234;a")) == [Bout(0.5, 1.234, "a")]
    assert read_labels(saved("start,stop,behavior\n1,1.234,a")) == [Bout(1, 1.234, "a")]
    assert read_labels(saved("start;stop;behavior\n1,234;1.200,5;a")) == [Bout(1.234, 1200.5, "a")]
    assert read_labels(saved('start,stop,behavior\n1,"1,200.5",a')) == [Bout(1, 1200.5, "a")]
