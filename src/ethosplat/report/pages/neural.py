"""The report's page of neural results."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from ethosplat.neural import encoding, null
from ethosplat.neural.results import read_result
from ethosplat.project.neural import NEURAL_FOLDER
from ethosplat.project.plan import Plan
from ethosplat.store.files import read_json
from ethosplat.store.tables import write_csv


def describe_neural(plan: Plan, folder: Path) -> dict[str, Any]:
    """Copy the pictures, write one table of all units, and return what the page says, if any."""
    described, tables = [], []
    for name in (name for name in plan.recordings if name in plan.signals):
        source = plan.project.folder(name) / NEURAL_FOLDER
        shutil.copytree(source / "report", folder / "neural" / name)
        units, facts = read_result(source / "units.csv"), read_json(source / "report/index.json")
        tables.append(units.assign(recording=name, animal=plan.annotations[name].animal))
        described.append(
            facts
            | {
                "name": name,
                "fps": plan.recordings[name].fps,
                "alignment": read_json(source / "alignment.json")["alignment"],
                "pictures": {file.stem for file in (source / "report").iterdir()},
                "count": len(units),
                "skipped": units["skipped"][units["skipped"] != ""].value_counts().to_dict(),
                "tuned": units["tuned"].sum(min_count=1),
                "beyond": units["beyond_position"].sum(min_count=1),
                "means": {model: units[f"{model}_r2"].mean() for model in encoding.MODELS},
                "shown": units.loc[facts["shown"]].to_dict("index"),
            }
        )
    if tables:
        table = pd.concat(tables).set_index(["recording", "animal"]).reset_index()
        write_csv(folder / "neural_units.csv", table)
    if not (described or plan.unusable_signals):
        return {}
    least_s = (null.LEAST_SHIFTS + 1) * null.SHIFT_S
    return {"recordings": described, "unusable": plan.unusable_signals, "least_s": least_s}
