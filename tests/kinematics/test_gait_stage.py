import numpy as np
import pandas as pd
import pytest
from relative import HERE
from report.rod import camera
from scipy.spatial.transform import Rotation
from small_project import write_plan, write_store
from walking import SIZE, shake, walk

import ethosplat
from ethosplat.keypoints.placing import triangulate_detections
from ethosplat.kinematics.sources import IMPORTED, SPLATS
from ethosplat.kinematics.strides import COLUMNS, PAWS
from ethosplat.measurements import gait, tremor
from ethosplat.project.plan import Plan
from ethosplat.report.pages.gait import describe_gait
from ethosplat.report.pages.templating import TEMPLATES
from ethosplat.stages.execute import do
from ethosplat.stages.job import Job
from ethosplat.store.files import write_json
from ethosplat.track.shape import TERMS
from ethosplat.track.trajectory import smooth_path

STEPS = range(100, 400)
CAMERAS = [camera(f"cam{k}", 1.6 * k) for k in range(4)]
TO_FLOOR = np.eye(4)
TO_FLOOR[:3] = np.c_[Rotation.from_euler("xz", [0.4, 1]).as_matrix(), [5, -8, 3]]
OTHER_NAMES = ["ForepawL", "ForepawR", "HindpawL", "HindpawR"]


def world(points):
    return (points - TO_FLOOR[:3, 3]) @ TO_FLOOR[:3, :3]


def write_animal(name, names=None, valid=True, fps=30, length_from=SPLATS, radius=150):
    """It trots for half of the time, and then shakes by 1 mm."""
    clock = {"fps": fps, "seconds": len(STEPS) / fps}
    speed = np.append(np.linspace(100, 140, 150), np.zeros(150))
    paws, path = walk(speed, 40, 0.7, radius=radius, **clock)
    paws, time_s = np.pad(paws, [(0, 0), (0, 0), (0, 1)]), path.time_s + STEPS.start / fps
    center = np.pad(path.position, [(0, 0), (0, 1)]) + shake(**clock)[1] - 40
    valid = np.full(len(STEPS), valid)
    smooth = smooth_path(center, time_s, valid, fps)[0]
    track = {"time_s": time_s, "valid": valid, "floor_position": smooth, "center": world(smooth)}
    track["heading_deg"] = np.where(valid, path.heading_deg, np.nan)
    write_store(name, "track", STEPS, track, world_to_floor=TO_FLOOR.tolist())
    masks = {"shape_summary": np.pad(world(smooth if names else center), [(0, 0), (0, TERMS - 3)])}
    masks |= {"unsteadied_center": world(center)} if names else {}  # as version 0.1.0 wrote it
    write_store(name, "masks", STEPS, masks, extent_mm=160)
    write_store(name, "body", STEPS, {"volume_mm3": np.where(valid, SIZE**3, np.nan)})
    lengths = {"nose_to_tail_mm": np.where(valid, 80, np.nan)}
    sources = dict.fromkeys(lengths, length_from)
    write_store(name, "kinematics", STEPS, lengths, posture_sources=sources)
    write_store(name, "behavior", STEPS, {"behavior": valid - 1}, behaviors=["any"])
    points = world(paws)
    if names == PAWS:
        pixels = np.stack([own.project(points) for own in CAMERAS], axis=1)
        rows = {"keypoint_pixels": pixels, "keypoint_score": np.full(pixels.shape[:3], 0.8)}
        write_store(name, "detections", STEPS, rows, keypoint_names=names)
        points = triangulate_detections(CAMERAS, rows | track, 160)["keypoints"]
    if names:
        write_store(name, "keypoints", STEPS, {"keypoints": points}, keypoint_names=names)


