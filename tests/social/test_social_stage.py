import numpy as np
import pandas as pd
import pytest
from meeting import CENTER, NOSE, REAR, meet, placed, poses_of
from PIL import Image
from relative import HERE
from scipy.spatial import KDTree
from small_project import FPS

from ethosplat.social.bouts import find_runs
from ethosplat.social.touch import touch_map
from ethosplat.synthetic.anatomy import REST, TAIL, skin


def read(plan, name):
    store = plan.recordings[name].open("social")
    return {key: store.read(key).squeeze() for key in store.names}


def true_gap(first, second):
    body = skin().vertices[skin().vertices[:, 0] > REST[TAIL[0], 0]] - CENTER
    return KDTree(placed(body, first)[0]).query(placed(body, second)[0])[0].min()


def bouts(name):
    return pd.read_csv(HERE.folder(name) / "social.csv").set_index("behavior")


@pytest.mark.slow
def test_contact_is_within_three_millimeters_of_the_skin_and_shows_on_that_side():
    ys = np.repeat([32.5, 33.5, 39, 60, 33.5], 4)
    plan = meet({"a": poses_of(), "b": poses_of(y=ys)}, doubted=[19])
    a, b = read(plan, "a"), read(plan, "b")
    gaps = [true_gap(poses_of(), poses_of(y=y)) for y in ys[::4]]
    assert a["surface_distance_mm"][::4] == pytest.approx(gaps, abs=0.5)
    assert a["contact"][::4].tolist() == [gap <= 3 for gap in gaps] == [1, 1, 0, 0, 1]
    for name in ("surface_distance_mm", "center_distance_mm", "contact", "rough_distance_mm"):
        np.testing.assert_allclose(a[name], b[name], atol=1e-3)
    known = {name for name, values in a.items() if not np.isnan(values[19]).all()}
    assert known == {"rough_distance_mm", "touched"} and not a["touched"][19].any()
    assert bouts("a").loc["contact", ["start_step", "stop_step"]].values.tolist() == [
        [0, 8],
        [16, 19],
    ]
    for name, side in (("a", slice(1, 8)), ("b", slice(9, 16))):
        shares = touch_map(plan.recordings[name].open("social"), np.arange(20) / FPS, FPS)
        assert shares.max() == 1 and not np.delete(shares, side, axis=1).any()
    # The first view shows the left side, and the third the right.
    pixels = np.asarray(Image.open(HERE.folder("a") / "touch.png").convert("RGB")).astype(int)
    red = (pixels[..., 0] - pixels[..., 2] > 60)[: len(pixels) * 2 // 3]
    left, _, right, _ = (part.sum() for part in np.array_split(red, 4, axis=1))
    assert left > 100 * max(right, 1)


@pytest.mark.usefixtures("no_pictures")
def test_a_tail_is_no_contact_and_sniffing_has_a_direction():
    behind = REAR[0] - NOSE[0] - 20
    ways = {
        "a": poses_of(),
        "b": poses_of(np.full(6, behind)),
        "c": poses_of(2 * NOSE[0] + 9, 0, 180),
    }
    plan = meet(ways, hidden=[2, 3])
    a, b = read(plan, "a"), read(plan, "b")
    assert plan.recordings["b"].open("social").attributes["partners"] == ["a", "c"]
    assert b["nose_to_rear_mm"][:, 0] == pytest.approx(20, abs=0.1)
    assert a["rear_to_nose_mm"][:, 0] == pytest.approx(20, abs=0.1)
    assert a["nose_to_nose_mm"][:, 1] == pytest.approx(9, abs=0.1)
    assert a["facing_deg"][0] == pytest.approx([180, 0], abs=0.1)
    assert a["partner_facing_deg"][0] == pytest.approx([0, 0], abs=0.1)
    found = [bouts(name)["partner"].to_dict() for name in "abc"]
    assert found == [{"nose to nose": "c"}, {"nose to rear": "a"}, {"nose to nose": "a"}]


@pytest.mark.usefixtures("no_pictures")
def test_the_one_that_walks_up_approaches_and_far_distances_stay_right():
    xs = np.r_[np.linspace(-400, -100, 31), [-100] * 5]
    plan = meet({"a": poses_of(heading=90), "b": poses_of(xs)})
    a, b = read(plan, "a"), read(plan, "b")
    assert b["approach_mm_s"][:28] == pytest.approx(150, abs=0.1)
    assert a["partner_approach_mm_s"][:28] == pytest.approx(150, abs=0.1)
    assert b["surface_distance_mm"][13] == pytest.approx(
        true_gap(poses_of(heading=90), poses_of(xs[13])), abs=1
    )
    assert bouts("a").empty and bouts("b").index.tolist() == ["approach"]
    assert bouts("b").loc["approach", "duration_s"] == pytest.approx(2, abs=0.15)


@pytest.mark.usefixtures("no_pictures")
def test_following_is_walking_in_the_path_even_around_a_bend_and_not_beside_it():
    def circling(radius, lag):
        turn = (10 * np.arange(30) - lag) / 150
        return poses_of(radius * np.cos(turn), radius * np.sin(turn), np.degrees(turn) + 90)

    meet({"lead": circling(150, 0), "behind": circling(150, 110), "beside": circling(200, 110)})
    assert bouts("lead").empty and bouts("beside").empty
    (bout,) = bouts("behind").itertuples()
    assert (bout.Index, bout.partner, bout.stop_step) == ("following", "lead", 30)


@pytest.mark.usefixtures("no_pictures")
def test_a_climber_is_on_top_and_a_group_that_is_never_seen_has_no_values():
    ways = {"a": poses_of(), "b": poses_of(np.zeros(5), heading=90, lift=22)}
    plan = meet(ways)
    assert [read(plan, name)["on_top"][0] for name in "ab"] == [-1, 1]
    assert "on top" in bouts("b").index and "on top" not in bouts("a").index
    assert np.isnan(read(meet(ways, doubted=range(5)), "a")["contact"]).all() and bouts("a").empty


@pytest.mark.parametrize("fps", [15, 30, 120])
def test_bouts_go_by_time_at_any_frame_rate(fps):
    time_s = np.arange(8 * fps) / fps
    spans = [(1, 2), (2.2, 3), (4, 4.1), (5, 6)]
    runs = find_runs(np.any([(time_s >= a) & (time_s < b) for a, b in spans], 0), time_s, fps)
    assert np.c_[runs.start_s, runs.stop_s] == pytest.approx(np.array([[1, 3], [5, 6]]))
