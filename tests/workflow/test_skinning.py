import numpy as np
import pandas as pd
import pytest
from lab import HEADER, STEPS, config, ethosplat, row, run, write_project
from numpy.testing import assert_allclose
from relative import HERE
from viewer.meshes import reader

import ethosplat as package
from ethosplat.cli.follow import follow
from ethosplat.errors import InputError
from ethosplat.project.config import SkinningConfig
from ethosplat.project.plan import Plan
from ethosplat.skinning.inputs import SkinInputs
from ethosplat.skinning.learning import learn_skin
from ethosplat.store.files import read_json

pytestmark = pytest.mark.xdist_group("taught")


def test_a_skin_is_learned_posed_shown_and_followed(data, copy, monkeypatch):
    settings = config(data) | {"skinning": {"enabled": True, "iterations": 100}}
    write_project(copy, settings, HEADER, row(data, "mouse1", data / "mouse1/labels.csv"))
    assert run(copy) == {"learn_skin", "skeleton", "animate", "report"}
    monkeypatch.chdir(copy)
    assert read_json(HERE.animation("mouse1"))["mask_iou"] > 0.6
    assert 'src="skins/mouse1.html"' in (HERE.pages / "skins.html").read_text()
    stored, animal = package.open("results/mouse1"), package.skin("results/mouse1")
    assert stored["joint_angles"].sel(bone=animal.bones[1]).shape == (STEPS, 3)
    assert_allclose(reader.posed("results/mouse1/skin.glb", [60])[0], animal.at(60), atol=0.5)
    assert animal.colors.mean() < 0.35 and animal.colors.std() > 0  # It is a black mouse.
    assert_allclose(animal.pose({}), animal.vertices, atol=1e-3)
    assert abs(animal.pose({animal.bones[-1]: (0, 0, 45)}) - animal.vertices).max() > 5

    top = int(animal.at(60)[:, 2].argmax())
    assert animal.nearest(animal.at(60)[top], 60) == top
    follow("mouse1", copy / "path.csv", [top])
    table = pd.read_csv(copy / "path.csv", index_col="step")
    assert_allclose(table.loc[60, ["x_mm", "y_mm", "z_mm"]], animal.at(60)[top], atol=0.01)
    assert np.median(abs(table["z_mm"] - stored["height_mm"])) < 8
    (camera,) = Plan.load(HERE).recordings["mouse1"].cameras(["cam5"])
    pixel = camera.project(stored["center"].values[60])
    follow("mouse1", copy / "path.csv", None, tuple(pixel), 60, "cam5")
    assert len(pd.read_csv(copy / "path.csv")) == STEPS
    with pytest.raises(InputError, match=f"no vertex {len(animal.vertices)}"):
        follow("mouse1", copy / "path.csv", [len(animal.vertices)])
    with pytest.raises(InputError, match="Only 20 of its 20 training steps"):
        learn_skin(SkinInputs(copy / "results/mouse1"), 20, SkinningConfig(), [], 0, "cpu")

    # Keypoints that the skin does not know cost the recording its mesh, and nothing else. The
    # skin stays, so that its vertices keep their numbers.
    renamed = copy / "renamed.csv"
    renamed.write_text((data / "mouse1/keypoints.csv").read_text().replace("joint3", "snout"))
    cells = row(data, "mouse1", data / "mouse1/labels.csv").split(",")
    write_project(copy, settings, HEADER, ",".join([*cells[:-1], renamed.name]))
    assert "It has no skin. Its keypoints lack joint3" in ethosplat("run", "-d", copy, status=1)
    assert "mouse1 has no skin" in HERE.report.read_text()
    assert (HERE.pages / "recordings/mouse1.html").exists()
    folder = copy / "results/mouse1"
    assert "joint_angles" not in package.open(folder) and not (folder / "skin.glb").exists()
    assert len(list(folder.glob("skin-*.safetensors"))) == 1
    with pytest.raises(InputError, match="has no skin"):
        package.skin(folder)
