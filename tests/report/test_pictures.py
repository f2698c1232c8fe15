from types import SimpleNamespace

import av
import numpy as np
import pytest
from report.rod import STEPS, place, tiles
from scipy.spatial.transform import Rotation

from ethosplat.project.frames import frames_skipped
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.render import drawing
from ethosplat.report.figures.best_views import SIDE, aim_closely, best_cameras, close_views
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.figures.motif_clips import write_motif_clips
from ethosplat.report.figures.pictures import most_active_rows
from ethosplat.rig.pinhole import look_at
from ethosplat.side_by_side import side_by_side
from ethosplat.store.files import read_json
from ethosplat.video.probe import probe

pytestmark = pytest.mark.xdist_group("report")


def test_renders_match_the_video_in_every_camera(results):
    grid = tiles(results / "good/report/renders.png")
    real, rendered = grid[0::2], grid[1::2]
    assert real.shape[:2] == (3, 4)
    assert np.abs(real - rendered).mean(axis=(2, 3, 4)).max() < 4
    assert np.abs(real - drawing.BACKDROP).mean(axis=(2, 3, 4)).min() > 12


def test_masks_are_outlined_by_vote_and_the_arrow_points_at_the_head(results):
    grid = tiles(results / "good/report/masks.png")
    assert grid.shape[:2] == (3, 8)
    for column in (0, 3, 7):
        voting, _, abstaining = grid[:, column]
        assert len(place(voting, drawing.VOTING)) > 50 > len(place(voting, drawing.ABSTAINING))
        assert len(place(abstaining, drawing.ABSTAINING)) > 50
        arrow = place(voting, drawing.HEADING).mean(axis=0)
        head = np.argwhere(voting[..., 2] - voting[..., 0] > 60).mean(axis=0) - len(voting) / 2
        assert arrow @ head > 0.9 * np.linalg.norm(arrow) * np.linalg.norm(head)
    assert not len(place(grid[0, 4], drawing.HEADING))


def test_movies_are_written_and_a_lost_animal_has_no_renders(results):
    assert probe(results / "good/report/masks.mp4").frames == STEPS
    assert probe(results / "good/report/orbit.mp4").frames == 60
    files = read_json(results / "lost/report/pictures.json")["files"]
    assert "masks.mp4" in files and "orbit.mp4" not in files


def test_a_motifs_clip_shows_the_animal(results):
    assert probe(results / "report/gallery/motif_1.mp4").frames == 24
    grid = tiles(results / "report/gallery/motif_1.png", SIDE)
    assert grid.shape[:2] == (2, 4)
    assert all(len(place(tile, (25, 25, 25))) > 1000 for row in grid for tile in row)


def test_a_motifs_clips_come_from_the_whole_cohort(results):
    motifs = read_json(results / "work/gallery/gallery.json")["motifs"]
    assert [name for name, _ in motifs[0]["examples"]] == ["good", "b1", "c1", "c2"]


@pytest.mark.parametrize("heading", range(0, 360, 45))
def test_the_best_cameras_see_the_face_and_differ(heading):
    # Six level cameras, a twin of the first, and one that looks down.
    around = [*range(0, 360, 60), 2, 0]
    viewmats = [look_at(np.zeros(3), a, 90 * (k == 7), 400) for k, a in enumerate(around)]
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("z", heading, degrees=True).as_matrix()
    arrays = {"mask": [np.broadcast_to(np.eye(8), (8, 8, 8))], "viewmat": [viewmats]}
    arrays |= {"view_used": np.ones((1, 8)), "body_to_world": [pose]}
    store = SimpleNamespace(read=lambda name, rows: np.array(arrays[name]))
    lenses = [SimpleNamespace(matrix=1000 * np.eye(3))] * 8
    footage = SimpleNamespace(masks=store, track=store, cameras=lenses, extent_mm=150)
    first, second = (-viewmats[k][2, :3] for k in best_cameras(footage, np.arange(1)))
    assert min(first @ pose[:3, 0], second @ pose[:3, 0]) > 0.2 and first @ second < 0.6
    arrays["view_used"] = np.array([[0, 0, 0, 1, 0, 0, 0, 1]])
    assert set(best_cameras(footage, np.arange(1))) == {3, 7}


def test_the_movie_prefers_valid_steps_to_fast_ones():
    valid, speed = np.arange(30) != 5, np.r_[np.full(10, 90.0), np.zeros(10), np.ones(10)]
    assert most_active_rows(valid, speed, 8).tolist() == list(range(6, 14))


def test_clips_do_not_depend_on_the_threads_that_film_them(results, tmp_path):
    recordings = [*Plan.load(Project(results.parent)).recordings.values()]
    with side_by_side(3):
        assert write_motif_clips(recordings, tmp_path)
    for file in tmp_path.iterdir():
        assert file.read_bytes() == (results / "work/gallery" / file.name).read_bytes()


def test_shots_filmed_in_one_pass_are_those_filmed_apart(results):
    footage = CropViews(Plan.load(Project(results.parent)).recordings["good"])
    valid = np.flatnonzero(footage.track.read("valid"))
    shots = [aim_closely(footage, rows, [1])[0] for rows in (valid[:2], valid[-3:])]
    for shot, views in zip(shots, close_views(footage, shots), strict=True):
        assert len(views) == len(shot.rows)
        assert np.array_equal(views, next(close_views(footage, [shot])))


def test_frames_are_skipped_from_the_last_keyframe_unless_there_is_no_video(results):
    recording = Plan.load(Project(results.parent)).recordings["good"]
    (file,) = recording.videos[recording.input_cameras[0]].files
    with av.open(recording.project / file) as video:
        keys = [k for k, frame in enumerate(video.decode(video=0)) if frame.key_frame]
    steps = np.array(recording.steps)
    expected = [step - max(key for key in keys if key <= step) for step in steps]
    assert frames_skipped(recording, steps).tolist() == expected and any(expected)
    assert not frames_skipped(recording.model_copy(update={"archived": True}), steps).any()
