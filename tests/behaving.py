"""Running the behavior stage on acted recordings."""

from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
from relative import HERE
from small_project import BEHAVIORS, FPS, run_job, write_acted, write_plan

from ethosplat.behavior.features import Features
from ethosplat.store.files import read_json
from ethosplat.store.weights import load_info

CLASSIFIER = HERE.classifier("default", "d")


def fit(
    truths,
    labeled=(),
    valid=None,
    names=BEHAVIORS,
    identity=1.0,
    notes=None,
    marked=slice(None),
    **config,
):
    """Act out each recording, write labels for some (none where a name is None), and fit.

    ``marked`` chooses among each file's bouts.
    """
    for seed, (name, truth) in enumerate(truths.items(), 1):
        write_acted(name, truth, seed, (valid or {}).get(name), identity)
    for name in labeled:
        lines, start = [], 0
        for number, run in groupby(truths[name]):
            stop = start + len(list(run))
            lines += [f"{start / FPS:.4f},{stop / FPS:.4f},{names[number]}"] * bool(names[number])
            start = stop
        Path(f"{name}.csv").write_text("\n".join(["start,stop,behavior", *lines[marked]]))
    notes = {name: {"labels": f"{name}.csv"} | (notes or {}).get(name, {}) for name in labeled}
    videos = {"cam": {"files": [], "frames": [9999], "size": (2, 2), "stamps": []}}
    filmed = {"videos": videos, "fps_from_sheet": True}
    recordings = {name: filmed | {"stop": len(truth)} for name, truth in truths.items()}
    write_plan(recordings, notes, **config)
    run_job("fit_behavior", classifier="d")
    return load_info(CLASSIFIER)


def opened(track, posture):
    """Return the features of arrays, without any store."""

    def read(name, rows=slice(None)):
        return track[name][rows]

    return Features(SimpleNamespace(steps=track["time_s"], read=read), posture.__getitem__, 0.6)


def predict(name):
    run_job(f"behavior/{name}", classifier="d")
    return pd.read_csv(HERE.folder(name) / "behavior.csv")


def validate():
    run_job("validate", classifier="d")
    return read_json(HERE.validation)
