import json
from datetime import UTC, datetime

import numpy as np
import pytest
from movement.io import load_poses
from numpy.testing import assert_allclose
from nwbinspector import Importance, inspect_nwbfile_object
from pynwb import NWBHDF5IO, validate

from ethosplat.export import ethogram
from ethosplat.io.labels import Bout

pytestmark = pytest.mark.xdist_group("export")


@pytest.fixture(scope="module")
def files(export, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nwb")
    with pytest.MonkeyPatch.context() as patch:
        read, point = ethogram.file_bouts, Bout(5.0, 5.0, "poke")
        patch.setattr(ethogram, "file_bouts", lambda *args: (own := read(*args)) and [*own, point])
        said = export("nwb", "-o", folder)
    with NWBHDF5IO(folder / "plain.nwb") as plain, NWBHDF5IO(folder / "logged.nwb") as logged:
        yield {"plain": plain.read(), "logged": logged.read(), "said": said, "io": logged}


@pytest.mark.slow
def test_the_schema_holds_and_the_inspector_finds_nothing_critical(files):
    assert not validate(io=files["io"])
    found = {
        (name, message.check_function_name)
        for name in ("plain", "logged")
        for message in inspect_nwbfile_object(
            files[name], importance_threshold=Importance.BEST_PRACTICE_VIOLATION
        )
    }
    # Neither is critical: the species is unknown, and a point event has no length.
    assert found == {
        ("plain", "check_subject_species_exists"),
        ("logged", "check_time_intervals_stop_after_start"),
    }


def test_series_are_in_si_units_on_the_cameras_clock(lab, files):
    module, truth = files["logged"].processing["behavior"], lab.logged
    measures = module["BehavioralTimeSeries"]
    for series, expected in [
        (module["Position"]["body_center"], truth.center / 1e3),
        (module["Position"]["body_center_on_floor"], truth.floor_position / 1e3),
        (module["CompassDirection"]["heading"], np.radians(truth.heading_deg)),
        (measures["speed"], truth.speed_mm_s / 1e3),
        (measures["height"], truth.height_mm / 1e3),
        (measures["volume"], truth.volume_mm3 / 1e9),
        (module["pose_embedding"], truth.embedding),
        (module["step"], truth.steps),
        (module["PoseEstimation"]["paw_left"], truth.keypoints[:, 1] / 1e3),
    ]:
        assert_allclose(series.get_data_in_units(), expected, rtol=1e-5)
        assert_allclose(series.timestamps[:], lab.clock[20:90], rtol=0, atol=1e-6)
        assert series.data.compression == "gzip"


def test_a_confidence_that_was_stored_uncalibrated_is_not_called_a_probability(files):
    measures = files["plain"].processing["behavior"]["BehavioralTimeSeries"]
    assert "no probability" in measures["heading_confidence"].description


def test_an_even_rate_needs_no_timestamps(files):
    series = files["plain"].processing["behavior"]["pose_embedding"]
    assert (series.timestamps, series.starting_time, series.rate) == (None, 0, 10)


def test_bouts_and_invalid_times_are_on_the_cameras_clock(lab, files):
    def check(name, column, values, starts, stops):
        table = files["logged"].intervals[name].to_dataframe()
        assert table[column].tolist() == values
        assert_allclose(table[["start_time", "stop_time"]].T, [starts, stops], rtol=0, atol=1e-6)
        return table

    clock = lab.clock
    end, poke = clock[89] + 0.1, clock[0] + 5
    starts, stops = clock[[20, 33, 40, 60, 80]], [*clock[[30, 40, 60, 80]], end]
    names = ["=1+1", "=1+1", "rear", "=1+1", "rear"]
    predicted = check("predicted_bouts", "behavior", names, starts, stops)
    assert predicted["confidence"][1] == pytest.approx(lab.logged.confidence[13:20].mean())
    starts, stops = clock[[20, 33, 35, 50, 65, 80]], [*clock[[30, 35, 50, 65, 80]], end]
    check("motif_bouts", "behavior", [f"motif_{k}" for k in (1, 1, 2, 3, 1, 2)], starts, stops)
    # The scored camera dropped step 40, so its frame 60 is step 61.
    starts, stops = [clock[10], clock[25], poke, clock[61]], [clock[30], clock[35], poke, end]
    check("scored_bouts", "behavior", ["groom", "rear", "poke", "groom"], starts, stops)
    check("invalid_times", "reason", ["too few views"], [clock[30]], [clock[33]])


def test_without_labels_the_only_bouts_are_motifs(files):
    assert set(files["plain"].intervals) == {"motif_bouts", "invalid_times"}
    assert "confidence" in files["plain"].intervals["motif_bouts"].colnames


def test_movement_reads_the_keypoints(lab, files):
    nose = load_poses.from_nwb_file(files["logged"]).sel(keypoints="nose").squeeze()
    assert_allclose(nose["position"], lab.logged.keypoints[:, 0], rtol=1e-6)
    assert_allclose(nose["confidence"], lab.logged.keypoint_confidence[:, 0], rtol=1e-6)


def test_the_sheet_describes_the_session(files):
    file = files["logged"]
    facts = {"subject_id": "m7", "species": "Mus musculus", "sex": "M", "age": "P12W"}
    assert facts.items() | {("genotype", "-/-")} <= file.subject.fields.items()
    assert file.session_start_time == datetime(2025, 3, 14, 8, 30, tzinfo=UTC)
    assert file.experimenter == ("Doe, Jane", "Roe, Sam")
    assert "behavior: <b>x</b>" in file.notes
    assert json.loads(file.data_collection)["stores"]["embedding"]["model"] == "default"
    assert "logged: " not in files["said"]


def test_a_minimal_sheet_gives_labeled_unknowns(files):
    file = files["plain"]
    assert (file.subject.species, file.subject.sex, file.subject.age) == (None, "U", "P0D/")
    assert "age is unknown" in file.subject.description
    assert file.session_start_time.timestamp() == 1_700_000_000
    assert "session_start_time is a stand-in" in file.notes
    assert "plain: The sheet gives no `species`, `sex`, `age`, `session_start`" in files["said"]
