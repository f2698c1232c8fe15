"""The real mouse from video to report, with all five cameras and default settings.

It always starts afresh. The one-off cost of a rig is told apart from the cost of its steps.
"""

import json
import re
import shutil
import time

from support import projects
from support.relative import HERE

from ethosplat.store.files import read_json

ONE_OFF = ("calibrate", "teach", "survey", "train", "fit_basis", "fit_behavior")


def main() -> None:
    """Print each rule's seconds from its logs, and then the totals as JSON."""
    options = projects.parser(__doc__).parse_args()
    project = options.runs / "cylinder"
    shutil.rmtree(project / HERE.results, ignore_errors=True)
    started = time.monotonic()
    projects.run(projects.cylinder(project, options.data, []))
    minutes = (time.monotonic() - started) / 60

    seconds, logs = {}, project / HERE.log("any").parent
    for log in sorted(
        {*logs.rglob("*.log")} - {logs / "workflow.log"}, key=lambda file: file.stat().st_mtime
    ):
        rule = log.relative_to(logs).parts[0].removesuffix(".log")
        seconds[rule] = seconds.get(rule, 0) + float(
            re.findall(r"done in (\S+)", log.read_text())[-1]
        )
    for rule, value in seconds.items():
        print(f"{rule:14} {value:7.1f} s  {'once per rig' if rule in ONE_OFF else ''}")
    metrics = read_json(project / (HERE.folder(projects.MOUSE) / "metrics.json"))
    one_off = sum(seconds[rule] for rule in ONE_OFF) / 60
    result = {"minutes": round(minutes, 1), "one_off_minutes": round(one_off, 1)}
    print(json.dumps(result | {key: metrics[key] for key in ("steps", "valid_share")}))


if __name__ == "__main__":
    main()
