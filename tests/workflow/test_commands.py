import subprocess
import sys

from lab import dates, ethosplat


def test_init_makes_a_project_that_says_what_it_lacks(tmp_path):
    ethosplat("init", tmp_path / "new")
    assert "recordings.csv lists no recording" in ethosplat(
        "check", "-d", tmp_path / "new", status=1
    )
    before = dates(tmp_path)
    assert "already exists" in ethosplat("init", tmp_path / "new", status=1)
    assert "belongs to a project" in ethosplat("demo", "-d", tmp_path / "new", status=1)
    assert dates(tmp_path) == before


def test_run_outside_a_project_names_the_remedy(tmp_path):
    assert "ethosplat init" in ethosplat("run", "-d", tmp_path, status=1)


def test_the_demos_job_graph_is_built_without_torch(tmp_path):
    assert "synthesize" in ethosplat("demo", "-d", tmp_path, "--dry-run")
    program = (
        "import sys; sys.modules['torch'] = None; from ethosplat.cli import PIPELINE;"
        "from snakemake.cli import main; main(['-n', '-s', str(PIPELINE / 'Snakefile')])"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert "synthesize_rig" in output
