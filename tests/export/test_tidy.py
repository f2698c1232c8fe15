import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ethosplat.export import tidy


@pytest.fixture(scope="module")
def tables(export, tmp_path_factory):
    folder = tmp_path_factory.mktemp("csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tidy, "_BLOCK", 48)
        export("csv", "-o", folder)
    return {file.stem: pd.read_csv(file) for file in folder.iterdir()}


def test_steps_hold_the_cohorts_values(lab, tables):
    steps, truth = tables["steps"], lab.logged
    assert steps["recording"].tolist() == ["plain"] * 60 + ["logged"] * 70
    own = steps[60:].reset_index()
    assert own["step"].tolist() == list(range(20, 90))
    assert own["valid"].tolist() == truth.valid.tolist()
    assert_allclose(own[["time_s", "clock_s"]].T, [truth.time_s, lab.clock[20:90]], 0, 1e-6)
    assert_allclose(own[["x_mm", "y_mm", "z_mm"]], truth.center, atol=1e-3)
    assert_allclose(own.filter(like="floor_"), truth.floor_position, atol=1e-3)
    for name in ("heading_deg", "speed_mm_s", "height_mm", "volume_mm3", "confidence"):
        assert_allclose(own[name], getattr(truth, name), atol=2e-3)
    assert_allclose(own.filter(like="embedding_"), truth.embedding, rtol=1e-6)
    assert_allclose(own.filter(like="pose_code_"), truth.embedding[:, :8], rtol=1e-6)
    assert_allclose(own["body_length_mm"], 2 * truth.height_mm, rtol=1e-6)
    assert steps[:60].filter(like="pose_code_").isna().all(axis=None)
    assert own.loc[65, ["behavior", "motif"]].tolist() == ["rear", "motif_2"]
    assert own.loc[11, "reason"] == "too few views"
    assert own.loc[11, ["behavior", "motif"]].isna().all()


def test_the_sheets_columns_join_every_table_and_text_stays_text(tables):
    for table in tables.values():
        last = table.iloc[-1]
        assert last[["animal", "rig", "sheet_behavior"]].tolist() == ["m7", "box", "<b>x</b>"]
        assert last[["genotype", "'=dose"]].tolist() == ["'-/-", -5]
        assert pd.isna(last["coat"])
    assert tables["steps"].loc[0, "coat"] == "black"
    assert tables["steps"].loc[60, "behavior"] == "'=1+1"
    assert "'=1+1" in tables["bouts"]["behavior"].tolist()


def test_bouts_of_each_kind(lab, tables):
    bouts = tables["bouts"]
    assert bouts.value_counts(["recording", "kind"]).to_dict() == {
        ("plain", "motif"): 5,
        ("logged", "predicted"): 5,
        ("logged", "motif"): 6,
        ("logged", "scored"): 3,
    }
    assert_allclose(bouts["start_s"][:5], [0, 1.3, 1.5, 3, 4.5])
    assert_allclose(bouts["duration_s"][:5], [1, 0.2, 1.5, 1.5, 1.5])
    rear = bouts.query("kind == 'scored' and behavior == 'rear'").iloc[0]
    edges = lab.clock[[25, 35]]
    assert rear[["start_clock_s", "stop_clock_s"]].tolist() == pytest.approx(edges, abs=1e-6)
    assert rear[["start_s", "stop_s"]].tolist() == pytest.approx(edges - lab.clock[0], abs=1e-6)


def test_keypoints_have_a_row_for_each_step_and_point(lab, tables):
    points, truth = tables["keypoints"], lab.logged
    assert points["keypoint"].tolist() == ["nose", "paw/left", "body_center"] * 70
    assert points["step"].tolist() == truth.steps.repeat(3).tolist()
    assert_allclose(points[["x_mm", "y_mm", "z_mm"]], truth.keypoints.reshape(-1, 3), atol=1e-3)
    assert_allclose(points["confidence"], truth.keypoint_confidence.ravel(), atol=1e-3)
