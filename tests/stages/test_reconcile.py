"""What a run does after each kind of change, and what it leaves alone."""

import shutil

import pytest
from changes import (
    CHUNKED,
    add_timestamps,
    archive,
    archive_for_one_run,
    both,
    cells,
    delete,
    disguise_another_video,
    each,
    fix,
    move_videos,
    older_method,
    relabel,
    replace_basis,
    setting,
    spoil,
    touch_all,
)
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rehearsal import Lab, summary

import ethosplat
from ethosplat.cli.status import describe
from ethosplat.errors import InputError
from ethosplat.project.motif_names import name_motif
from ethosplat.project.plan import Plan
from ethosplat.stages.job import Job
from ethosplat.stages.reconcile import judge
from ethosplat.stages.records import Records
from ethosplat.stages.table import STAGES
from ethosplat.store.arrays import Store, is_finished
from ethosplat.store.files import read_json

AFTER_TRACK = "measure shape floor keypoints kinematics gait skeleton animate behavior pictures"
COHORT = {"validate", "gallery", "report"}


def anew(*names):
    return each(f"screen track score {CHUNKED} {AFTER_TRACK}", *names)


def refit(*names):
    return {"fit_behavior"} | each("behavior pictures", *names) | COHORT - {"gallery"}


def name_a_motif(lab):
    name_motif(lab.project.motif_names, "set-0123456789ab", 1, "walk")