def run(names, imported=(), **config):
    write_json(HERE.rig_file("box", "cameras.json"), {own.name: own.to_dict() for own in CAMERAS})
    video = {"files": ["none.mp4"], "frames": [STEPS.stop], "size": (64, 64), "stamps": []}
    fields = {"start": STEPS.start, "stop": STEPS.stop, "fps": 30}
    fields["videos"] = dict.fromkeys([own.name for own in CAMERAS], video)
    notes = {name: {"keypoints": "points.csv"} for name in imported}
    write_plan(dict.fromkeys(names, fields), notes, **config)
    plan = Plan.load(HERE)
    for name in names:
        do(Job(plan, f"gait/{name}"))
        (HERE.work / "recordings" / name).mkdir(parents=True)
    spans = {name: [slice(0, len(STEPS))] for name in names}
    sources = [source(plan, spans) for source in (gait.gait_measures, tremor.tremor_measures)]
    page, about = TEMPLATES.get_template("recording-gait.html.j2"), describe_gait(plan, HERE.work)
    return (
        {name: sources[0][name][0] | sources[1][name][0] for name in names},
        {name: page.render(gait=about, r={"name": name}) for name in names},
    )


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_detected_paws_give_strides_and_the_odd_source_out_is_named():
    for name, names in (("a", PAWS), ("b", PAWS), ("other", OTHER_NAMES)):
        write_animal(name, names)
    values, pages = run(["a", "b", "other"], ["other"], keypoints={"detect": True})
    strides = pd.read_csv(HERE.folder("a") / "strides.csv")
    assert set(strides) == {*COLUMNS, "step"}
    assert strides["step"].to_numpy() == pytest.approx(30 * strides["start_s"] + 0.5, abs=0.51)
    # Imported points are exact here. The stored detections, fitted over five steps, are not.
    exact = pd.read_csv(HERE.folder("other") / "strides.csv")["duty_factor"].mean()
    assert strides["duty_factor"].mean() == pytest.approx(exact, abs=0.002)
    assert strides["length_mm"].median() == pytest.approx(40, rel=0.08)
    assert values["a"][gait.RELATIVE_LENGTH] == pytest.approx(values["a"][gait.LENGTH] / 80)
    assert values["a"][tremor.AMPLITUDE] == pytest.approx(1, rel=0.1)
    assert gait.LENGTH not in values["other"]
    assert values["other"][gait.TURNING] == pytest.approx(100)
    assert ["left out" in page for page in pages.values()] == [False, False, True]
    stance = ethosplat.open(HERE.folder("a"))["stance"].sel(paw="hindpaw_left")
    assert float(stance.mean()) == pytest.approx(exact, abs=0.06)


def test_without_paws_there_is_a_tremor_and_a_word_on_what_to_turn_on():
    write_animal("none")
    write_animal("nameless", [f"keypoint{k}" for k in range(4)])
    write_animal("lost", OTHER_NAMES, valid=False)
    values, pages = run(["none", "nameless", "lost"], ["nameless", "lost"])
    for name in ("none", "nameless"):
        assert values[name][tremor.AMPLITUDE] == pytest.approx(1, rel=0.1)
        assert gait.LENGTH not in values[name]
        assert "detect: true" in pages[name]
        assert pd.read_csv(HERE.folder(name) / "strides.csv").empty
    assert np.isnan(list(values["lost"].values())).all()


def methods():
    about = describe_gait(Plan.load(HERE), HERE.work)
    return TEMPLATES.get_template("methods-gait.html.j2").render(gait=about)


def test_tremor_and_duty_factor_are_measured_at_one_frame_rate():
    rates = {"a": 30, "b": 29.97, "fast": 60}
    for name, fps in rates.items():
        write_animal(name, OTHER_NAMES, fps=fps, radius=1e9)
    values, pages = run(rates, rates)
    for name in ("a", "b"):
        assert values[name][tremor.AMPLITUDE] == pytest.approx(1, rel=0.1)
        assert values[name][gait.DUTY] == pytest.approx(0.66, abs=0.04)
    assert set(values["fast"]) == set(gait.KEYS) - {gait.DUTY}
    assert values["fast"][gait.LENGTH] == pytest.approx(values["a"][gait.LENGTH], rel=0.02)
    assert ["at 30 frames a second" in page for page in pages.values()] == [False, False, True]
    assert "Tremor was" in methods() and "left out for 1 recording" in methods()


def test_the_methods_claim_no_tremor_at_a_rate_that_shows_none():
    write_animal("slow", fps=15)
    values, _ = run(["slow"])
    assert set(values["slow"]) == {gait.TURNING}
    assert "Turning bias" in methods() and "Tremor" not in methods()


def test_strides_are_relative_to_lengths_of_one_source():
    write_animal("rodent", OTHER_NAMES, radius=1e9)
    write_animal("unfitted", OTHER_NAMES, length_from=IMPORTED, radius=1e9)
    values, _ = run(["rodent", "unfitted"], ["rodent", "unfitted"])
    assert values["rodent"][gait.RELATIVE_LENGTH] == pytest.approx(0.5, rel=0.1)
    assert gait.LENGTH in values["unfitted"] and gait.RELATIVE_LENGTH not in values["unfitted"]
