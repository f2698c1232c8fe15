"""From a filmed floor and a track to the picture, the measures, the API and the page."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from relative import HERE
from scipy.spatial.transform import Rotation
from small_project import FPS, write_plan, write_store

import ethosplat
from ethosplat.measurements.place import place_keys, place_measures
from ethosplat.place.floor_frames import floor_name, moved_to
from ethosplat.place.top_view import load_top_view, rig_view
from ethosplat.place.whereabouts import Whereabouts
from ethosplat.project.plan import Plan
from ethosplat.project.zone_file import read_zones
from ethosplat.report.pages.place import describe_place
from ethosplat.report.pages.templating import TEMPLATES
from ethosplat.rig.camera import Camera
from ethosplat.stages.execute import do
from ethosplat.stages.job import Job
from ethosplat.store.files import read_json, write_json
from ethosplat.track.floor import floor_frame
from ethosplat.video.writer import MovieWriter

START, STEPS, SIDE = 5, 150, 192
UP = Rotation.from_rotvec([0.5, 0.3, 0]).apply([0, 0, 1])
TO_FLOOR = floor_frame(UP, -400)
TO_WORLD = np.linalg.inv(TO_FLOOR)
# It rests at x = -100 for 6 s, walks east at 75 mm/s for 2 s, and rests there.
X = -100 + 5 * np.clip(np.arange(STEPS) - 89.5, 0, 30)
MARKS = {"a": (60, 70), "b": (-60, 70), "c": (-60, 70)}
ZONES = """\
name,kind,shape,x,y,x2,y2,radius,recordings,floor
,wall,rectangle,-130,-200,200,200,,,{0}
=east$,zone,rectangle,0,-50,100,50,,,{0}
far,zone,circle,0,150,,,20,,{0}
novel,object,circle,110,0,,,10,a,{0}
novel,object,circle,-40,150,,,10,b c,{0}
familiar,object,circle,-40,0,,,10,,{0}
"""


def in_world(x, y, z):
    return np.stack(np.broadcast_arrays(x, y, z), -1) @ TO_WORLD[:3, :3].T + TO_WORLD[:3, 3]


def film(name, camera, length):
    """A gray floor with a red square on it, and a black ball for the animal."""
    corners = np.add(MARKS[name], [[-15, -15], [15, -15], [15, 15], [-15, 15]])
    floor = np.full((SIDE, SIDE, 3), 140, np.uint8)
    square = (16 * camera.project(in_world(*corners.T, 0))).round().astype(np.int32)
    cv2.fillPoly(floor, [square], (250, 0, 0), cv2.LINE_AA, 4)
    with MovieWriter(path := Path(f"{name}-{camera.name}.mp4"), FPS, keyframe_every=10) as movie:
        for x in [*X[:START], *X[:length]]:
            at = camera.project(in_world(x, 0, 15)).round().astype(int)
            movie.write(cv2.circle(floor.copy(), at.tolist(), 8, (0, 0, 0), -1))
    return {"files": [path], "frames": [START + length], "size": (SIDE, SIDE), "stamps": []}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`b` is shorter, and has no nose. `c` has no valid step."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root := tmp_path_factory.mktemp("place"))
        cameras = {}
        for k in range(3):
            eye = in_world(300 * np.cos(2 * k), 300 * np.sin(2 * k), 600)
            own = Camera.look_at(eye, in_world(0, 0, 0), UP, (SIDE, SIDE), 40).to_dict()
            cameras[f"cam{k}"] = own | {"name": f"cam{k}"}
        write_json(HERE.rig_file("box", "cameras.json"), cameras)
        lengths, rows = {"a": STEPS, "b": 135, "c": 20}, {}
        for name, length in lengths.items():
            videos = {n: film(name, Camera.from_dict(own), length) for n, own in cameras.items()}
            rows[name] = {"videos": videos, "start": START, "stop": START + length}
        write_plan(rows, {name: {"metadata": {"group": f"<i>{name}"}} for name in rows})
        for name, length in lengths.items():
            steps, valid = range(START, START + length), np.full(length, name != "c")
            valid[10:13] = False
            places = np.where(valid, [X[:length], 0 * X[:length], 0 * X[:length] + 15], np.nan).T
            track = {"time_s": np.array(steps) / FPS, "valid": valid, "floor_position": places}
            write_store(name, "track", steps, track, world_to_floor=TO_FLOOR.tolist())
            write_store(name, "masks", steps, {"crop_center": places}, extent_mm=155)
            nose = np.add(places, [40, 0, 0] if name == "a" else np.nan)
            write_store(name, "kinematics", steps, {"nose": nose})
            write_json(HERE.manifest(name), plan_of().recordings[name].model_dump(mode="json"))
            do(Job(plan_of(), f"floor/{name}"))
        HERE.zones.parent.mkdir()
        sheet = (f"{name},box,{name}-{{camera}}.mp4\n" for name in rows)
        HERE.sheet.write_text("".join(["recording,rig,videos\n", *sheet]))
        HERE.zones.write_text(ZONES.format(floor_name(plan_of().recordings["a"], TO_FLOOR)))
    return root


def plan_of():
    return Plan.load(HERE).model_copy(update={"zones": read_zones(HERE.zones)})


@pytest.fixture
def plan(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return plan_of()


def red_spot(view):
    rows, columns = np.nonzero(view.image[..., 0] > 1.0 * view.image[..., 1] + 100)
    left, right, _, top = view.bounds
    pixel_mm = (right - left) / view.image.shape[1]
    return left + (columns.mean() + 0.5) * pixel_mm, top - (rows.mean() + 0.5) * pixel_mm


def test_the_picture_is_to_scale_and_lacks_an_animal_that_mostly_rests(plan):
    floor, files = plan.zones[0].floor, [HERE.floor_picture(name) for name in MARKS]
    view = load_top_view(files[0], floor)
    assert red_spot(view) == pytest.approx(MARKS["a"], abs=1)
    assert view.image[view.image[..., 3] > 0, 0].min() > 110
    assert red_spot(rig_view(files, floor)) == pytest.approx(MARKS["b"], abs=1)
    assert load_top_view(files[0], floor.replace("-400", "-300")) is None


def test_the_picture_outlasts_the_videos(plan, tmp_path, monkeypatch):
    file, floor = tmp_path / "floor.png", plan.zones[0].floor
    file.write_bytes(HERE.floor_picture("a").read_bytes())
    monkeypatch.setattr(type(HERE), "floor_picture", lambda *_: file)
    plan.recordings["a"].archived = True
    do(Job(plan, "floor/a"))
    assert red_spot(load_top_view(file, floor)) == pytest.approx(MARKS["a"], abs=1)
    file.write_bytes(file.read_bytes()[:999])
    do(Job(plan, "floor/a"))
    assert load_top_view(file, floor) is None


def test_measures_of_whole_recordings_and_of_bins(plan):
    spans = {"a": [slice(0, 150), slice(0, 75), slice(75, 150)], "b": [slice(0, 135)]}
    found = place_measures(plan, spans | {"c": [slice(0, 20)]})
    (whole, early, late), (other,) = (
        [{k[1]: v for k, v in own.items()} for own in found[n]] for n in "ab"
    )
    assert set(found["a"][0]) == set(place_keys(plan.zones))
    assert whole["distance (mm/min)"] == pytest.approx(900, rel=0.02)
    assert early["distance (mm/min)"] == 0
    assert late["distance (mm/min)"] == 2 * whole["distance (mm/min)"]
    assert whole["=east$: time (%)"] == pytest.approx(100 * 40 / 147)
    assert [own["=east$: entries per minute"] for own in (whole, early, late)] == [6, 0, 12]
    latencies = [own["=east$: latency (s)"] for own in (whole, early, late)]
    assert latencies == pytest.approx([110 / FPS, 5, 35 / FPS])
    assert whole["time near the wall (%)"] == pytest.approx(100 * 91 / 147)
    assert whole["wall following (% of distance)"] == 0
    # Its nose passes over the familiar object as it sets out, and ends 10 mm from the novel one.
    assert whole["novel: investigation (%)"] == pytest.approx(100 * 32 / 147)
    assert whole["familiar: preference (%)"] == pytest.approx(100 * 93 / 125)
    # Neither came, so the longer recording is no slower.
    assert whole["far: latency (s)"] == other["far: latency (s)"] == 9
    assert np.isnan([v for name, v in other.items() if name.startswith("novel")]).all()
    assert np.isnan(list(found["c"][0].values())).all()


def test_a_zone_keeps_its_spot_when_the_floor_is_found_anew(plan):
    recording, zone = plan.recordings["a"], plan.zones[1]

    def refound(degrees):
        up = Rotation.from_rotvec([degrees, 0, 0], degrees=True).apply(UP)
        frame = floor_frame(up, up @ in_world(0, 0, 0) + 1)
        return frame, moved_to(floor_name(recording, frame), zone, 155)

    frame, moved = refound(2)
    spot = (frame @ [*in_world(50, 0, 0), 1])[:2]
    assert np.linalg.norm(spot - [50, 0]) > 10
    assert moved.geometry().centroid.coords[0] == pytest.approx(spot, abs=0.05)
    assert refound(20)[1] is None


def test_a_zone_of_another_calibration_is_not_measured_and_not_replaced(plan):
    other = "floor/00000000" + plan.zones[0].floor[14:]
    for_rig = plan.zones[4].model_copy(update={"recordings": ()})
    plan.zones[3:4] = for_rig, plan.zones[3].model_copy(update={"floor": other})
    animal = Whereabouts(plan.recordings["a"], plan.zones)
    assert animal.displaced == {"novel": "object"} and animal.floor in animal.displacement()
    assert not any("novel" in k[1] for k in place_measures(plan, {"a": [slice(None)]})["a"][0])


def test_only_a_displaced_object_leaves_the_others_without_a_preference(plan):
    def preferences(zone):
        lost = zone.model_copy(update={"name": "lost", "floor": "floor/00000000" + zone.floor[14:]})
        own = plan.model_copy(update={"zones": [*plan.zones, lost]})
        return sum("preference" in k[1] for k in place_measures(own, {"a": [slice(None)]})["a"][0])

    assert (preferences(plan.zones[1]), preferences(plan.zones[-1])) == (2, 0)


def walkers(plan, folder, monkeypatch, paths, extents=None):
    """Write recordings of the same rig that follow some paths along x, and return their plan."""
    cameras = read_json(HERE.rig_file("box", "cameras.json"))
    monkeypatch.chdir(folder)
    write_json(HERE.rig_file("box", "cameras.json"), cameras)
    write_plan({name: {"stop": len(x)} for name, x in paths.items()})
    for name, x in paths.items():
        steps, places = range(len(x)), np.outer(x, [1.0, 0, 0])
        track = {"time_s": np.array(steps) / FPS, "valid": np.isfinite(x), "floor_position": places}
        write_store(name, "track", steps, track, world_to_floor=TO_FLOOR.tolist())
        extent_mm = (extents or {}).get(name, 155)
        write_store(name, "masks", steps, {"crop_center": places}, extent_mm=extent_mm)
        write_store(name, "kinematics", steps, {"nose": np.nan * places})
    return Plan.load(HERE).model_copy(update={"zones": plan.zones})


@pytest.mark.parametrize(
    ("brief", "expected"), [(1, [20, 40, 60, 60, np.nan]), (3, [7, 7, 7, 7, 7, 7, 7])]
)
def test_a_briefly_filmed_group_caps_latencies_but_one_recording_cut_short_does_not(
    plan, tmp_path, monkeypatch, brief, expected
):
    # Each enters the east zone after so many seconds, if it is filmed for so long.
    times = [(20, 60), (40, 60), (99, 60), (70, 80), *[(99, 7)] * brief]
    paths = {
        f"m{k}": np.where(np.arange(length * FPS) < entry * FPS, -50, 50)
        for k, (entry, length) in enumerate(times)
    }
    own = walkers(plan, tmp_path, monkeypatch, paths)
    found = place_measures(own, {name: [slice(None)] for name in paths})
    latencies = [whole["zones", "=east$: latency (s)"] for (whole,) in found.values()]
    assert latencies == pytest.approx(expected, nan_ok=True)


def test_mice_have_the_same_sizes_in_every_rig(plan, tmp_path, monkeypatch):
    extents = {"small": 135, "large": 180, "rat": 370, "fly": 5}
    own = walkers(plan, tmp_path, monkeypatch, dict.fromkeys(extents, np.zeros(2)), extents)
    animals = [Whereabouts(own.recordings[name], []) for name in extents]
    sizes = [(animal.jitter_mm, animal.usual_reach_mm("wall")) for animal in animals]
    assert sizes == [(5, 50), (5, 50), (10, 100), (0.16, 1.6)]


def test_a_nose_that_is_yet_to_be_found_is_not_taken_for_no_bouts(plan, tmp_path, monkeypatch):
    own = walkers(plan, tmp_path, monkeypatch, {"a": np.zeros(2)})
    (HERE.store("a", "kinematics") / "zarr.json").unlink()
    with pytest.raises(ethosplat.InputError, match="missing or unfinished"):
        Whereabouts(own.recordings["a"], own.zones).visit_table()


def test_the_api(plan):
    visits = ethosplat.visits("results/a")
    assert visits["name"].tolist() == ["familiar", "=east$", "novel"]
    assert visits.iloc[1, 2:].tolist() == pytest.approx([115, 154, 7.6667, 10.3333, 2.6667, True])
    inside = ethosplat.in_zones("results/a")
    assert inside.sel(zone="=east$", step=[114, 115]).values.tolist() == [0, 1]
    assert inside.sel(step=START + 11).isnull().all()
    assert float(ethosplat.occupancy("results/a", 50).sel(x=-75).sum()) == pytest.approx(97 / FPS)
    assert ethosplat.visits("results/c").empty
    for call in (lambda: ethosplat.occupancy("results/a", 0.01), lambda: ethosplat.visits(".")):
        with pytest.raises(ethosplat.InputError):
            call()


@pytest.mark.slow
@pytest.mark.parametrize("drawn", [True, False])
def test_the_page(plan, tmp_path, drawn):
    plan.zones = plan.zones * drawn
    place = describe_place(plan, ["c"], tmp_path)
    frame = {"page": "place", "pages": {"place": ""}, "base": "", "config": plan.config}
    frame |= dict.fromkeys(["recordings", "animals", "excluded", "archived", "version"], ())
    page = TEMPLATES.get_template("place.html.j2").render(frame, place=place)
    assert ("No zones are drawn" in page) != drawn and "0.15 m in the 10 s" in page
    assert "no valid step" in page and "nan" not in page
    groups = pd.read_csv(tmp_path / "place/occupancy-box-1.csv").groupby("group")["time_percent"]
    assert groups.sum().to_dict() == pytest.approx({"<i>a": 100, "<i>b": 100})
    methods = TEMPLATES.get_template("place-methods.html.j2").render(place=place)
    assert ("within 20 mm" in methods) == drawn
    if drawn:
        assert "'=east$" in (tmp_path / "place/recordings/a-visits.csv").read_text()
