"""Running the real workflow, as a user does, with little training."""

import subprocess
import sys

import yaml

BRIEF = {
    "masks": {"keyframes": 4, "iterations": 200},
    "splat": {"iterations": 5, "sample_steps": 24},
}


def write_project(project, config, *sheet):
    (project / "config").mkdir(parents=True, exist_ok=True)
    (project / "config/config.yaml").write_text(yaml.safe_dump(config))
    (project / "config/recordings.csv").write_text("\n".join(sheet) + "\n")
    return project


def ethosplat(*arguments, status=0):
    """Run the command, check its exit status, and return all that it printed."""
    command = [sys.executable, "-m", "ethosplat", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == status, done.stdout[-6000:]
    return done.stdout


def dates(folder):
    return {file: file.stat().st_mtime_ns for file in folder.rglob("*") if file.is_file()}
