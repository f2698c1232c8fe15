import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from relative import HERE
from scipy.spatial.transform import Rotation
from small_project import write_plan, write_store

import ethosplat
from ethosplat.kinematics.sources import IMPORTED, SPLATS
from ethosplat.measurements import posture
from ethosplat.project.plan import Plan
from ethosplat.report.pages.posture import describe_posture
from ethosplat.report.pages.templating import TEMPLATES
from ethosplat.stages.execute import do
from ethosplat.stages.job import Job
from ethosplat.synthetic.anatomy import EARS, NOSE, TAIL
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.bouts import BEHAVIORS
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.implants import Implant
from ethosplat.synthetic.phenotype import Phenotype
from ethosplat.synthetic.specimens import Specimen

STEPS, FPS = range(100, 124), 15
TO_WORLD = np.eye(4)
TO_WORLD[:3] = np.c_[Rotation.from_euler("xz", [0.4, 1]).as_matrix(), [5, -8, 3]]
INVALID, REVERSED = 3, 5
TAIL_HEIGHT = posture.POSTURE, "tail height (mm)"


def world(points):
    return points @ TO_WORLD[:3, :3].T + TO_WORLD[:3, 3]


def with_implant(pose):
    """Return points that lie evenly on a mouse and its miniscope."""
    rng = np.random.default_rng(0)
    bare = Specimen.standing(pose.vertices @ pose.body_axes, pose.faces, pose.colors, rng)
    mesh = Implant(11, 11, 22).worn_by(bare)
    corners = mesh.vertices[mesh.faces]
    areas = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1)
    chosen = corners[rng.choice(len(corners), 6000, p=areas / areas.sum())]
    points = np.einsum("nk,nkj->nj", rng.dirichlet([1] * 3, len(chosen)), chosen)
    return points + pose.to_body(pose.vertices[0]) - bare.vertices[0]


def write_mouse(name, tilt=0, views=4, lift=0, tail=True, implant=False, valid=True):
    """It walks. Its keypoints say that its head rolls 5 degrees more than its splats do."""

    def poses(tilt):
        rng, planted = np.random.default_rng(1), Phenotype(head_tilt_deg=tilt)
        mouse = Mouse(Build(), COATS["black"], 1, rng, phenotype=planted)
        return [mouse.pose(time) for time in np.linspace(0, 1, len(STEPS))]

    own, rows = poses(tilt), np.arange(len(STEPS))
    joints, centers = (
        np.array([p.joints for p in poses(tilt + 5)]),
        np.array([p.center for p in own]),
    )
    to_floor = np.tile(np.eye(4), (len(own), 1, 1))
    to_floor[:, :3] = [np.c_[p.body_axes, p.center] for p in own]
    valid = (rows != INVALID) & valid
    track = {"time_s": np.array(STEPS) / FPS, "valid": valid, "speed_mm_s": 0 * rows + 100}
    track |= {"body_to_world": TO_WORLD @ to_floor, "floor_position": centers + np.r_[0, 0, lift]}
    track["heading_confidence"] = np.where(rows == REVERSED, 0.2, 0.99)
    track |= {"tail": world(joints[:, TAIL])} if tail else {}
    write_store(name, "track", STEPS, track, world_to_floor=np.linalg.inv(TO_WORLD).tolist())
    write_store(name, "masks", STEPS, {"view_used": np.ones((len(own), views), bool)})
    means = np.array([with_implant(p) if implant else p.to_body(p.vertices[::2]) for p in own])
    splats = {"means": means, "opacities": np.ones(means.shape[:2])}
    write_store(name, "splats", STEPS, splats, voxel_mm=1.4)
    volumes = {"volume_mm3": np.where(valid, 32.0**3, np.nan)}
    write_store(name, "body", STEPS, volumes, implant=implant)
    write_store(name, "behavior", STEPS, {"behavior": valid - 1}, behaviors=BEHAVIORS)
    points = world(joints[:, [NOSE, *EARS]])
    points[-1] = np.nan
    names = ["Snout", "EarL", "EarR"]
    write_store(name, "keypoints", STEPS, {"keypoints": points}, keypoint_names=names)
    return joints