CHANGES = {
    "nothing": (lambda lab: None, set()),
    "every file's time": (touch_all, set()),
    "videos moved": (move_videos, set()),
    "work folder deleted": (delete("work"), COHORT),
    "a backup beside the results": (
        lambda lab: shutil.copytree(lab.project.folder("a"), lab.project.folder("a.old")),
        set(),
    ),
    "device and chunk length": (setting(device="cpu", chunk_steps=30, scratch_gb=0), set()),
    "metadata": (cells("b", sex="f"), {"report"}),
    "another video of the same size and time": (
        disguise_another_video,
        anew("b") | COHORT - {"validate"},
    ),
    "videos archived": (archive("a", "b"), {"report"}),
    "archived and relabeled": (both(archive("a"), relabel), refit("a", "b")),
    "archived, and the track deleted": (
        both(archive("b"), delete("b/track.zarr")),
        {"track/b", "measure/b", "report"},
    ),
    "labels": (relabel, refit("a", "b")),
    "a motif's name": (name_a_motif, each("behavior pictures", "a", "b") | {"report"}),
    "a labeled row's videos": (
        cells("a", videos="spare/{camera}.mp4"),
        anew("a") | refit("b") | COHORT,
    ),
    "a labeled row's offsets": (
        cells("a", offsets="cam2=1", scored_camera="cam1"),
        anew("a") | refit("b") | COHORT,
    ),
    "a labeled row trimmed": (cells("a", start=1), anew("a") | COHORT),
    "timestamps that move no frame": (
        add_timestamps,
        each(f"track {AFTER_TRACK}", "b") | {"gallery", "report"},
    ),
    "a camera left out": (cells("b", ignore="top"), anew("b") | {"gallery", "report"}),
    "a fix": (
        fix,
        each(CHUNKED, "b/0")
        | each(f"screen track score {AFTER_TRACK}", "b")
        | {"gallery", "report"},
    ),
    "up": (
        lambda lab: lab.rig.update(up=[0, 0, 1]),
        anew("a", "b") | each("calibrate survey", "box") | COHORT,
    ),
    "an empty shard": (spoil("b/embedding.zarr/embedding/c.1.0", "empty"), {"embed/b/1"}),
    "a flipped bit": (spoil("b/masks.zarr/agreement/c.2.0", "flip"), {"masks/b/2"}),
    "damaged step numbers": (spoil("b/splats.zarr/step/c.0", "empty"), set()),
    "a store deleted after a new chunk length": (
        both(setting(chunk_steps=30), delete("b/embedding.zarr")),
        {"embed/b"},
    ),
    "archived, redrawn and restored": (archive_for_one_run, {"pictures/b", "report"}),
    "a damaged table": (spoil("a/behavior.csv", "flip"), {"behavior/a"}),
    "a damaged record": (spoil("a/records/track.json", "empty"), {"track/a", "measure/a"}),
    "the track's table deleted": (delete("a/track.csv"), {"measure/a"}),
    "a damaged array description": (
        spoil("b/embedding.zarr/embedding/zarr.json", "empty"),
        {"embed/b/0"},
    ),
    "a store deleted": (delete("b/splats.zarr"), {"splat/b"}),
    "the training sample deleted": (delete("rigs/box/sample.zarr"), set()),
    "an older file in place of the basis": (
        replace_basis,
        each("embed pictures", "a", "b") | each("behavior", "a", "b") | COHORT,
    ),
    "a whole store of an older method": (older_method(0, 1, 2), set()),
    "one chunk of an older method": (older_method(1), {"embed/b/1"}),
    "damage to a store of an older method": (
        older_method(0, 1, 2, also=spoil("b/embedding.zarr/embedding/c.2.0", "flip")),
        {"embed/b"},
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_redoes_what_it_bears_on_and_deletes_nothing_before(lab, name):
    change, expected = CHANGES[name]
    change(lab)
    lab.save()
    before = lab.snapshot()
    foretold = describe(lab.project)
    assert lab.snapshot() == before

    def nothing_is_gone(job):
        """When the first job after the admission begins, every finished file is still there."""
        if not STAGES.get(job.split("/")[0], STAGES["report"]).early:
            assert all(file.exists() for file in before)
            before.clear()

    done = summary(jobs := lab.run(before_job=nothing_is_gone))
    assert done == expected and ("Nothing to be done" in foretold) == (not jobs)
    assert all(f"`{job.split('/')[0]}`" in foretold for job in done)
    assert lab.run() == [] and all(map(Store, lab.project.results.glob("*/*.zarr")))


def test_a_new_row_runs_alone_with_the_frozen_model(lab):
    lab.rows["spare"] = {"animal": "b"}
    assert summary(lab.run()) == anew("spare") | {"gallery", "report"}


def test_the_classifier_outlasts_a_trim_or_an_exclusion_of_what_taught_it(lab):
    def refits(**row):
        lab.rows["a"] = row
        return "fit_behavior" in lab.run()

    assert not refits(labels="a.csv", stop=50) and not refits(labels="a.csv", stop=999)
    assert refits() and not refits(labels="a.csv")
    shutil.rmtree(lab.project.results / "models")
    assert refits(labels="a.csv", stop=50) and refits(labels="a.csv")


def test_validation_follows_how_recordings_group_and_not_the_names(lab):
    def validates(*animals):
        lab.rows = {n: {"labels": "a.csv", "animal": a} for n, a in zip("ab", animals, strict=True)}
        lab.settings["skinning"] = {}
        return "validate" in lab.run()

    assert validates("a", "b") and not validates("z", "y")
    assert validates("a", "A") and not validates("b", "b")


def test_forcing_redoes_a_stage_but_never_trains(lab):
    assert summary(lab.run(forced=["embed", "train", "fit_basis"])) == each("embed", "a", "b")


def test_outdated_stores_stop_opening_until_the_change_is_undone(lab):
    before = lab.snapshot()
    lab.rows["a"]["videos"] = "spare/{camera}.mp4"
    lab.run(until="check")
    with pytest.raises(InputError, match="outdated"):
        ethosplat.open(lab.project.folder("a"))
    assert not is_finished(lab.project.store("b", "behavior"))
    assert is_finished(lab.project.store("b", "embedding"))
    del lab.rows["a"]["videos"]
    assert lab.run() == [] and lab.snapshot() == before
    assert "embedding" in ethosplat.open(lab.project.folder("a"))


@pytest.mark.filterwarnings("error:.*outdated")
def test_a_stage_that_is_turned_off_hides_its_results_and_keeps_its_chunks(lab):
    on = dict(lab.settings)
    lab.settings = {"chunk_steps": 20}
    assert summary(lab.run()) == each("kinematics gait pictures", "a", "b") | COHORT - {"gallery"}
    assert "pose_code" not in ethosplat.open(lab.project.folder("a"))
    assert not (lab.project.folder("a") / "skin.glb").exists()
    lab.settings = on
    assert summary(lab.run()) == each("kinematics gait skeleton animate pictures", "a", "b") | {
        "validate",
        "report",
    }


def test_other_videos_with_the_same_masks_give_other_splats(lab):
    """Imported masks do not depend on the video."""
    earlier = Plan.load(lab.project)
    lab.rows["b"]["videos"] = "spare/{camera}.mp4"
    lab.run(until="check")
    for job in ("splat/b/0", "detect/b/0"):
        plans = earlier, Plan.load(lab.project, lab.project.candidates)
        assert [judge(Job(plan, job), Records(), {}) for plan in plans] == [
            None,
            ("redo", "the video has changed"),
        ]


def test_the_sample_follows_its_settings_until_the_network_is_trained(lab):
    shutil.rmtree(lab.project.results)
    lab.run(until="train")
    lab.settings["model"] = {"recordings": ["b"]}
    assert "survey/box" in lab.run()
    lab.settings["model"] = {"recordings": ["a"]}
    assert "survey/box" not in lab.run()


@pytest.mark.parametrize("pattern", ["models/*/behavior-*", "models/*/detector-*", "a/skin-*"])
def test_a_truncated_model_file_is_named_and_costs_no_result(lab, pattern):
    (file,) = lab.project.results.glob(f"{pattern}.safetensors")
    file.write_bytes(file.read_bytes()[:-9])
    before = lab.snapshot()
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        lab.run()
    assert lab.snapshot() == before and all(map(is_finished, lab.project.results.glob("*/*.zarr")))


def test_a_job_waits_for_every_store_that_it_opens(lab):
    delete("a/splats.zarr")(lab)
    lab.run(until="admit")
    assert "seal/a/splats" in read_json(lab.last.schedule("admit"))["jobs"]["skeleton/a"]["after"]


EDITS = [relabel, fix, add_timestamps, cells("b", offsets="cam2=1"), cells("a", stop=50)]


@pytest.mark.slow
@settings(derandomize=True, max_examples=4, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.permutations(EDITS),
    st.lists(
        st.sampled_from(["check", "masks/b/1", "track/b", "embed/b/2"]), min_size=2, max_size=2
    ),
)
def test_runs_that_are_cut_short_between_edits_end_as_one_run_does(
    finished, tmp_path_factory, edits, stops
):
    cut, whole = (
        Lab(shutil.copytree(finished, tmp_path_factory.mktemp("lab") / "p")) for _ in "12"
    )
    for edit, stop in zip(edits, stops, strict=False):
        edit(cut), edit(whole)
        cut.run(until=stop)
    cut.run(), whole.run()
    for name in "ab":
        ours, theirs = (ethosplat.open(lab.project.folder(name)) for lab in (cut, whole))
        assert ours.equals(theirs)
