"""How often real mice are said to fit frozen motifs badly, rightly and wrongly.

Each labeled recording of `avatar_mice` is judged, from its keypoints, by motifs of the other
animals: as it is, and changed in ways that should or should not be told. It is also judged by the
motifs of each other animal's recording alone.
"""

import json
from collections.abc import Callable
from copy import copy

import numpy as np
import pandas as pd
from support import avatar, projects

from ethosplat.behavior.coverage import POOR_FIT
from ethosplat.behavior.features import Features
from ethosplat.behavior.model import Model
from ethosplat.behavior.motifs import draw_runs, fit_motifs
from ethosplat.project.config import BehaviorConfig

CONFIG = BehaviorConfig()
LEVEL = ["standing", "walking"]  # all that the motifs learn from, where rearing is to be new
JITTER = 0.4  # body sizes, which is about 10 mm in each of the keypoints' heights and distances


def only(features: Features, steps: np.ndarray) -> Features:
    """Make all other steps invalid."""
    changed = copy(features)
    changed.valid = features.valid & steps
    return changed


def with_posture(features: Features, change: Callable[[np.ndarray], np.ndarray]) -> Features:
    """Change the posture of every step."""
    changed = copy(features)
    changed.posture = change(features.posture(slice(None))).__getitem__
    return changed


def fit(*recordings: Features) -> Model:
    """Fit motifs with the default settings."""
    return fit_motifs(*draw_runs(recordings, len(recordings)), CONFIG.motifs, 0)


def main() -> None:
    """Print each case's unfamiliar steps, and then the share of recordings flagged as JSON."""
    data, rng = projects.parser(__doc__).parse_args().data, np.random.default_rng(0)
    names = avatar.labeled_names(data / "avatar_mice")
    mice = {name: avatar.read(data, name, CONFIG.window_s) for name in names}
    alone, rows = {name: fit(own) for name, (own, _) in mice.items()}, []
    for name, (new, done) in mice.items():
        others = {n: own for n, own in mice.items() if avatar.number(n) != avatar.number(name)}
        whole = fit(*(own for own, _ in others.values()))
        level = fit(*(only(own, np.isin(labels, LEVEL)) for own, labels in others.values()))
        cases = [
            ("usual", whole, new),
            ("larger", whole, with_posture(new, lambda x: 1.1 * x)),
            ("jittery", whole, with_posture(new, lambda x: rng.normal(x, JITTER))),
            ("new_behavior", level, only(new, done == "rearing")),
            *(("by_one_animal", alone[other], new) for other in others),
        ]
        rows += [(case, m.unfamiliar(own, m.recording_offset(own))) for case, m, own in cases]
    table = pd.DataFrame(rows, columns=["case", "unfamiliar"]).groupby("case", sort=False)
    print(table["unfamiliar"].agg(["count", "min", "median", "max"]).round(3).to_string())
    flagged = table["unfamiliar"].agg(lambda shares: (shares > POOR_FIT).mean())
    print(json.dumps(flagged.round(3).add_suffix("_flagged").to_dict()))


if __name__ == "__main__":
    main()
