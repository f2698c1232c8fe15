"""Animals that were filmed together, read back by each format's own library."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from grouped import CENTERS, DOUBTED, START, confidence, distance, write_trio
from movement.io import save_poses
from movement.kinematics import compute_pairwise_distances
from movement.validators.datasets import ValidPosesInputs
from numpy.testing import assert_allclose
from nwbinspector import Importance, inspect_nwbfile_object
from pynwb import NWBHDF5IO, validate
from small_project import FPS

from ethosplat.export.source import choose
from ethosplat.store.files import read_json, write_json

pytestmark = pytest.mark.xdist_group("export")


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    return write_trio(tmp_path_factory.mktemp("trio"))


@pytest.fixture(scope="module")
def unnamed(tmp_path_factory):
    project = write_trio(tmp_path_factory.mktemp("unnamed"), named=False)
    project.scored("a").parent.mkdir()
    project.scored("a").write_text("start,stop,behavior\n0.4,0.8,groom\n")
    return project


def test_movement_gets_one_dataset_with_every_individual(trio, export, tmp_path):
    export("movement", project=trio.root)
    files = sorted((trio / "exports/movement").glob("*.nc"))
    assert [file.name for file in files] == ["day1.nc", "lone.nc"]
    poses, lone = map(xr.load_dataset, files)
    assert "partner" not in lone.dims and "named" not in lone.coords
    ValidPosesInputs.validate(poses)
    assert poses["individuals"].values.tolist() == ["m1", "m2", "m3"] and poses["named"].all()
    assert poses["recording"].values.tolist() == ["a", "b", "c"]
    center = poses["position"].sel(keypoints="body_center")
    apart = compute_pairwise_distances(poses["position"], "individuals", {"m2": "m3"})
    assert_allclose(apart[:, 0, 0], distance("b", "c"), rtol=1e-5)
    own = poses.sel(individuals="m2", partner="m3")
    assert_allclose(own["center_distance_mm"], distance("b", "c"), rtol=1e-5)
    assert_allclose(own["facing_deg"][~DOUBTED], 30)
    assert_allclose(own["identity_confidence"], confidence("b"))
    assert poses["contact"].sel(individuals="m1", partner="m1").isnull().all()
    # Each has other keypoints, in another order.
    above = (poses["position"] - center).sel(space="z", keypoints=["nose", "ear"])[0]
    assert_allclose(above, [[4, 4, np.nan], [np.nan, 3, np.nan]])
    assert list(save_poses.to_dlc_style_df(poses, split_individuals=True)) == ["m1", "m2", "m3"]
    export("movement", "c", "-o", tmp_path / "one.nc", project=trio.root)
    assert xr.load_dataset(tmp_path / "one.nc").equals(poses)


def test_members_whose_animals_are_unknown_stay_apart_in_movement(trio, export, tmp_path):
    project = type(trio)(shutil.copytree(trio.root, tmp_path / "lab"))
    plan = read_json(project.plan)
    for name in "bc":
        plan["annotations"][name] |= {"animal": "unknown", "anonymous": True}
    write_json(project.plan, plan)
    export("movement", "a", "-o", tmp_path / "one.nc", project=project.root)
    assert xr.load_dataset(tmp_path / "one.nc")["partner"].values.tolist() == ["m1", "b", "c"]


@pytest.mark.parametrize("together", ["cage 1/day 2", "LONE"])
def test_a_group_that_cannot_name_a_file_takes_its_first_members_name(trio, tmp_path, together):
    project = type(trio)(shutil.copytree(trio.root, tmp_path / "lab"))
    plan = read_json(project.plan)
    for name in "abc":
        plan["recordings"][name]["together"] = together
    write_json(project.plan, plan)
    assert [source.session for source in choose(project, [])[0]] == ["a", "a", "a", "lone"]


@pytest.mark.slow
def test_nwb_gets_a_file_for_each_subject_of_one_session(trio, export, tmp_path):
    export("nwb", "a", "b", "-o", tmp_path, project=trio.root)
    with NWBHDF5IO(tmp_path / "a.nwb") as first, NWBHDF5IO(tmp_path / "b.nwb") as second:
        a, b = first.read(), second.read()
        assert not validate(io=second)
        assert not list(inspect_nwbfile_object(b, importance_threshold=Importance.CRITICAL))
        subjects = [(file.subject.subject_id, file.subject.genotype) for file in (a, b)]
        assert subjects == [("m1", "wt"), ("m2", "ko")]
        assert a.session_id == b.session_id == "day1" and a.identifier != b.identifier
        # Only the row of `a` gives the date.
        assert a.session_start_time == b.session_start_time and b.session_start_time.year == 2025
        assert "together with a, c" in b.notes
        module = b.processing["behavior"]
        assert module["PoseEstimation"].skeleton.subject is b.subject
        assert_allclose(module["BehavioralTimeSeries"]["identity_confidence"].data, confidence("b"))
        for partner in "ac":
            social = module[f"social_{partner}"]
            meters = social["center_distance"].get_data_in_units()
            assert_allclose(meters, distance("b", partner) / 1e3, rtol=1e-5)
        assert social["facing_angle"].get_data_in_units()[0] == pytest.approx(np.pi / 6)
        (bout,) = b.intervals["social_bouts"].to_dataframe().itertuples()
        assert (bout.behavior, bout.partner) == ("contact", "a")
        assert_allclose([bout.start_time, bout.stop_time], np.add([8, 14], START) / FPS)
        assert b.invalid_times["reason"][:].tolist() == ["identity in doubt"]


def test_tables_say_who_was_with_whom(trio, export):
    export("csv", project=trio.root)
    folder = trio / "exports/csv"
    steps, bouts, social = (pd.read_csv(folder / f"{n}.csv") for n in ("steps", "bouts", "social"))
    rows = steps.groupby("recording")
    assert rows["together"].first().dropna().to_dict() == dict.fromkeys("abc", "day1")
    assert_allclose(rows.get_group("b")["identity_confidence"], confidence("b"))
    assert rows.get_group("lone")["identity_confidence"].isna().all() and steps["named"].all()
    for (name, partner), own in social.groupby(["recording", "partner"]):
        assert_allclose(own["center_distance_mm"], distance(name, partner), atol=1e-3)
    assert len(social) == 6 * len(CENTERS["a"])
    touches = bouts[bouts["kind"] == "social"][["recording", "partner", "duration_s"]]
    assert touches.to_numpy().tolist() == [["a", "b", 6 / FPS], ["b", "a", 6 / FPS]]
    export("csv", "lone", project=trio.root)
    assert not (folder / "social.csv").exists()
    assert not {"together", "identity_confidence"} & {*pd.read_csv(folder / "steps.csv")}


@pytest.mark.slow
def test_no_export_names_an_animal_that_no_click_has(unnamed, export, tmp_path):
    said = export("csv", "-o", tmp_path, project=unnamed.root)
    assert said.count("not named: a, b, c") == 1 and "genotype" in said
    facts = pd.read_csv(tmp_path / "steps.csv").groupby("recording").first()
    assert facts["animal"].tolist() == ["a", "b", "c", "m9"] and "genotype" not in facts
    assert facts["named"].tolist() == [False] * 3 + [True] and (facts["sex"] == "f").all()
    assert "scored" not in {*pd.read_csv(tmp_path / "bouts.csv")["kind"]}
    for kind in (["movement"], ["nwb"], ["ply", "--step", START]):
        assert "not named" in export(*kind, "b", "-o", tmp_path, project=unnamed.root)
    poses = xr.load_dataset(tmp_path / "day1.nc")
    assert poses["individuals"].values.tolist() == ["a", "b", "c"] and not poses["named"].any()
    with NWBHDF5IO(tmp_path / "b.nwb") as io:
        subject = io.read().subject
        assert (subject.subject_id, subject.genotype, subject.sex) == ("b", None, "F")
        assert "No click says" in subject.description
    assert b"comment No click says" in next(tmp_path.glob("*.ply")).read_bytes()
