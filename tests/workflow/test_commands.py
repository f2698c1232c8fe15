import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from lab import command, dates, ethosplat, rules_run
from typer.testing import CliRunner

from ethosplat import __version__, cli
from ethosplat.project.loading import read_document, validate
from ethosplat.project.paths import Project


def test_init_makes_a_project_that_says_what_it_lacks(tmp_path):
    ethosplat("init", tmp_path / "new")
    assert "recordings.csv lists no recording" in ethosplat(
        "check", "-d", tmp_path / "new", status=1
    )
    before = dates(tmp_path)
    assert "already exists" in ethosplat("init", tmp_path / "new", status=1)
    assert "belongs to a project" in ethosplat("demo", "-d", tmp_path / "new", status=1)
    assert dates(tmp_path) == before


def test_the_version_is_printed():
    assert CliRunner().invoke(cli.app, ["--version"]).stdout == f"ethosplat {__version__}\n"


def test_run_outside_a_project_names_the_remedy(tmp_path):
    assert "ethosplat init" in ethosplat("run", "-d", tmp_path, status=1)


def test_the_job_graph_outlasts_a_config_of_nested_aliases(tmp_path):
    merges = (f"a{k + 1}: &a{k + 1} {{<<: [{f'*a{k}, ' * 9}]}}" for k in range(30))
    (tmp_path / "config").mkdir()
    (tmp_path / "config/config.yaml").write_text("\n".join(["a0: &a0 {x: 1}", *merges]))
    words = command("run", "-d", tmp_path)
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1 and "with every alias" in done.stdout
    assert "Traceback" not in done.stdout + done.stderr


def test_the_demos_job_graph_is_built_without_torch(tmp_path):
    assert "synthesize" in ethosplat("demo", "-d", tmp_path, "--dry-run")
    program = (
        "import sys; sys.modules['torch'] = None; from ethosplat.cli import PIPELINE;"
        "from snakemake.cli import main; main(['-n', '-s', str(PIPELINE / 'Snakefile')])"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert "synthesize_rig" in output


def test_one_switch_turns_on_every_stage_of_the_demo_once(tmp_path, monkeypatch):
    monkeypatch.setattr(cli, "run_workflow", lambda *arguments: 0)
    for words in ([], ["--everything"], ["--everything"]):
        assert CliRunner().invoke(cli.app, ["demo", "-d", str(tmp_path), *words]).exit_code == 0
        config = validate(read_document(Project(tmp_path), None), tmp_path)
        stages = config.keypoints.detect, config.skinning.enabled, config.morphology.enabled
        assert stages == (bool(words),) * 3
        assert bool(config.synthetic.pair_steps) == bool(words)
        rows = Project(tmp_path).sheet.read_text().splitlines()[1:]
        assert [row.endswith(",pair") for row in rows] == [False] * 3 + [True] * 2 * bool(words)
    assert Project(tmp_path).fixes.read_text().count(",cam6,0,,click,") == 2


def test_a_wheel_carries_the_workflow_and_its_profiles(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def installed(*arguments):
        return subprocess.check_output(
            command(*arguments), cwd=tmp_path, env=environment, text=True, stderr=subprocess.STDOUT
        )

    installed("init", "lab")
    output = installed("prepare", "-d", "lab", "-p", "-n")
    assert f"{tmp_path}/site/ethosplat/pipeline/workflow/scripts/job.py" in output
    installed(
        "demo",
        "synthetic/calibration.toml",
        "--profile",
        "slurm",
        "--executor",
        "local",
        "--cores",
        1,
    )
    assert (
        "site/ethosplat/pipeline/profiles/slurm"
        in (tmp_path / "demo/results/logs/workflow.log").read_text()
    )
    assert (tmp_path / "demo/synthetic/calibration.toml").exists()


def test_prepare_leaves_nothing_to_fetch(tmp_path):
    ethosplat("init", tmp_path)
    output = ethosplat("prepare", "-d", tmp_path)
    assert rules_run(tmp_path) == {"compile": 1, "prepare": 1}
    ((name, folder),) = re.findall(r"(?m)^(\S+) is in (.*)$", output)
    assert "sam2" in name and Path(folder, "model.safetensors").exists()
