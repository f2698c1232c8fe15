"""Whole commands on two cores, beside the released version, decoding alone, and SLEAP's 2D pass.

Times run from a command's start to its end. Each part times both versions, one after the other,
and is kept once it is finished. Run nothing else meanwhile. It needs a clone with its history,
and the first run installs SLEAP into an environment of its own.
"""

import json
import os
import shutil
import struct
import subprocess
import sys
import time
import venv
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pandas as pd
from support import projects
from support.relative import HERE
from support.versions import Version, copy_versions, job_seconds

from ethosplat.store.files import read_json, write_json

CORES, FPS = 2, 30
MIN_VALID = 0.99  # An invalid step costs little, so a run with many is no fair one.
SLEAP = [["sleap-nn==0.3.5"], ["--no-deps", "sleap==1.6.6"]]  # The second has the profiles.
SUPPORT = Path(__file__).parent / "support"
WARM_UP_STEPS = 90  # of a recording that is not timed, and compiles the kernels
ONCE = {"teach", "survey", "train", "fit_basis", "fit_behavior"}  # for a rig or a model


class Timer:
    """The parts of the benchmark. Each returns seconds by name."""

    def __init__(self, folder: Path, data: Path) -> None:
        self.folder, self.data = folder, data
        self.videos = sorted(data.glob("cylinder_mouse/Videos/*/*/*.mp4"))

    @cached_property
    def versions(self) -> list[Version]:
        """The demo compiles their kernels, or else the first run does."""
        return copy_versions(self.folder / "source")

    def demo(self) -> dict[str, float]:
        """`make demo` after installing, with no kernel compiled yet."""
        vars(self).pop("versions", None)
        seconds = {}
        for version in self.versions:
            project = self.folder / f"demo-{version.name}"
            shutil.rmtree(project, ignore_errors=True)
            seconds[version.name] = version.seconds("demo", "-d", project, "--cores", CORES)
            _print_jobs(project)
        return seconds

    def first_run(self) -> dict[str, float]:
        """The real mouse from nothing to its report."""
        seconds = {}
        for version in self.versions:
            shutil.rmtree(self._project(version), ignore_errors=True)
            seconds[version.name] = self._add(version, to_report=True)
            _print_jobs(self._project(version))
        return seconds

    def new_recording(self) -> dict[str, float]:
        """A further row in that project, from video to behavior; decoding alone; and SLEAP."""
        seconds = {version.name: self._again(version) for version in self.versions}
        started = time.perf_counter()
        steps = _answer(sys.executable, SUPPORT / "decode.py", *self.videos)
        seconds |= {"decoding": time.perf_counter() - started, "video": steps / FPS}
        environment = self.folder / "sleap/venv"
        if not (environment / "bin/python").exists():
            venv.create(environment, with_pip=True)
        for words in SLEAP:
            pip = [environment / "bin/python", "-m", "pip", "install", "-q", *words]
            subprocess.run(pip, check=True, stdout=sys.stderr)
        script = environment / "bin/python", "-I", SUPPORT / "sleap_predict.py"
        return seconds | {"sleap": steps * _answer(*script, environment.parent, *self.videos)}

    def avx2(self) -> dict[str, float]:
        """The same new recording without AVX-512 or bfloat16."""
        versions = copy_versions(self.folder / "source-avx2", avx2=True)
        return {version.name: self._again(version) for version in versions}

    def _project(self, version: Version) -> Path:
        return self.folder / f"cylinder-{version.name}"

    def _add(self, version: Version, stop: int | str = "", to_report: bool = False) -> float:
        """Add a recording of the real mouse to a version's project, and time its run."""
        project, name = self._project(version), f"mouse{time.time_ns()}"
        if not project.exists():
            rig = {"calibration": str(self.data / "cylinder_mouse/{camera}_params.mat")}
            rig |= {"units": "mm", "cameras": projects.CAMERAS}
            config = {"rigs": {"cylinder": rig}, "device": "cpu"}
            projects.write(project, config, ["recording,rig,videos,fps,stop"])
        # An unused box at its end makes each copy a video that nothing is known of.
        box = struct.pack(">I4s32s", 40, b"free", name.encode())
        (project / name).mkdir()
        for video in self.videos:
            (project / name / f"{video.parts[-3]}.mp4").write_bytes(video.read_bytes() + box)
        with (project / HERE.sheet).open("a") as sheet:
            print(f"{name},cylinder,{name}/{{camera}}.mp4,{FPS},{stop}", file=sheet)
        shutil.rmtree(project / HERE.log("any").parent, ignore_errors=True)
        behavior = HERE.folder(name) / "behavior.csv"
        targets = [] if to_report else [behavior]
        seconds = version.seconds("run", "-d", project, *targets, "--cores", CORES)
        if (valid := pd.read_csv(project / behavior)["behavior"].notna().mean()) < MIN_VALID:
            sys.exit(f"Only {valid:.0%} of the steps in {project / behavior} are valid.")
        return seconds

    def _again(self, version: Version) -> float:
        """Time a new recording, with the first run's model and with compiled kernels."""
        project = self._project(version)
        if not project.exists():
            self._add(version)
        self._add(version, WARM_UP_STEPS)
        seconds = self._add(version)
        if learned := ONCE & {*job_seconds(project)}:
            sys.exit(f"{project} ran {', '.join(learned)} again, so its model was not frozen.")
        _print_jobs(project)
        return seconds


def _answer(*words: object) -> float:
    """Return the number that a command prints last."""
    done = subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True)
    return float(done.stdout.split()[-1])


def _print_jobs(project: Path) -> None:
    jobs = (f"{rule} {seconds:.1f}" for rule, seconds in job_seconds(project).most_common())
    print(f"Seconds of the jobs in {project.name}: {', '.join(jobs)}", flush=True)


PARTS: dict[str, Callable[[Timer], dict[str, float]]] = {
    "demo": Timer.demo,
    "first_run": Timer.first_run,
    "new_recording": Timer.new_recording,
    "avx2": Timer.avx2,
}


def main() -> None:
    """Print each part's seconds, and then the ratios as JSON."""
    parser = projects.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    timer, figures = Timer(options.runs / "speed", options.data), {}
    if not timer.videos:
        sys.exit(f"{options.data} lacks cylinder_mouse. Give the folder that holds it with --data.")
    for part in (name for name in PARTS if name in options.parts):
        kept = timer.folder / f"{part}.json"
        if not kept.exists():
            write_json(kept, PARTS[part](timer))
        seconds = read_json(kept)
        print(f"{part:14}", *(f"{name} {value:.1f} s" for name, value in seconds.items()), sep="  ")
        ours, prefix = seconds["ours"], "" if part == "new_recording" else f"{part}_"
        figures |= {f"{prefix}seconds": ours, f"{prefix}speedup": seconds["released"] / ours}
        if part == "new_recording":
            figures["sleap_ratio"] = seconds["sleap"] / ours
            figures["times_decoding"] = ours / seconds["decoding"]
            figures["faster_than_video"] = seconds["video"] / ours
    print(json.dumps({key: round(value, 2) for key, value in figures.items()}))


if __name__ == "__main__":
    main()
