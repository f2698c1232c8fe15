import shutil

import numpy as np
import pandas as pd
import pytest
from lab import HEADER, STEPS, config, dates, ethosplat, row, write_project

from ethosplat.synthetic.cohort import film_recording, write_rig


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_rig(folder)
    film_recording(folder, 1, STEPS)
    film_recording(folder, 2, 20)
    joints = np.load(folder / "truth/mouse1/truth.npz")["joints"][:, :4].reshape(STEPS, -1)
    columns = [f"joint{k}_{axis}" for k in range(4) for axis in "xyz"]
    pd.DataFrame(joints, columns=columns).to_csv(
        folder / "mouse1/keypoints.csv", index_label="fnum"
    )
    return folder


@pytest.fixture(scope="session")
def project(data, tmp_path_factory):
    """A finished project, whose model real SAM2 has taught."""
    project = tmp_path_factory.mktemp("my project's")
    write_project(project, config(data), HEADER, row(data, "mouse1", data / "mouse1/labels.csv"))
    before = dates(data)
    assert "report.html" in ethosplat("run", "-d", project)
    assert dates(data) == before
    return project


@pytest.fixture
def copy(project, tmp_path):
    return shutil.copytree(project, tmp_path / "copy", symlinks=True)