def run(names, imported=()):
    fields = {"start": STEPS.start, "stop": STEPS.stop}
    write_plan(dict.fromkeys(names, fields), {name: {"keypoints": "k.csv"} for name in imported})
    plan = Plan.load(HERE)
    for name in names:
        do(Job(plan, f"kinematics/{name}"))
    return plan


def opened(name):
    shutil.rmtree(HERE.store(name, "masks"))  # The plan names no cameras.
    return ethosplat.open(HERE.folder(name))


def measures(plan, names):
    found = posture.posture_measures(plan, {name: [slice(None), slice(0, 3)] for name in names})
    return pd.DataFrame({name: own[0] for name, own in found.items()})


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_steps_are_in_the_floor_frame_and_doubtful_ones_are_missing():
    joints = write_mouse("splats")
    write_mouse("tracked")
    run(["splats", "tracked"], imported=["tracked"])
    splats, tracked = (opened(name) for name in ("splats", "tracked"))
    for data, missing, most_mm in ((splats, [INVALID, REVERSED], 2), (tracked, [INVALID], 1e-3)):
        errors = np.linalg.norm(data["nose"] - joints[:, NOSE], axis=1)
        assert np.flatnonzero(np.isnan(errors)).tolist() == missing
        assert np.nanmax(errors[:-1]) < most_mm
    heights = splats["tail_height_mm"].values
    assert heights[0] == pytest.approx(joints[0, TAIL[[4, -1]], 2].mean(), abs=1e-3)
    assert np.isnan(heights[INVALID])
    assert tracked.attrs["posture_sources"]["head_roll_deg"] == IMPORTED
    assert tracked.attrs["posture_sources"]["head_pitch_deg"] == SPLATS


def test_recordings_are_compared_by_a_source_that_they_share():
    tilts = {"left": -15, "right": 5, "untracked": 5}
    for name, tilt in tilts.items():
        write_mouse(name, tilt)
    plan = run(tilts, imported=["left", "right"])
    tracked, mixed = measures(plan, ["left", "right"]), measures(plan, tilts)
    assert tracked.loc[posture.ROLL].tolist() == pytest.approx([-10, 10], abs=2)
    assert mixed.loc[posture.ROLL].tolist() == pytest.approx([-15, 5, 5], abs=1)
    assert mixed.loc[posture.TILT].tolist() == pytest.approx([15, 5, 5], abs=1)
    assert set(mixed.index) == set(posture.KEYS)

    about = describe_posture(plan, SimpleNamespace(whole=mixed.T))
    page = TEMPLATES.get_template("recording-posture.html.j2")
    said = [
        "use only the splats" in page.render(posture=about, r={"name": n, "files": []})
        for n in tilts
    ]
    assert said == [True, True, False] and list(about["sources"]) == [SPLATS]


def test_what_cannot_be_measured_is_left_out():
    write_mouse("two_cameras", views=2, tail=False)
    write_mouse("tall", lift=30, tail=False)
    write_mouse("tall_tracked", lift=30, tail=False)
    write_mouse("lost", valid=False)
    plan = run(["two_cameras", "tall", "tall_tracked", "lost"], imported=["tall_tracked"])
    found = set(measures(plan, ["two_cameras"]).index)
    assert posture.CURVATURE in found and not found & {posture.ROLL, posture.TILT, TAIL_HEIGHT}
    assert measures(plan, ["tall", "lost"]).empty
    assert measures(plan, ["tall_tracked"]).loc[posture.ROLL].item() == pytest.approx(5, abs=1)
    pitches = measures(plan, ["two_cameras", "tall_tracked"]).loc["posture", "head pitch (degrees)"]
    assert pitches.isna().tolist() == [False, True]


def test_a_head_implant_is_not_taken_for_the_snout():
    joints = write_mouse("worn", implant=True)
    run(["worn"])
    errors = np.linalg.norm(opened("worn")["nose"] - joints[:, NOSE], axis=1)
    assert np.isnan(errors).sum() <= 4 and np.nanmax(errors) < 3
