"""What the pages say of the motifs."""

from pathlib import Path
from typing import Any

import pandas as pd

from ethosplat.behavior.coverage import POOR_FIT
from ethosplat.behavior.merging import merge, stored_names
from ethosplat.project.motif_names import COLUMNS, unused_names
from ethosplat.project.plan import Plan
from ethosplat.report.figures.colors import behavior_colors
from ethosplat.store.schema import motif_names
from ethosplat.store.tables import write_csv


def describe_motifs(plan: Plan, folder: Path) -> dict[str, Any]:
    """Write the table in which they can be named, and return their names and how well they fit."""
    stores = {name: recording.open("behavior") for name, recording in plan.recordings.items()}
    first = next(iter(stores.values()))
    names, motif_set = stored_names(first), first.attributes["motif_set"]
    plain = motif_names(len(names))
    given = ["" if name == usual else name for name, usual in zip(names, plain, strict=True)]
    rows = [(number, name, motif_set) for number, name in enumerate(given, 1)]
    write_csv(folder / "motifs.csv", pd.DataFrame(rows, columns=COLUMNS))

    distinct, places = merge(names)
    shares = {name: store.attributes["unfamiliar_share"] for name, store in stores.items()}
    known = sorted(((share, n) for n, share in shares.items() if share is not None), reverse=True)
    file = plan.project.motif_names.relative_to(plan.project.root)
    return {
        "names": names,
        "distinct": distinct,
        "places": places[:-1].tolist(),
        "colors": behavior_colors(distinct),
        "named": any(given),
        "notes": unused_names(file, plan.motif_names, motif_set, len(names)),
        "unfamiliar": {name: share for share, name in known},
        "poor_fit": POOR_FIT,
        "fit_badly": [name for share, name in known if share > POOR_FIT],
    }
