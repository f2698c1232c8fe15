import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from grouped import write_trio
from PIL import Image

import ethosplat
from ethosplat.project.paths import Project
from ethosplat.rig.anipose import write_anipose
from ethosplat.skinning.network import SkinNetwork
from ethosplat.skinning.skeleton import Skeleton
from ethosplat.skinning.skin import Skin
from ethosplat.splat.metrics import iou
from ethosplat.store.arrays import StoreWriter
from ethosplat.store.files import digest

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")


def write_skin(project):
    rest = np.array([[0, 0, 0], [20, 0, 0], [40, 0, 0.0]])
    skeleton, points = Skeleton(["hips", "neck", "nose"], np.arange(2), rest), rest.astype("f4")
    mesh = points, np.array([[0, 1, 2]]), np.ones((3, 3)), np.zeros((0, 3, 3))
    file = project.skin("day1", "d")
    Skin(skeleton, SkinNetwork(skeleton.segments / 40), 40, *mesh).save(file, {})
    writer = StoreWriter(project.store("day1", "skeleton"), range(1199, 1203))
    writer.append(joints=np.tile(rest, (4, 1, 1)), joint_angles=np.zeros((4, 2, 3)))
    writer.finish(recording="day1", skin=["day1", "d"], skin_contents=digest(file.read_bytes()))


def test_the_pages_examples_run(project, instant, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(project.root, tmp_path / "lab"))
    write_skin(Project(Path()))
    (tmp_path / "trio").mkdir()
    trio = write_trio(tmp_path / "trio")
    for name, own in {"day2-m07": "a", "b": "b", "rigs/pen": "rigs/pen"}.items():
        (trio.results / own).rename(Path("results", name))
    write_anipose(Path("calibration.toml"), list(instant.cameras.values()))
    for folder, pictures in (("frames", instant.frames), ("masks", instant.masks)):
        Path(folder).mkdir()
        for name, picture in pictures.items():
            Image.fromarray(picture).save(f"{folder}/{name}.png", compress_level=1)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, names)
    assert iou(np.array(Image.open("back.png"))[..., 3] > 127, instant.masks["back"] > 0) > 0.8
    assert abs(names["height_mm"] - np.ptp(instant.pose.vertices[:, 2])) < 5
    assert np.allclose(names["comparable"], names["data"]["embedding"].sel(step=1200), atol=0.1)
    assert names["mean_speed"] == 5 and names["path"].shape == (4, 1, 3)
    assert np.isclose(names["touching"], 6 / 20) and names["partner"] == "b"
    assert names["mouse"]["identity_confidence"].min() == np.float32(0.6)
    assert names["mouse"].attrs["named"] is True and "slot" not in names["mouse"].dims


def test_the_page_names_all_that_is_exported():
    table = PAGE.split("##")[0]
    assert all(f"`{name}`" in table and getattr(ethosplat, name) for name in ethosplat.__all__)


def test_importing_and_reading_cameras_load_nothing_heavy():
    code = (
        "import sys, ethosplat; assert 'numpy' not in sys.modules; ethosplat.read_calibration; "
        "assert not {'torch', 'zarr', 'xarray', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
