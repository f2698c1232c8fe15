"""The whole animal, of any species, from as few as two cameras. All settings are the defaults.

Settings were chosen on the real mouse's steps before 2200, and on generated bodies.
"""

import json
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import score_real
from support import labeled, projects, species, subjects, two_cameras
from support.mask_changes import JUMP
from support.relative import HERE

from ethosplat.splat.model import PRETRAINED
from ethosplat.store.arrays import Store

PAIRS = ["LR", "RS", "SU"]
PARTS = ["bodies", "subjects", "pairs", "tracks", "person", "later"]


def pairs(runs: Path, data: Path, split: str) -> tuple[str, dict[str, float]]:
    """Run the real mouse from each pair of cameras alone, and score it in CameraE.

    The same from four cameras stands beside them.
    """
    made = projects.cylinder_pairs(runs, data, PAIRS)
    projects.run_all([*made.values()], HERE.folder(projects.MOUSE) / "track.csv")
    with ProcessPoolExecutor(os.cpu_count(), get_context("spawn")) as pool:
        scores = pool.map(partial(score_real, data, split), made.values())
        table = pd.DataFrame(dict(zip(made, scores, strict=True)))
    table = table.loc[["iou", "hull_iou", "iou_with_tail", "valid_share"]]
    for pair, project in made.items():
        measures = Store(project / HERE.store(projects.MOUSE, "body"))
        volumes, heights = measures.read("volume_mm3"), measures.read("height_mm")
        table.loc["volume_mm3", pair] = np.nanmedian(volumes)
        table.loc["height_mm", pair] = np.nanmedian(heights)
        table.loc["jump_share", pair] = (np.abs(np.diff(np.log(volumes))) > JUMP).mean()
    figures = table[PAIRS].mean(axis=1).add_prefix("pair_").to_dict()
    figures["pair_iou_least"] = table.loc["iou", PAIRS].min()
    return f"The real mouse from two cameras\n{table.round(3).to_string()}", figures


def main() -> None:
    """Print each part's table, and then the figures as JSON."""
    parser = projects.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--split", choices=["tune", "test"], default="test", help="for `pairs` and `tracks`"
    )
    parser.add_argument("--weights", type=Path, default=PRETRAINED, help="for `bodies`")
    options, result = parser.parse_args(), {}
    parts = {
        "bodies": partial(species.bodies, options.data, options.weights),
        "subjects": partial(subjects.subjects, options.runs),
        "pairs": partial(pairs, options.runs, options.data, options.split),
        "tracks": partial(two_cameras.tracks, options.runs, options.data, options.split, PAIRS),
        "person": partial(labeled.person, options.runs, options.data),
        "later": partial(labeled.later, options.runs, options.data),
    }
    for name in options.only:
        text, figures = parts[name]()
        print(text, end="\n\n", flush=True)
        result |= figures
    print(json.dumps({key: round(float(value), 4) for key, value in result.items()}))


if __name__ == "__main__":
    main()
