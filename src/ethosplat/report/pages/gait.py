"""What each recording's page says of its gait and tremor."""

import shutil
from pathlib import Path
from typing import Any

from ethosplat.measurements.gait import FEWEST_STRIDES, commonest_source
from ethosplat.project.plan import Plan


def describe_gait(plan: Plan, folder: Path) -> dict[str, Any]:
    """Put each recording's figure into the report, and return where its strides come from."""
    recordings = {}
    for name, recording in plan.recordings.items():
        picture = plan.project.folder(name) / "gait.png"
        shutil.copyfile(picture, folder / "recordings" / name / picture.name)
        about = recording.open("gait").attributes
        recordings[name] = {"source": about["paw_source"], "strides": about["hind_strides"]}
    source = commonest_source(own["source"] for own in recordings.values())
    return {"recordings": recordings, "source": source, "fewest": FEWEST_STRIDES}
