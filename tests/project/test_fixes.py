"""Rows that form one prompt, their keys, and adding rows to a file as its user saved it."""

import re

import pytest

from ethosplat.io.table import Row
from ethosplat.project.fixes import EMPTY_FIXES, add_fixes, fixes_of, read_fixes
from ethosplat.project.paths import Project
from ethosplat.project.plan import Recording
from ethosplat.project.prompts import Fix, Prompt
from ethosplat.store.files import digest

VIDEO = {"files": ["a.mp4"], "frames": [10], "size": (64, 48), "stamps": [(0, 0)]}
SPAN = {"start": 0, "stop": 10, "fps": 30, "fps_from_sheet": True, "chunk_steps": 10}
CLICK = {"recording": "day", "camera": "top", "start": "2", "action": "click", "x": "7", "y": "8"}


@pytest.fixture
def recording(tmp_path):
    (tmp_path / "config").mkdir()
    videos, project = {"top": VIDEO, "side": VIDEO}, Project(tmp_path)
    return Recording(name="day", rig="box", calibration="", videos=videos, project=project, **SPAN)


def read(recording, *rows):
    if rows:
        recording.project.fixes.write_text(EMPTY_FIXES + "".join(f"day,{row}\n" for row in rows))
    return fixes_of(recording, read_fixes(recording.project.fixes, ["day"])["day"])


def test_rows_of_one_frame_form_one_prompt_at_the_place_of_the_first(recording):
    rows = ["top,2,,click,5,6", "top,3,,click,1,1", "side,2,,click,2,2", "top,2,6,Avoid,9,9"]
    rows += ["top,2,6,box,1,2,30,40", "top,2,,click,7,8", "top,2,,click,5,6", "top,8,9,exclude"]
    merged = Prompt(box=(1, 2, 30, 40), positive=[(5, 6), (7, 8)], negative=[(9, 9)])
    assert read(recording, *rows) == (
        [
            Fix(camera="top", start=2, stop=6, prompt=merged),
            Fix(camera="top", start=3, stop=4, prompt=Prompt(positive=[(1, 1)])),
            Fix(camera="side", start=2, stop=3, prompt=Prompt(positive=[(2, 2)])),
            Fix(camera="top", start=8, stop=9),
        ],
        [],
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["4,click,1,1", ",click,2,2", "5,avoid,3,3"], "line 2 and .*line 4: .* two `stop`s"),
        ([",box,1,1,9,9", ",box,1,1,8,8"], "line 2 and .*line 3: .* two boxes"),
        ([",avoid,1,1"], "line 2: the prompt for top at step 2 says only what to avoid"),
        ([",click,1,1", ",click,2,2", ",avoid,2,2"], "line 3 and .*line 4: .* one pixel"),
        ([",click,99,1", ",avoid,2,2"], "line 2: it lies outside"),
        ([",click,1,1", ",avoid,2,2,3,3"], "line 3: `avoid` takes no `x2`"),
        ([f",click,{k % 60},{k // 60}" for k in range(101)], "line 102: .* over 100 points"),
    ],
)
def test_an_ambiguous_prompt_is_refused_by_its_rows(recording, rows, message):
    (problem,) = read(recording, *(f"top,2,{row}" for row in rows))[1]
    assert re.search(message, problem), problem


@pytest.mark.parametrize(
    ("row", "numbers"),
    [("exclude", []), ("click,5,6", [5.0, 6.0]), ("box,1,2,30,40", [1.0, 2.0, 30.0, 40.0])],
)
def test_a_single_row_keeps_the_key_and_manifest_of_the_first_release(recording, row, numbers):
    (fix,), _ = read(recording, f"top,2,5,{row}")
    released = {"camera": "top", "start": 2, "stop": 5, "prompt": numbers}
    assert digest(fix.model_dump()) == digest(released)
    assert Fix.model_validate(released) == fix


def test_every_point_counts_in_the_key_and_is_stored(recording):
    others = ["click,5,6", "click,7,8", "avoid,7,8", "avoid,7,9", "box,1,2,30,40"]
    fixes = [read(recording, "top,2,,click,5,6", f"top,2,,{row}")[0][0] for row in others]
    assert len({digest(fix.model_dump()) for fix in fixes}) == len(others)
    assert [Fix.model_validate_json(fix.model_dump_json()) for fix in fixes] == fixes


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, EMPTY_FIXES + "day,top,2,,click,7,8,,\n"),
        (
            "\ufeffMy fixes\r\n\r\nNote;Y;X;Action;Start;Camera;Recording;Stop\r\n"
            '"a;\nß";1,5;2;click;4;top;day',
            "{}\r\n;8;7;click;2;top;day;\r\n",
        ),
        (
            "\ufeffrecording\tcamera\taction\t\r\nday\tside\texclude\t\r\n\r\n",
            "\ufeffrecording\tcamera\taction\t\tstart\tx\ty\r\nday\tside\texclude\t\r\n\r\n"
            "day\ttop\tclick\t\t2\t7\t8\r\n",
        ),
    ],
    ids=["no file", "a spreadsheet's", "too few columns"],
)
def test_rows_are_added_as_the_file_is_written(recording, before, after):
    file, earlier = recording.project.fixes, []
    if before:
        file.write_bytes(before.encode())
        earlier = read(recording)[0]
    add_fixes(file, [Row("", CLICK, frozenset())])
    assert file.read_bytes().decode() == after.format(before)
    added = Fix(camera="top", start=2, stop=3, prompt=Prompt(positive=[(7, 8)]))
    assert read(recording) == ([*earlier, added], [])


def test_a_linked_file_stays_linked_and_private(recording, tmp_path):
    (real := tmp_path / "lab.csv").write_text(EMPTY_FIXES)
    real.chmod(0o600)
    recording.project.fixes.symlink_to(real)
    add_fixes(recording.project.fixes, [Row("", CLICK, frozenset())])
    assert real.read_text().endswith("click,7,8,,\n") and real.stat().st_mode & 0o777 == 0o600
