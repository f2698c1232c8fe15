import pytest
from relative import HERE

from ethosplat.checks.project import check_project
from ethosplat.errors import InputError
from ethosplat.project.own_measures import read_own_measures
from ethosplat.project.paths import Project
from ethosplat.project.sheet import Entry

SHEET = [
    Entry(name, "box", "", animal, metadata={"sex": "f"})
    for name, animal in (("mon", "m1"), ("tue", "m1"), ("wed", "m2"))
]


@pytest.mark.parametrize(
    "text",
    [
        "animal,Latency (s),falls\nm1,1.5,2\nm2,,-3\n",
        "Rotarod\n\nAnimal;Sex;Latency (s);falls\nM1;f;1,5;2\n;;;\nm2 ;m;NA;-3\n",
        "animal,Latency (s),falls,remarks\nm1,1.5,2,ran 2 trials\nm2,,\N{MINUS SIGN}3,\n",
        "animal,measure,value\nm1,Latency (s),1.5\nm1,falls,2\nm2,FALLS,-3\n",
        ",recording,animal,Latency (s),falls\n0,mon,m1,1.5,2\n1,tue,m1,1.5,2\n2,wed,m2,,-3\n",
    ],
)
def test_each_form_gives_the_same_values(saved, text):
    first = {"Latency (s)": 1.5, "falls": 2}
    assert read_own_measures(saved(text), SHEET) == {
        "mon": first,
        "tue": first,
        "wed": {"falls": -3},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mouse,falls\nm1,2", "needs a column named `recording` or `animal`"),
        (
            "recording,falls\nmonn,2",
            "line 2: the sheet has no recording `monn`. Did you mean `mon`",
        ),
        ("recording,valid_s,motion: speed (mm/s),falls\nmon,9,5,2", "Keep only `recording` and"),
        ("animal,falls\n,2", "line 2: `animal` is empty"),
        ("animal,falls\nm1,often\nm2,1", "line 2: `falls` is 'often'"),
        ("animal,falls\nm1,2\nm1,3", "line 3: m1 already has another value of `falls`"),
        ("animal,measure,value\nm1,,2", "line 2: name the measure"),
        ("animal,measure,value\n" + "".join(f"m1,x{k},1\n" for k in range(501)), "over 500"),
    ],
    ids=range(8),
)
def test_a_fault_is_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_own_measures(saved(text), SHEET)


def test_the_check_reads_them_into_the_plan(project, quick_check):
    (project / HERE.own_measures).write_text("recording,falls\nday,4\n")
    assert check_project(Project(project)).plan.own_measures == {"day": {"falls": 4}}
    (project / HERE.own_measures).write_text("recording,falls\nnight,4\n")
    assert "no recording `night`" in check_project(Project(project)).fatal[0]
