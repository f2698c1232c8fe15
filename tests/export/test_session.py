from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from ethosplat.export import spellings
from ethosplat.export.clock import read_clock
from ethosplat.export.session import describe
from ethosplat.export.source import choose
from ethosplat.project.acquisition import Clock
from ethosplat.project.paths import Project

UNIX = datetime(2025, 3, 14, 9, 30, tzinfo=UTC)


@pytest.fixture(scope="module")
def source(lab):
    return choose(Project(lab.folder), ["logged"])[0][0]


def described(source, metadata, zero=0.0):
    notes = source.annotations.model_copy(update={"metadata": metadata | {"timezone": "UTC"}})
    times = np.array([2.0, 2.1])
    return describe(replace(source, annotations=notes), Clock(times, times + zero, "top"))


@pytest.mark.parametrize(
    ("read", "cases"),
    [
        (spellings.sex, {"m": "M", "Female": "F", "♂": "M", "u": "U"}),
        (spellings.species, {"Rat": "Rattus norvegicus", "mus musculus": "Mus musculus"}),
        (spellings.species, {"Acomys cahirinus": "Acomys cahirinus"}),
        (spellings.age, {"12w": "P12W", "3,5 months": "P3.5M", "P60": "P60D", "p1y2m": "P1Y2M"}),
        (spellings.age, {"8-10 wks": "P8W/P10W", "90 days old": "P90D", "PND 21": "P21D"}),
        (spellings.weight, {"24.5g": "24.5 g", "0,3 KG": "0.3 kg"}),
        (spellings.date_time, dict.fromkeys(["20250314", "14.03.2025"], datetime(2025, 3, 14))),
        (spellings.date_time, {"March 4, 2025 2:05 PM": datetime(2025, 3, 4, 14, 5)}),
        (spellings.date_time, {"2025/3/4": datetime(2025, 3, 4), "2025-03-14T10:30+01:00": UNIX}),
    ],
)
def test_labs_spellings(read, cases):
    assert {text: read(text) for text in cases} == cases


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *[("age", "12"), ("age", "adult"), ("sex", "1"), ("weight", "25"), ("species", "bird")],
        *[("date", "03/04/2025"), ("date", "14/03/25"), ("date", "2999-01-01"), ("dob", "2025")],
    ],
)
def test_nothing_is_guessed(source, capsys, column, cell):
    session, subject = described(source, {column: cell})
    assert f"`{column}` is '{cell}'" in capsys.readouterr().err
    assert f"{column}: {cell}" in session["notes"]
    assert "stand-in" in session["notes"]
    assert subject == described(source, {})[1]


def test_headers_may_hold_units_and_a_birth_date_serves_as_the_age(source):
    subject = described(source, {"age (weeks)": "12", "weight_g": "24", "gender": "f"})[1]
    assert (subject["age"], subject["weight"], subject["sex"]) == ("P12W", "24 g", "F")
    subject = described(source, {"dob": "2024-12-01", "age": "NA"})[1]
    assert (subject["age"], subject["date_of_birth"]) == (None, datetime(2024, 12, 1, tzinfo=UTC))


def test_a_date_takes_its_time_from_a_column_or_says_that_it_has_none(source):
    session = described(source, {"date": "2025-03-14", "start time": "9:30"})[0]
    assert session["session_start_time"] == session["timestamps_reference_time"] == UNIX
    session = described(source, {"date": "2025-03-14"})[0]
    assert session["session_start_time"] == datetime(2025, 3, 14, tzinfo=UTC)
    assert "midnight standing in" in session["notes"]


@pytest.mark.parametrize("metadata", [{}, {"date": "2025-03-14"}])
def test_unix_timestamps_date_the_session_and_count_from_1970(source, metadata):
    session = described(source, metadata, UNIX.timestamp())[0]
    assert session["session_start_time"] == UNIX
    assert session["timestamps_reference_time"].timestamp() == 0


@pytest.mark.parametrize(("fps", "kept"), [(10, True), (80, False)])
def test_a_rate_in_the_sheet_keeps_the_clock_if_it_counts_seconds(lab, source, capsys, fps, kept):
    recording = source.recording.model_copy(update={"fps": fps, "fps_from_sheet": True})
    clock = read_clock(replace(source, recording=recording))
    assert clock.clock_s == pytest.approx(lab.clock[20:90] if kept else clock.time_s, abs=1e-6)
    assert ("does not count seconds" in capsys.readouterr().err) != kept
