import shutil

import numpy as np
import pytest
from PIL import Image
from relative import HERE
from report.rod import (
    CLASSIFIER,
    COPIES,
    HELD_OUT,
    INPUTS,
    MARKUP,
    START,
    STEPS,
    VALIDATION,
    camera,
    film,
    write_results,
)
from small_project import run_job, write_plan

from ethosplat.kinematics.shapes import fit_shapes
from ethosplat.store.files import write_json
from ethosplat.store.weights import save_weights


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        cameras = [camera(name, 1.7 * number) for number, name in enumerate([HELD_OUT, *INPUTS])]
        write_json(HERE.rig_file("box", "cameras.json"), {c.name: c.to_dict() for c in cameras})
        fields = {"videos": film(cameras), "holdout": [HELD_OUT], "start": START}
        fields["notes"] = ["The frame rate changes"]
        valid = {"good": np.arange(STEPS) // 4 != 2, "lost": np.zeros(STEPS, bool)}
        groups = COPIES | {"good": MARKUP}
        write_plan(
            dict.fromkeys([*valid, *COPIES], fields | {"stop": START + STEPS}),
            {n: {"metadata": {MARKUP: g}, "animal": f"={n}{MARKUP}"} for n, g in groups.items()},
            excluded={"broken": [f"{MARKUP} is missing."], "blurred": ["See blurred/excluded.png"]},
            model={"recordings": ["good", "lost"]},
        )
        for name in ("broken", "blurred"):  # The first is left from an earlier fault.
            HERE.folder(name).mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (8, 8)).save(HERE.excluded_picture(name))
        for name in valid:
            write_results(name, cameras[1:], valid[name])
            for stage in ("kinematics", "gait", "pictures"):
                run_job(f"{stage}/{name}")
            fit_shapes(np.arange(0), [], 1).save(HERE.shapes(name))  # A rod encloses no body.
        for name in COPIES:
            shutil.copytree(HERE.results / "good", HERE.results / name)
        trained = {"trained_on": {"good": [4, 14]}, "settings": {"splat.iterations": 7}}
        save_weights(HERE.model_file("default", "splat.safetensors"), {}, trained)
        save_weights(HERE.segmenter("default", "box"), {}, {})
        save_weights(HERE.model_file("default", "basis.safetensors"), {}, {"basis": "shipped"})
        for digest in ("old", "new"):
            info = CLASSIFIER | trained | {"notes": [f"{digest} note"]}
            info["motifs_trained_on"] = trained["trained_on"]
            info["settings"] = {"behavior.window_s": 0.6}
            save_weights(HERE.classifier("default", digest), {}, info)
        scores = {"embedding": 0.951, "motion": 0.642, "hull": 0.97}
        results = [VALIDATION | {"features": k, "macro_f1": f1} for k, f1 in scores.items()]
        write_json(HERE.validation, results)
        run_job("gallery")
        run_job("report", classifier="new")
    return folder / HERE.results
