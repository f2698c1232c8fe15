import base64
import io
import json
import shutil
import subprocess
import sys
from urllib.parse import quote, urlsplit

import numpy as np
import pytest
from PIL import Image
from untouched import unchanged
from viewer.asking import get

from ethosplat.cli.view import view
from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.render.drawing import BACKDROP
from ethosplat.report.figures.crop_views import CropViews
from ethosplat.report.viewer import excerpt
from ethosplat.report.viewer.live import LiveRecording
from ethosplat.store.arrays import OUTDATED, Store, StoreWriter

pytestmark = pytest.mark.xdist_group("viewer")


def strip(answer):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(answer["views"].split(",")[1]))), int)


def test_it_answers_only_to_its_own_name(served):
    assert urlsplit(served).hostname == "127.0.0.1"
    assert get(served, "/", Host="localhost:9000")[0] == 200
    for host in ("other.example", "127.0.0.1.example", "localhost@other.example", ""):
        assert get(served, "/live/good/overview", Host=host)[0] == 403


def test_it_serves_the_report_and_nothing_beside_it(served, project):
    assert get(served, "/recordings/good.html") == (200, b"<h1>good</h1>")
    assert get(served, "/recordings/good.html", Range="bytes=4-7") == (206, b"good")
    private = project.folder / "results/good/recording.json"
    (project.report / "link.json").symlink_to(private)
    for path in (
        "/../good/recording.json",
        "/%2e%2e/good/recording.json",
        f"/{private}",
        "/link.json",
        "/installed/../server.py",
        f"/installed/{private}",
        "/recordings/",
        "/a%00",
        "/live/work/overview",
        "/live/good/step/40",
    ):
        assert get(served, path)[0] == 404, path


def test_the_viewer_has_the_installed_scripts_and_the_report_its_own(serve, project, tmp_path):
    folder = shutil.copytree(project.folder, tmp_path / "lab")
    (folder / "results/report/viewer/player.js").write_text("older")
    with serve(folder) as viewer:
        assert get(viewer.address, "/viewer/player.js") == (200, b"older")
        assert b'src="installed/viewer/player.js"' in get(viewer.address, "/viewer.html")[1]
        assert b"class Player" in get(viewer.address, "/installed/viewer/player.js")[1]


def test_results_that_a_run_changes_are_read_again(serve, project, tmp_path):
    folder = shutil.copytree(project.folder, tmp_path / "lab")
    track = Store(folder / "results/good/track.zarr")
    arrays = {name: track.read(name) for name in track.names}
    with serve(folder) as viewer:
        answers = [get(viewer.address, "/live/good/step/3")]
        (track.path / OUTDATED).write_text("its masks changed")
        writer = StoreWriter(track.path, track.steps)
        answers.append(get(viewer.address, "/live/good/step/3"))
        writer.append(**arrays | {"speed_mm_s": 2 * arrays["speed_mm_s"]})
        writer.finish(**track.attributes)
        answers.append(get(viewer.address, "/live/good/step/3"))
    before, during, after = (json.loads(body) for _, body in answers)
    assert "track.zarr is outdated: its masks changed" in during["problem"]
    assert (before["speed"], after["speed"]) == (48, 96) and before["version"] != after["version"]


def test_a_name_in_any_alphabet_is_served(serve, project, tmp_path):
    folder = shutil.copytree(project.folder, tmp_path / "lab")
    shutil.copytree(folder / "results/good", folder / "results/Mäuse_鼠")
    (folder / "results/report/recordings/Mäuse_鼠.html").write_text("page")
    with serve(folder) as viewer:
        assert json.loads(get(viewer.address, quote("/live/Mäuse_鼠/step/3"))[1])["speed"] == 48
        assert get(viewer.address, quote("/recordings/Mäuse_鼠.html")) == (200, b"page")


def test_views_are_right_in_any_order_and_rising_rows_open_the_videos_once(project, monkeypatch):
    opened, crops = [], CropViews.crops

    def counted(self, rows):
        opened.append(rows[0])
        return crops(self, rows)

    monkeypatch.setattr(CropViews, "crops", counted)
    live = LiveRecording(Project(project.folder), "good", "")
    for row in (5, 6, 7, 20, 39, 8, 8, 9):
        assert strip(live.views(row))[96, 96, 1] == pytest.approx(project.shade(4 + row, 0), abs=2)
    assert opened == [5, 8, 8]


def test_splats_stand_in_for_a_video_that_has_gone(project):
    live, video = LiveRecording(Project(project.folder), "good", ""), project.folder / "1.mp4"
    away = video.rename(video.with_suffix(".away"))
    try:
        valid, invalid = live.views(3), live.views(31)
    finally:
        away.rename(video)
    assert "These views show the splats" in valid["problem"] and "1.mp4" in valid["problem"]
    covered = [
        (np.abs(strip(answer)[40:] - BACKDROP).max(-1) > 40).reshape(152, 4, 192).mean((0, 2))
        for answer in (valid, invalid)
    ]
    assert covered[0].min() > 0.05 and covered[1].max() == 0
    assert live.views(4).keys() == live.views(5).keys() == {"views"}


def test_viewing_changes_nothing_in_the_project(serve, project, tmp_path):
    folder = shutil.copytree(project.folder, tmp_path / "lab")
    (folder / "results/work/indexes").mkdir(exist_ok=True)
    with unchanged(folder), serve(folder) as viewer:
        for name in ("good", "lost"):
            assert "views" in json.loads(get(viewer.address, f"/live/{name}/views/3")[1])


def test_an_excerpt_that_is_too_large_loses_the_end_of_its_clip(project, monkeypatch, tmp_path):
    noise = [np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)]
    crops, file = dict.fromkeys(project.held, noise), tmp_path / "excerpt.js"
    excerpt.write_excerpt(tmp_path, project.footage, crops)
    monkeypatch.setattr(excerpt, "MAX_BYTES", limit := 0.85 * file.stat().st_size)
    excerpt.write_excerpt(tmp_path, project.footage, crops)
    script = file.read_text()
    kept = json.loads(script[script.index("{") : -2])["steps"]
    assert len(script) < limit and list(map(int, kept)) == [2, 10, 12, 14, 16, 31, 38]


def test_wrong_arguments_name_the_remedy(project, served, tmp_path):
    with pytest.raises(InputError, match=r"holds no splats\. Run `ethosplat run`"):
        view(directory=tmp_path)
    for arguments, words in (
        ({"recording": "goud"}, "no splats of `goud`.*good"),
        ({"step": 3}, "good has no step 3. Choose from 4 to 43"),
        ({"port": urlsplit(served).port}, "cannot be used.*omit --port"),
    ):
        with pytest.raises(InputError, match=words):
            view(directory=project.folder, **arguments)


def test_the_command_and_the_page_import_nothing_heavy(tmp_path):
    code = "import sys, pathlib, ethosplat.cli.view, ethosplat.report.viewer.page as v\n"
    code += "v.write_page(pathlib.Path(sys.argv[1]), []); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == 0
    assert (tmp_path / "viewer/vendor.LICENSE.txt").read_text().count("Permission is hereby") == 3
