import shutil
import subprocess
import sys

import pandas as pd
import pytest
from untouched import unchanged

from ethosplat.errors import InputError
from ethosplat.project.paths import Project
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.files import read_json, write_json
from ethosplat.store.schema import FORMER_NAMES


@pytest.fixture
def project(lab, tmp_path):
    return shutil.copytree(lab.folder, tmp_path / "lab")


def test_only_untouched_exports_in_the_default_place_are_replaced(export, project):
    folder = project / "exports/csv"
    assert "Left out as unfinished or excluded: unfinished, broken" in export(
        "csv", project=project
    )
    assert (folder / "keypoints.csv").exists()
    export("csv", "plain", project=project)
    assert sorted(file.name for file in folder.glob("*.csv")) == ["bouts.csv", "steps.csv"]
    (folder / "bouts.csv").write_text("mine")
    with pytest.raises(InputError, match=r"bouts.csv is no untouched export.*--overwrite"):
        export("csv", project=project)
    assert (folder / "bouts.csv").read_text() == "mine"
    export("csv", "plain", "--overwrite", project=project)
    assert (folder / "bouts.csv").read_text().startswith("recording,animal,rig,coat,kind")


def test_a_file_elsewhere_is_never_replaced_unasked(export, tmp_path):
    args = "ply", "plain", "--step", 0, "-o", tmp_path / "one.ply"
    export(*args)
    with pytest.raises(InputError, match="already exists"):
        export(*args)


@pytest.mark.parametrize("args", [["csv"], ["nwb"], ["movement"], ["ply", "--step", 25]])
def test_an_export_elsewhere_changes_nothing_in_the_project(export, project, tmp_path, args):
    with unchanged(project):
        export(*args, "-o", tmp_path / "elsewhere", project=project)
    assert len(list((tmp_path / "elsewhere").iterdir())) >= 2


def test_one_bad_recording_spares_the_rest(export, tmp_path):
    with pytest.raises(InputError, match="Recording plain: It has steps 0 to 59"):
        export("ply", "--step", 70, "-o", tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["logged_world_0000070.ply"]


def test_scored_seconds_are_exported_when_the_videos_have_gone(export, project):
    plan = read_json(file := Project(project).plan)
    plan["annotations"]["plain"]["labels"] = "seconds.csv"
    write_json(file, plan)
    (project / "seconds.csv").write_text("start,stop,behavior\n1.5,2.5,groom\n")
    assert not (project / "top.mp4").exists()
    export("csv", "plain", project=project)
    scored = pd.read_csv(project / "exports/csv/bouts.csv").query("kind == 'scored'")
    assert scored[["behavior", "start_s", "stop_s"]].to_numpy().tolist() == [["groom", 1.5, 2.5]]


def test_lost_labels_are_left_out_but_lost_timestamps_leave_no_table(export, project, tmp_path):
    (project / "logged.csv").unlink()
    printed = export("csv", "logged", project=project)
    assert f"scored bouts are left out. {project / 'logged.csv'}" in printed
    (project / "top.npy").unlink()
    with pytest.raises(InputError, match=r"top\.npy"):
        export("csv", "-o", tmp_path / "tables", project=project)
    assert not list((tmp_path / "tables").iterdir())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["csv", "plane"], "no recording `plane`. Did you mean `plain`"),
        (["csv", "unfinished"], "is unfinished. Run `ethosplat run`"),
        (["csv", "broken"], "Recording broken: top.mp4 is missing"),
        (["csv", "-o", "all.csv"], "this writes 3. Give a folder"),
        (["ply", "plain", "--step", 0, "-o", "one.nwb"], "Use .ply"),
        (["csv", "--step", 3], "--step is for ply"),
        (["nwb", "--frame", "floor"], "--frame is for ply and movement"),
    ],
)
def test_refusals(export, tmp_path, monkeypatch, args, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        export(*args)


def test_unfinished_keypoints_are_named(export, tmp_path):
    assert "unfinished: the keypoints of plain" in export("csv", "plain", "-o", tmp_path)


def test_a_folder_without_results_is_named(export, tmp_path):
    with pytest.raises(InputError, match="holds no results"):
        export("csv", project=tmp_path)


@pytest.mark.parametrize(("kind", "package"), [("nwb", "ndx_pose"), ("movement", "movement")])
def test_a_missing_extra_says_what_to_install(export, monkeypatch, kind, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=rf"needs {package}.*pip install '\.\[export\]'"):
        export(kind)


def test_the_command_loads_nothing_heavy():
    code = "import sys, ethosplat.cli.export; assert 'numpy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_hulls_measures_of_an_earlier_release_never_go_out_beside_the_splats(export, project):
    def volumes():
        export("csv", "--overwrite", project=project)
        steps = pd.read_csv(project / "exports/csv/steps.csv")
        return steps.groupby("recording")["volume_mm3"].mean().to_dict()

    def as_released(name):
        track = Store(Project(project).store(name, "track"))
        writer = StoreWriter(track.path, track.steps)
        writer.append(**{FORMER_NAMES.get(key, key): track.read(key) for key in track.names})
        writer.finish(**track.attributes)
        shutil.rmtree(Project(project).store(name, "body"))

    measured = volumes()
    as_released("plain")
    assert volumes() == {"logged": measured["logged"]}
    as_released("logged")
    assert volumes() == pytest.approx({name: 1.2 * value for name, value in measured.items()})
