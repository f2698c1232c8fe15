import numpy as np
import pytest
from relative import HERE
from small_project import write_plan, write_store

from ethosplat.project import groups, naming
from ethosplat.project.plan import Plan

CLICK = {"camera": "top", "step": 0, "pixel": (1, 2)}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def planned(filmed, notes=None, named=()):
    """Each string of ``filmed`` is a group of one-letter recordings, or a lone one."""
    recordings = {}
    for members in filmed:
        for name in members:
            recordings[name] = {"stop": 1, "clicks": [CLICK] * (name in named)}
            if len(members) > 1:
                recordings[name] |= {"together": members, "members": list(members)}
                write_store(name, "track", range(1), {"valid": np.ones(1)}, named=name in named)
    write_plan(recordings, notes)
    return Plan.load(HERE)


def test_members_keep_only_what_their_rows_share_until_they_are_named():
    notes = {
        "a": {"metadata": {"genotype": "wt", "sex": "f"}, "labels": "a.csv"},
        "b": {"metadata": {"genotype": "ko", "sex": "F"}, "keypoints": "b.h5"},
    }
    plan = planned(["ab"], notes)
    assert naming.needing_clicks(plan) == dict.fromkeys("ab", "the rows differ in genotype")
    first, second = naming.as_known(plan).annotations.values()
    assert (first.metadata, second.metadata) == ({"sex": "f"}, {"sex": "F"})
    assert first.anonymous and not first.labeled and not second.keypoints
    assert plan.annotations["a"].labeled
    plan = planned(["ab"], notes, named="ab")
    assert naming.as_known(plan) is plan and not naming.left_out(plan)


def test_an_empty_cell_differs_from_a_filled_one():
    assert naming.needing_clicks(planned(["ab"], {"a": {"metadata": {"drug": "x"}}}))


def test_rows_that_are_alike_need_no_click_to_be_compared():
    plan = planned(["ab"], {name: {"metadata": {"genotype": "wt"}} for name in "ab"})
    assert naming.unnamed(plan) == {"a": ["a", "b"], "b": ["a", "b"]} and not naming.left_out(plan)
    assert naming.as_known(plan).annotations == plan.annotations


def test_an_animal_in_another_row_puts_its_partner_in_doubt_too():
    plan = planned(["ab", "c"], {"c": {"animal": "A"}})
    assert naming.needing_clicks(plan) == dict.fromkeys("ab", "other rows show a too")


def test_own_measures_stay_only_where_they_are_the_same():
    plan = planned(["ab"])
    plan.own_measures = {"a": {"grip": 1, "lux": 9}, "b": {"grip": 2, "lux": 9}}
    assert "own measures" in naming.left_out(plan)["b"]
    assert naming.as_known(plan).own_measures == {"a": {"lux": 9}, "b": {"lux": 9}}


def test_one_click_is_enough_for_the_only_animal_that_differs():
    notes = {n: {"metadata": {"genotype": "ko" if n == "c" else "wt"}} for n in "abc"}
    assert not naming.needing_clicks(planned(["abc"], notes, named="c"))
    assert list(naming.needing_clicks(planned(["abc"], notes, named="a"))) == ["b", "c"]


def test_the_last_member_is_clicked_by_the_others_clicks():
    plan = planned(["abc", "de", "f"], named="ad")
    assert [name for name in plan.recordings if naming.is_clicked(plan, name)] == list("adef")


def test_animals_that_met_by_way_of_others_are_one_unit():
    plan = planned(["ab", "cd", "e", "f"], {"c": {"animal": "b"}, "e": {"animal": "d"}})
    assert groups.units_of(plan) == dict.fromkeys("abcde", "a + b + d") | {"f": "f"}
    assert groups.units_of(plan, "ad") == {"a": "a", "d": "d"}
