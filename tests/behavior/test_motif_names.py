"""Naming and merging motifs, and telling when they fit badly."""

import logging

import numpy as np
import pandas as pd
import pytest
from behaving import CLASSIFIER, fit, predict
from relative import HERE
from small_project import run_job

from ethosplat.behavior.coverage import POOR_FIT
from ethosplat.behavior.merging import named_motifs
from ethosplat.behavior.model import Models
from ethosplat.errors import InputError
from ethosplat.project.motif_names import applied, name_motif, read_motif_names, unused_names
from ethosplat.store.arrays import Store

SET, OTHER_SET, FILE = "set-0123456789ab", "set-ba9876543210", HERE.motif_names
TRUTH = np.tile(np.repeat([3, 2, 1], [90, 60, 30]), 3)


def saved(text):
    FILE.parent.mkdir(exist_ok=True)
    FILE.write_text(text, encoding="utf-8", newline="")


def named(names, motif_set=None):
    motif_set = motif_set or Models.load(CLASSIFIER)[0].motifs.motif_set
    run_job("behavior/a", classifier="d", motif_names={motif_set: names})
    return pd.read_csv(HERE.folder("a") / "behavior.csv"), Store(HERE.store("a", "behavior"))


def test_motifs_with_one_name_become_one_behavior_with_their_summed_confidence():
    fit({"a": TRUTH}, behavior={"motifs": 6})
    plain = predict("a")
    table, store = named({1: "Rest", 3: "rest", 2: "=run"})
    wanted = plain["behavior"].replace({"motif_1": "Rest", "motif_3": "Rest", "motif_2": "'=run"})
    assert table["behavior"].tolist() == wanted.tolist()
    assert store.attributes["behaviors"][:3] == ["Rest", "=run", "motif_4"]
    assert (store.read("motif") + 1 == plain["behavior"].str[6:].astype(int)).all()
    assert not store.attributes["supervised"]
    assert plain["confidence"].min() < 0.9
    assert (named(dict.fromkeys(range(1, 7), "all"))[0]["confidence"] == 1).all()
    assert named({1: "rest"}, OTHER_SET)[0].equals(plain)


def test_names_leave_a_classifiers_behaviors_alone():
    fit({"a": TRUTH}, labeled=["a"], behavior={"motifs": 3})
    plain, (table, store) = predict("a"), named({1: "moving", 3: "moving"})
    assert table.equals(plain)
    names, places = named_motifs(store)
    assert names == ["moving", "motif_2"] and (places == (store.read("motif") == 1)).all()


def test_a_recording_that_does_something_new_is_told_to_fit_badly(caplog):
    usual = np.tile(np.repeat([3, 2], [90, 60]), 6)
    truths = {"a": usual, "b": usual[::-1], "like": np.roll(usual, 40), "new": np.sort(TRUTH)[:180]}
    fit(truths, identity=2, model={"recordings": ["a", "b"]})
    with caplog.at_level(logging.WARNING):
        for name in ("like", "new"):
            predict(name)
    like, new = (
        Store(HERE.store(name, "behavior")).attributes["unfamiliar_share"]
        for name in ("like", "new")
    )
    assert like < POOR_FIT and new > 0.45  # Half of it is rearing.
    assert [message.split(":")[0] for message in caplog.messages] == ["new fits the motifs badly"]


def test_naming_keeps_the_rest_of_a_file_as_it_was_saved():
    saved(
        f"\ufeffOur motifs\r\nMotif;Name;Motif_set;Notes\r\nmotif_1;walk;{SET};fast, mostly\r\n"
        f";;;\r\n2;;{SET};unsure\r\n1;old;{OTHER_SET};\r\n"
    )
    assert read_motif_names(FILE) == {SET: {1: "walk"}, OTHER_SET: {1: "old"}}
    name_motif(FILE, SET, 2, " =rear;  up ")
    name_motif(FILE, SET, 1, "")
    name_motif(FILE, SET, 3, "groom")
    assert FILE.read_bytes().decode() == (
        f"\ufeffOur motifs\r\nMotif;Name;Motif_set;Notes\r\nmotif_1;;{SET};fast, mostly\r\n"
        f'2;"\'=rear; up";{SET};unsure\r\n1;old;{OTHER_SET};\r\n3;groom;{SET};\r\n'
    )
    assert read_motif_names(FILE) == {SET: {2: "=rear; up", 3: "groom"}, OTHER_SET: {1: "old"}}


def test_the_first_name_makes_the_file():
    assert read_motif_names(FILE) == {}
    name_motif(FILE, SET, 4, "rear")
    assert FILE.read_text() == f"motif,name,motif_set\n4,rear,{SET}\n"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,walk,", "line 2: `motif_set` is '', and must say which motifs"),
        (f"0,walk,{SET}", "line 2: `motif` is '0'. Write one motif's number, from 1"),
        (f"1 2,walk,{SET}", "give each a row with the same name"),
        (f"1,walk,{SET}\nMotif 1,run,{SET}", "line 3: motif 1 is named both 'walk' and 'run'"),
        (f"1,{'x' * 101},{SET}", "over 100 characters"),
    ],
)
def test_rows_that_do_not_say_one_thing_are_refused(rows, message):
    saved(f"motif,name,motif_set\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_motif_names(FILE)


def test_a_header_may_be_written_in_words():
    saved(f"Motif,Name,Motif Set\n1,walk,{SET}\n")
    name_motif(FILE, SET, 2, "rear")
    assert read_motif_names(FILE) == {SET: {1: "walk", 2: "rear"}}


def test_a_motif_can_take_anothers_plain_name():
    assert applied({1: "MOTIF_3", 9: "far"}, 3) == ["motif_3", "motif_2", "motif_3"]


def test_names_that_are_not_used_are_told():
    assert unused_names(FILE, {SET: {3: "a"}, OTHER_SET: {9: "b"}}, SET, 3) == []
    assert "for other motifs" in unused_names(FILE, {OTHER_SET: {1: "b"}}, SET, 3)[0]
    assert "names motif 4, but there are 3" in unused_names(FILE, {SET: {4: "a"}}, SET, 3)[0]
