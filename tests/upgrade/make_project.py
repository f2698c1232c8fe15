"""Make `format-1.tar.xz`: a small project that version 0.1.0 has finished, with every stage on.

Run it with that version installed, on its finished `ethosplat demo --everything`:

    python tests/upgrade/make_project.py demo

To keep the archive small, the demo's weights are coarsened before the project is run with them.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import yaml

import ethosplat
from ethosplat.store.weights import load_weights, save_weights
from ethosplat.synthetic.cohort import film_recording, write_rig

STEPS = 20


def coarsened(name, key, array):
    """Keep three bits of each weight, or only a few of the weights, or none."""
    if name.startswith("splat") or key == "morphs":
        return np.zeros_like(array)
    if array.dtype.kind != "f" or array.size < 4000 or key == "vertices":
        return array
    if name.startswith(("segmenter", "detector", "skin")):
        fraction, exponent = np.frexp(array)
        return np.ldexp(np.round(8 * fraction) / 8, exponent).astype(array.dtype)
    return np.resize(array.ravel()[:251], array.shape)


def main(demo, project):
    write_rig(project)
    film_recording(project, 1, STEPS)
    shutil.rmtree(project / "truth")
    (project / "mouse1/labels.csv").write_text("start,stop,behavior\n0,0.66,dig\n0.66,1.33,rest\n")
    config = yaml.safe_load((demo / "config/config.yaml").read_text())
    del config["synthetic"], config["model"]
    config["rigs"]["arena"]["calibration"], config["chunk_steps"] = "calibration.toml", STEPS // 2
    (project / "config").mkdir()
    (project / "config/config.yaml").write_text(yaml.safe_dump(config))
    (project / "config/recordings.csv").write_text(
        "recording,animal,rig,videos,labels\n"
        "mouse1,mouse1,arena,mouse1/{camera}.mp4,mouse1/labels.csv\n"
    )
    for file in [
        *demo.glob("results/models/*/[!b]*"),
        *demo.glob("results/*/*/basis*"),
        *demo.glob("results/mouse1/skin-*"),
    ]:
        arrays, info = load_weights(file)
        arrays = {key: coarsened(file.name, key, array) for key, array in arrays.items()}
        save_weights(project / file.relative_to(demo), arrays, info)
    subprocess.run([sys.executable, "-m", "ethosplat", "run", "-d", project], check=True)

    stored = ethosplat.open(project / "results/mouse1")
    sums = {name: float(np.nansum(np.asarray(stored[name], float))) for name in stored}
    (project / "sums.json").write_text(json.dumps(sums))
    # Pictures, movies, meshes and the training sample are left out, and so is all that holds paths.
    left_out = "logs report mouse1/report mouse1/animation rigs/arena/sample.zarr work/gallery"
    for folder in (project / ".snakemake", *(project / "results" / n for n in left_out.split())):
        shutil.rmtree(folder)
    for name in ("work/checked.json", "mouse1/skin.glb"):
        (project / "results" / name).unlink()
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz"), "w:xz", preset=9) as archive:
        archive.add(project, ".")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
