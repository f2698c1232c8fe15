"""One full-length recording of six cameras through every stage, beside one a tenth as long.

The video is 20 s of a synthetic mouse at 640 x 480, looped into one file for each camera. Crop
size, grid, Gaussian count and all training are the defaults, and so are the stages.
Give the command again to resume. Time is the sum of the jobs' CPU time, so it survives a restart.
`gigabytes` is all that remains under results/, the model and the report included.
"""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import av
import pandas as pd
from support import graph, projects
from support.relative import HERE

from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.stages.estimate import cost_of
from ethosplat.store.files import read_json, replacing, write_json
from ethosplat.synthetic.cohort import film_recording, write_rig
from ethosplat.synthetic.studio import Studio

NAME, LOOP_STEPS, STUDIO = "mouse1", 600, Studio(fps=30)
PER_STEP = ["masks", "seal", "track", "splat", "measure", "kinematics", "gait", "embed", "behavior"]


def loop(source: Path, target: Path, steps: int) -> None:
    """Repeat a video's packets, which are in display order, without decoding them."""
    with replacing(target) as draft, av.open(draft, "w") as output:
        for first in range(0, steps, LOOP_STEPS):
            with av.open(source) as video:
                stream = video.streams.video[0]
                copy = output.streams[0] if first else output.add_stream_from_template(stream)
                shift = round(first / STUDIO.fps / stream.time_base)
                for _, packet in zip(
                    range(min(LOOP_STEPS, steps - first)), video.demux(stream), strict=False
                ):
                    packet.pts, packet.dts, packet.stream = (
                        packet.pts + shift,
                        packet.dts + shift,
                        copy,
                    )
                    output.mux(packet)


def write_project(source: Path, project: Path, steps: int) -> Path:
    """Write a project with one recording of so many steps."""
    if not (source / NAME / "labels.csv").exists():
        write_rig(source, STUDIO)
        film_recording(source, 1, LOOP_STEPS, studio=STUDIO)
    for video in (source / NAME).glob("*.mp4"):
        if not (project / "videos" / video.name).exists():
            loop(video, project / "videos" / video.name, steps)
    config = {"rigs": {"studio": {"calibration": str(source / "calibration.toml"), "units": "mm"}}}
    return projects.write(
        project, config, ["recording,rig,videos", f"{NAME},studio,videos/{{camera}}.mp4"]
    )


def size_of(folder: Path) -> tuple[float, int]:
    """Return the gigabytes in a folder, and its files and folders. Either may vanish meanwhile."""
    listing = subprocess.run(["find", folder, "-printf", "%s\n"], capture_output=True, text=True)
    sizes = [int(size) for size in listing.stdout.split()]
    return sum(sizes) / 1e9, len(sizes)


def run(project: Path, cores: str) -> float:
    """Bring a project up to date, and return the most gigabytes of temporary data it has held."""
    record = project / "temporary.json"
    peak = read_json(record) if record.exists() else 0.0
    command = [sys.executable, "-m", "ethosplat", "run", "-d", str(project), "--cores", cores]
    with subprocess.Popen(command, stdout=sys.stderr) as workflow:
        while workflow.poll() is None:
            write_json(record, peak := max(peak, size_of(project / HERE.work)[0]))
            time.sleep(2)
    if workflow.returncode:
        sys.exit(f"The workflow failed in {project}.")
    return peak


def jobs(project: Path) -> pd.DataFrame:
    """Return each rule's summed CPU seconds and highest peak of memory, from the jobs' logs."""
    logs, rows = project / HERE.log("any").parent, []
    for log in {*logs.rglob("*.log")} - {logs / "workflow.log"}:
        mb, seconds = re.findall(r"at most (\d+) MB.* and (\S+) s of CPU time", log.read_text())[-1]
        rows.append((log.relative_to(logs).parts[0].removesuffix(".log"), float(seconds), int(mb)))
    table = pd.DataFrame(rows, columns=["rule", "seconds", "mb"])
    return table.groupby("rule").agg({"seconds": "sum", "mb": "max"})


def main() -> None:
    """Print each rule's time and memory at both lengths, and then one line of JSON."""
    parser = projects.parser(__doc__)
    parser.add_argument("--steps", type=int, default=54_000)
    parser.add_argument("--cores", default="all")
    options = parser.parse_args()
    lengths, folder = (options.steps // 10, options.steps), options.runs / "scale"
    short, full = (write_project(folder / "source", folder / str(n), n) for n in lengths)
    _, temporary = run(short, options.cores), run(full, options.cores)

    table = jobs(short).join(jobs(full), lsuffix="_tenth")
    # A forked job starts with all the libraries in memory, which alone would make ratios small.
    table["memory_ratio"], table["growth_mb"] = table.mb / table.mb_tenth, table.mb - table.mb_tenth
    print(table.round(2).to_string())
    gigabytes, files = size_of(full / HERE.results)
    plan = Plan.load(Project(full))
    print(f"The check's estimate: {cost_of(plan.recordings[NAME], plan)}")
    metrics = read_json(full / (HERE.folder(NAME) / "metrics.json"))
    per_step = table.loc[PER_STEP].sum()
    result = {
        "steps": metrics["steps"],
        "valid_share": metrics["valid_share"],
        "peak_mb": table.mb.max(),
        "memory_ratio": table.memory_ratio.max(),
        "growth_mb": table.growth_mb.max(),
        "time_ratio": table.seconds.sum() / table.seconds_tenth.sum(),
        "time_ratio_without_training": per_step.seconds / per_step.seconds_tenth,
        "core_minutes": table.seconds.sum() / 60,
        "gigabytes": gigabytes,
        "splat_kb_per_step": 1e6 * size_of(full / HERE.store(NAME, "splats"))[0] / options.steps,
        "files": files,
        "temporary_gigabytes": temporary,
    }
    result |= graph.time_graph(full, folder / "graph", 100)
    print(json.dumps({key: round(value, 3) for key, value in result.items()}, default=int))


if __name__ == "__main__":
    main()
