from pathlib import Path

import pytest
from relative import HERE

from ethosplat.errors import InputError
from ethosplat.project.zone_file import check_zones, read_zones, replace_zones
from ethosplat.project.zones import zones_of

FLOOR = "floor/0123abcd/0.00000/0.00000/1.00000/-2.50"
HEADER = "name,kind,shape,x,y,x2,y2,radius,reach,rig,recordings,floor\n"
CLEAN = f"""\
,wall,circle,0,0,,,140.5,,box,,{FLOOR}
arms,zone,polygon,0,0,,,,,box,,{FLOOR}
,,,10,0
,,,0,10
arms,zone,polygon,50,0,,,,,box,,{FLOOR}
arms,,,60,0
arms,,,50,10
novel,object,rectangle,10,20,-10,40,,15,box,,{FLOOR}
Novel,object,circle,-60,0,,,12,,,a b,{FLOOR}
"""


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HERE.zones.parent.mkdir()


def read(text):
    HERE.zones.write_text(text)
    return read_zones(HERE.zones)


def test_a_recordings_own_outline_replaces_the_rigs():
    zones = read(HEADER + CLEAN)
    areas = [(zone.name, round(zone.geometry().area, -1)) for zone in zones]
    assert areas == [("wall", 61990), ("arms", 50), ("arms", 50), ("novel", 400), ("novel", 450)]
    assert zones_of(zones, "box", "a") == [*zones[:3], zones[4]]
    assert zones_of(zones, "box", "c") == zones[:4] and not zones_of(zones, "other", "c")


def test_a_spreadsheets_forms_give_the_same_zones():
    zones = read(HEADER + CLEAN)
    german = (HEADER.title() + CLEAN).replace(",", ";").replace("140.5", "140,5")
    assert read(f"My zones\n\n{german.replace('circle', 'Circle')};;;\n") == zones
    corners = (f"arms,zone,polygon,{xy},,,,,box,,{FLOOR}\n" for xy in ("0,0", "10,0", "0,10"))
    assert read(HEADER + "".join(corners)) == zones[1:2]


def test_a_drawn_part_does_not_join_a_polygon_that_has_every_cell_filled_in():
    arms = read(HEADER + CLEAN)[1:3]
    corners = (f"arms,zone,polygon,{xy},,,,,box,,{FLOOR}\n" for xy in ("0,0", "10,0", "0,10"))
    read(HEADER + "".join(corners))
    replace_zones(HERE.zones, [], arms[1:])
    assert read_zones(HERE.zones) == arms


def test_written_zones_read_back():
    zones = read(HEADER + CLEAN)
    for zone in zones:
        replace_zones(Path("new.csv"), [], [zone])
    assert read_zones(Path("new.csv")) == zones


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (f",,{FLOOR}", ",,", "line 2: `floor` is ''"),
        ("140.5", "", "line 2: a circle needs a `radius`"),
        ("140.5", "-3", "line 2: check its radius"),
        ("140.5", "1e9", "line 2: check its radius"),
        ("circle", "cirlce", "Did you mean `circle`"),
        (",,,0,10\n", "", "line 3: a polygon needs three corners"),
        (",,,0,10\n", ",,,0,10\n,,,10,10\n", "line 3: the polygon crosses itself"),
        (",,,10,0", "other,,,10,0", "line 3: a polygon needs three corners"),
        ("-10,40", "10,40", "no width"),
        ("-10,40,,", "-10,40,5,", "a rectangle has no `radius`"),
        ("0,0,,,,,box", "0,0,,,,5,box", "only an object or the wall"),
        ("novel,object", ",object", "`name` is empty"),
        ("novel,object", "arms,object", "both of kind"),
        ("15,box,", "15,box,a", "two places in a"),
        ("recordings", "recording", "Call it `recordings`"),
        ("a b", "a bb", "unknown recording `bb`. Did you mean `b`"),
        (",box,", ",bix,", "unknown rig `bix`"),
        (",box,", ",,", "no rig, and there are several"),
        ("15,box,,", "15,box,c,", "but c is not"),
    ],
)
def test_a_mistake_is_named(old, new, words):
    HERE.zones.write_text((HEADER + CLEAN).replace(old, new, 1))
    (problem,) = check_zones(HERE, ["box", "pen"], {"a": "box", "b": "box", "c": "pen"})[1]
    assert words in problem and str(HERE.zones) in problem


def test_a_recording_may_leave_the_sheet():
    read(HEADER + CLEAN)
    HERE.folder("b").mkdir(parents=True)
    HERE.manifest("b").touch()
    assert check_zones(HERE, ["box"], {"a": "box"})[1] == []


def test_too_many_names_are_refused():
    with pytest.raises(InputError, match="over 50 names"):
        read(HEADER + "".join(f"z{k},zone,circle,0,0,,,5,,,,{FLOOR}\n" for k in range(51)))
