"""A project that version 0.1.0 finished, with every stage on. See `make_project.py`."""

import os
import shutil
import tarfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from lab import dates, run, shards

import ethosplat
from ethosplat import pretrained
from ethosplat.behavior.features import open_features
from ethosplat.embedding.basis import needs_resnet
from ethosplat.export.source import choose
from ethosplat.project.fixes import EMPTY_FIXES
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.stages import gates, records
from ethosplat.stages.execute import do
from ethosplat.stages.job import Job
from ethosplat.stages.runs import Run
from ethosplat.stages.schedule import Schedule, examine
from ethosplat.store.arrays import Store
from ethosplat.store.files import read_json
from ethosplat.store.schema import FORMER_NAMES
from ethosplat.store.weights import load_weights, save_weights

REMADE = {"measure", "behavior", "validate", "animate", "pictures", "gallery", "report"}
REMADE |= {"kinematics", "gait", "shape", "floor"}
RECONSTRUCTION = {"masks", "track", "splat", "embed", "morphology", "detect"}


@pytest.fixture
def project(tmp_path):
    """Unpacked, and with all times lost, as by a copy."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    for file in tmp_path.rglob("*"):
        os.utime(file)
    return Project(tmp_path)


def sums(project):
    stored = ethosplat.open(project.folder("mouse1"))
    return {name: float(np.nansum(np.asarray(stored[name], float))) for name in stored}


def pending(project):
    return Schedule.foreseen(examine(project, {}, write=False).plan).pending


def test_it_opens_whole_with_equal_values(project):
    assert sums(project) == pytest.approx(read_json(project / "sums.json"), rel=1e-12)
    assert {"joint_angles", "pose_code", "keypoint_pixels"} <= sums(project).keys()
    assert len(ethosplat.skin(project.folder("mouse1")).vertices) > 100


def test_its_basis_embeds_a_stored_splat_as_it_did(project):
    folder = project.folder("mouse1")
    stored = ethosplat.open(folder)["embedding"].values
    found = [ethosplat.embed(ethosplat.load_splat(folder, step)) for step in range(len(stored))]
    assert np.abs(found - stored).mean() < 0.1 * stored.std(0).mean()
    assert not needs_resnet(project.basis("default"))


def test_measuring_gives_the_splats_height_and_volume_and_keeps_the_hulls(project):
    folder, names = project.folder("mouse1"), ["height_mm", "volume_mm3"]
    before, old_table = ethosplat.open(folder).load(), pd.read_csv(folder / "track.csv")
    plan = Plan.load(project)
    features = open_features(project, "mouse1", 0.5).at(np.arange(len(before.step)))
    assert choose(project, [])[0][0].open("body").read("volume_mm3")[0] == before.volume_mm3[0]

    do(Job(plan, "measure/mouse1"))
    after, table = ethosplat.open(folder), pd.read_csv(folder / "track.csv")
    for name in names:
        np.testing.assert_array_equal(after[f"hull_{name}"], before[name])
        np.testing.assert_allclose(table[name], after[name], rtol=1e-4)
        np.testing.assert_array_equal(
            choose(project, [])[0][0].open("body").read(name), after[name]
        )
    pd.testing.assert_frame_equal(table.drop(columns=names), old_table.drop(columns=names))
    assert list(table) == list(old_table)
    assert after.volume_mm3.values == pytest.approx(after.hull_volume_mm3.values, rel=0.1)
    assert (after.volume_mm3 != after.hull_volume_mm3).all()
    assert after.height_mm.values == pytest.approx(after.hull_height_mm.values, abs=6)
    now = open_features(project, "mouse1", 0.5).at(np.arange(len(before.step)))
    np.testing.assert_array_equal(now, features)


def relabel(project):
    (project / "mouse1/labels.csv").write_text("start,stop,behavior\n0,0.3,dig\n1,1.33,rest\n")


def archive(project):
    for video in project.root.glob("mouse1/*.mp4"):
        video.unlink()


def cut_a_shard(project):
    (project.store("mouse1", "embedding") / "embedding/c.1.0").write_bytes(b"")


def garble_a_shard(project):
    file = project.store("mouse1", "embedding") / "embedding/c.1.0"
    file.write_bytes(bytes(16) + file.read_bytes()[16:])


def change_and_undo(project):
    """The first run after the upgrade has other settings, and is stopped in time."""
    for overrides in ({"masks": {"sam2_budget": 1}}, {"morphology": {"enabled": False}}):
        with patch.object(pretrained, "folder"):
            gates.check(Run(project, "first"), overrides)


def replace_the_basis(project):
    save_weights(project.basis("default"), *load_weights(project.basis("default")))


@pytest.mark.parametrize(
    ("change", "wanted", "spared"),
    [
        (lambda project: None, set(), None),
        (archive, set(), None),
        (change_and_undo, set(), None),
        (garble_a_shard, {"embed/mouse1/0", "embed/mouse1/1"}, RECONSTRUCTION - {"embed"}),
        (relabel, {"fit_behavior"}, None),
        (cut_a_shard, {"embed/mouse1/0", "embed/mouse1/1"}, RECONSTRUCTION - {"embed"}),
        (replace_the_basis, {"embed/mouse1/0", "embed/mouse1/1"}, RECONSTRUCTION - {"embed"}),
        (
            lambda project: project.fixes.write_text(EMPTY_FIXES + "mouse1,,0,1,exclude"),
            {"masks/mouse1/0", "masks/mouse1/1"},
            {"teach", "train", "survey"},
        ),
    ],
)
def test_only_what_has_changed_since_is_made_again(project, change, wanted, spared):
    change(project)
    jobs = pending(project)
    stages = {job.stage.name for job in jobs}
    assert wanted <= {job.name for job in jobs}
    assert not stages & spared if spared else stages == REMADE | wanted


def test_scoring_without_video_keeps_what_was_there_and_writes_what_needs_none(project):
    file = project.folder("mouse1") / "metrics.json"
    before, plan = read_json(file), Plan.load(project)
    archive(project)
    plan.recordings["mouse1"].archived = True
    do(Job(plan, "score/mouse1"))
    after = read_json(file)
    assert after["voting_share"] == before["voting_share"] and before["scored_steps"]
    assert not after["scored_steps"] and {own["iou"] for own in after["cameras"].values()} == {None}
    assert [read_json(kept) for kept in project.outdated.glob("*/metrics.json")] == [before]


def test_status_foretells_the_upgrade_without_reading_the_splats(project):
    def names(**options):
        plan = examine(project, {}, write=False).plan
        return {job.name for job in Schedule.foreseen(plan, **options).pending}

    with patch.object(records, "_checksum", wraps=records._checksum) as summed:
        with patch.object(Store, "blocks", side_effect=AssertionError):
            foretold = names(forecast=True)
        assert {call.args[0].suffix for call in summed.call_args_list} == {".safetensors"}
    assert foretold == names()


@pytest.mark.slow
def test_a_run_trains_and_masks_nothing_again_and_a_new_row_uses_the_frozen_model(project):
    before, model = shards(project.folder("mouse1")), dates(project.results / "models")
    values = sums(project)
    shutil.copytree(project / "mouse1", project / "later")
    with project.sheet.open("a") as sheet:
        sheet.write("later,mouse1,arena,later/{camera}.mp4,\n")
    assert not {name for name in run(project.root) if name.startswith(("t", "fit", "learn"))} - {
        "track"
    }
    assert shards(project.folder("mouse1")) == before and dates(project.results / "models") == model
    now = sums(project)
    now |= {former: now[name] for name, former in FORMER_NAMES.items()}
    assert all(
        now[name] == values[name] for name in values.keys() - {"behavior", "confidence", "motif"}
    )
    old, new = (ethosplat.open(project.folder(name)) for name in ("mouse1", "later"))
    assert new["valid"].all() and "joint_angles" in new
    np.testing.assert_allclose(new["center"], old["center"], atol=1)
    assert not pending(project)
