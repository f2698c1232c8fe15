import numpy as np
import pytest
from capsule_skins import on_skin
from scipy.spatial.transform import Rotation

from ethosplat.kinematics.landmarks import SPINE_POINTS, find_landmarks, strays
from ethosplat.kinematics.posture import keypoint_posture, splat_posture, turning
from ethosplat.synthetic.anatomy import HEAD, NOSE
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.phenotype import Phenotype

SIZE = 32


def arc(degrees, count, length=40):
    turned = np.radians(degrees) * np.linspace(-0.5, 0.5, count)
    return length / np.radians(degrees) * np.c_[np.sin(turned), 0 * turned, np.cos(turned) - 1]


def poses(count=16, build=None, **planted):
    rng = np.random.default_rng(3)
    mouse = Mouse(build or Build(), COATS["black"], 12, rng, phenotype=Phenotype(**planted))
    return [mouse.pose(time) for time in np.linspace(0, 12, count)]


def landmarks(skins, size=SIZE):
    return np.array([find_landmarks(skin, np.ones(len(skin)), size) for skin in skins])


def measure(found):
    return splat_posture(found[:, :SPINE_POINTS], found[:, SPINE_POINTS:], found, np.eye(3)[:1])


def of_mouse(size=SIZE, **how):
    return measure(landmarks([pose.to_body(pose.vertices) for pose in poses(**how)], size))


@pytest.mark.parametrize("count", [3, 4, 9])
@pytest.mark.parametrize("degrees", [-30, 10, 100])
def test_an_arc_gives_its_angle_however_it_is_sampled_or_carried(count, degrees):
    carried = Rotation.from_euler("ZY", [[0, 0], [2, -1], [-1, 0.5]]).as_matrix()
    arched = arc(degrees, count) @ carried.swapaxes(1, 2)
    assert np.array(turning(arched)) == pytest.approx(np.outer([degrees, 0], [1] * 3), abs=1e-6)
    to_the_left = arc(degrees, count)[None][..., [0, 2, 1]] * [1, -1, 1]
    assert np.ravel(turning(to_the_left)) == pytest.approx([0, degrees], abs=1e-6)


def test_an_upright_trunk_keeps_its_arch_if_the_heading_is_known():
    leaning = Rotation.from_euler("Y", [[-70], [-89], [-100]], degrees=True).as_matrix()
    arched = arc(40, 4) @ leaning.swapaxes(1, 2)
    assert turning(arched, np.eye(3)[:1])[0] == pytest.approx([40] * 3)
    assert turning(arched[:2])[0] == pytest.approx([40, np.nan], nan_ok=True)


def test_the_head_s_angles_have_their_signs_even_if_the_ears_are_misnamed():
    turn = Rotation.from_euler("ZYX", [[70, -20, 12], [200, 30, -25], [0, 80, 5]], degrees=True)
    head = np.array([[20, 0, 0], [0, 8, 0], [0, -8, 0]]) @ turn.as_matrix().swapaxes(1, 2)
    for names in (["Snout", "EarL", "EarR"], ["Snout", "EarR", "EarL"]):
        found = keypoint_posture(head, names)
        assert set(found) == {"head_pitch_deg", "head_roll_deg"}
        assert found["head_pitch_deg"] == pytest.approx([20, -30, -80])
        assert found["head_roll_deg"] == pytest.approx([12, -25, np.nan], nan_ok=True)


def test_keypoints_that_coincide_give_no_angle():
    found = keypoint_posture(np.zeros((1, 3, 3)), ["tailbase", "back", "neck"])
    assert np.isnan(found["spine_curvature_deg"]).all()


def test_the_nose_and_the_head_s_pitch_are_found_in_every_behavior():
    own = poses()
    assert len({pose.behavior for pose in own}) == 5
    found = landmarks([pose.to_body(pose.vertices) for pose in own])
    joints = np.array([pose.to_body(pose.joints) for pose in own])
    assert np.linalg.norm(found[:, SPINE_POINTS - 1] - joints[:, NOSE], axis=1).max() < 3
    true = keypoint_posture(joints[:, [HEAD, NOSE]], ["neck", "nose"])["head_pitch_deg"]
    assert measure(found)["head_pitch_deg"] == pytest.approx(true, abs=6)


def test_a_hunch_and_a_head_tilt_are_measured_apart_and_size_changes_only_length():
    usual = of_mouse()

    def change(other, name):
        return np.nanmedian(other[name] - usual[name])

    hunched, tilted = of_mouse(hunch_deg=10), of_mouse(head_tilt_deg=-10)
    # This hunch bends only the middle of the trunk, and the arc carries that on to its ends.
    assert 9 < change(hunched, "spine_curvature_deg") < 15
    assert change(tilted, "head_roll_deg") == pytest.approx(-10, abs=1)
    assert abs(change(hunched, "head_roll_deg")) + abs(change(tilted, "spine_curvature_deg")) < 1
    rat = measure(landmarks([2.2 * pose.to_body(pose.vertices) for pose in poses()], 2.2 * SIZE))
    assert rat["spine_curvature_deg"] == pytest.approx(usual["spine_curvature_deg"], abs=0.01)
    assert rat["nose_to_tail_mm"] == pytest.approx(2.2 * usual["nose_to_tail_mm"], abs=0.01)


def test_what_has_no_snout_or_no_ears_gives_none():
    pose = poses(1)[0]
    rng, skin = np.random.default_rng(0), pose.to_body(pose.vertices)
    ball = rng.normal(size=(3000, 3))
    ball *= 20 / np.linalg.norm(ball, axis=1, keepdims=True)
    assert np.isnan(landmarks([ball, skin[:50], np.zeros((500, 3)), skin + 1000])).all()
    cone = [((x, 0, 0), (x + 1, 0, 0), min(13, (46 - x) / 2.5)) for x in range(-24, 42, 3)]
    (earless,) = landmarks([on_skin(*cone)])
    assert np.isfinite(earless[:SPINE_POINTS]).all() and np.isnan(earless[SPINE_POINTS:]).all()


def test_a_nose_that_leaps_for_a_step_is_a_stray_unless_steps_are_far_apart():
    found = np.zeros((20, SPINE_POINTS, 3))
    found[..., 0] = 2 * np.arange(20)[:, None]
    found[7, -1, 2], found[12] = 20, np.nan
    assert np.flatnonzero(strays(found, np.arange(20) / 30, SIZE)).tolist() == [7]
    assert not strays(found, np.arange(20.0), SIZE).any()
