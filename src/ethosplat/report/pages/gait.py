"""What each recording's page says of its gait and tremor."""

import shutil
from pathlib import Path
from statistics import median
from typing import Any

from ethosplat.kinematics.tremor import bands_at
from ethosplat.measurements.gait import FEWEST_STRIDES, commonest_source
from ethosplat.measurements.rates import at_usual_rate, frame_rates
from ethosplat.project.plan import Plan


def describe_gait(plan: Plan, folder: Path) -> dict[str, Any]:
    """Put each recording's figure into the report, and return where its strides come from."""
    recordings, rates = {}, frame_rates(plan)
    timed = at_usual_rate(rates)
    for name, recording in plan.recordings.items():
        picture = plan.project.folder(name) / "gait.png"
        shutil.copyfile(picture, folder / "recordings" / name / picture.name)
        about = recording.open("gait").attributes
        recordings[name] = {"source": about["paw_source"], "strides": about["hind_strides"]}
    source = commonest_source(own["source"] for own in recordings.values())
    return {
        "recordings": recordings,
        "source": source,
        "fewest": FEWEST_STRIDES,
        "fps": median(plan.recordings[name].fps for name in timed),
        "other_rates": [name for name in rates if name not in timed],
        "tremor": any(bands_at(rates[name] / 2) for name in timed),
    }
