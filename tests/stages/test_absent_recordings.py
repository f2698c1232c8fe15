"""What a run does with a recording whose row is removed, or whose videos are archived."""

import pytest
from changes import (
    CHUNKED,
    archive,
    both,
    delete,
    each,
    fix,
    relabel,
    spoil,
)
from rehearsal import summary

from ethosplat.cli.status import describe
from ethosplat.store.arrays import is_finished
from ethosplat.store.files import read_json


def test_a_removed_row_is_not_usable_and_its_stale_tables_are_moved(lab):
    folder = lab.project.folder("b")
    del lab.rows["b"]
    lab.run()
    status = read_json(lab.project.status("b"))
    assert not status["usable"] and "not in the sheet" in status["problems"][0]
    assert all(map(is_finished, folder.glob("*.zarr"))) and (folder / "behavior.csv").exists()

    relabel(lab)
    assert f"Remove {folder / 'behavior.csv'} to" in describe(lab.project)
    lab.run()
    assert not (folder / "behavior.csv").exists() and not is_finished(folder / "behavior.zarr")
    assert len([*lab.project.outdated.glob("b-*/behavior.csv")]) == 1
    assert (folder / "track.csv").exists() and is_finished(folder / "splats.zarr")
    assert "Nothing to be done" in describe(lab.project)

    lab.rows["b"] = {}
    assert summary(lab.run()) == {"behavior/b", "pictures/b", "gallery", "report"}
    assert read_json(lab.project.status("b"))["usable"]


def test_a_removed_row_that_was_never_measured_keeps_its_table_while_its_track_stands(lab):
    both(delete("b/body.zarr"), delete("b/records/measure.json"))(lab)
    del lab.rows["b"]
    lab.run()
    assert (table := lab.project.folder("b") / "track.csv").exists()
    lab.rig.update(up=[0, 0, 1])
    lab.run()
    assert not table.exists()


def test_an_archived_recording_that_needs_its_videos_is_left_out_and_loses_nothing(lab):
    archive("b")(lab)
    before = {file: data for file, data in lab.snapshot().items() if "masks.zarr" in file.parts}
    fix(lab)
    lab.save()
    assert "needs the archived videos of b" in describe(lab.project)
    assert not each("masks", "b") & summary(lab.run())
    assert "Restore the videos" in read_json(lab.project.status("b"))["problems"][0]
    assert before.items() <= lab.snapshot().items()
    lab.project.fixes.unlink()
    assert not each(f"screen score {CHUNKED}", "b") & summary(lab.run())
    assert read_json(lab.project.status("b"))["usable"]


@pytest.mark.parametrize("file", ["metrics.json", "screening.json"])
def test_an_archived_recording_stands_without_its_scores_until_its_videos_return(lab, file):
    (lab.root / "b").rename(lab.root / "away")
    delete(f"b/{file}")(lab)
    assert "needs the archived videos" not in describe(lab.project)
    assert summary(lab.run()) <= {"score/b", "report"} and not lab.run()
    assert read_json(lab.project.status("b"))["usable"]
    (lab.root / "away").rename(lab.root / "b")
    assert {"metrics.json": "score/b", "screening.json": "screen/b"}[file] in lab.run()


def test_pointing_an_archived_row_elsewhere_can_be_undone(lab):
    archive("b")(lab)
    lab.run()
    lab.rows["b"]["videos"] = "spare/{camera}.mp4"
    lab.run(until="admit")
    lab.rows["b"] = {}
    assert read_json(lab.project.manifest("b"))["archived"]
    assert not each(CHUNKED, "b") & summary(lab.run(forced=["score"]))
    assert read_json(lab.project.status("b"))["usable"]


def test_damage_that_needs_archived_videos_is_named(lab):
    both(archive("b"), spoil("b/detections.zarr/keypoint_error_px/c.1.0", "flip"))(lab)
    lab.run()
    assert "c.1.0 is damaged" in read_json(lab.project.status("b"))["problems"][0]


def test_keypoints_are_detected_only_where_there_is_video(lab):
    archive("b")(lab)
    lab.settings["keypoints"] = {"detect": True, "iterations": 7}
    assert {job for job in summary(lab.run()) if "detect" in job} == {
        "train_detector/box",
        "detect/a",
    }
    assert read_json(lab.project.status("b"))["usable"]
