"""The check of every stage. Its whole run takes minutes, so its parts are tried here."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from relative import HERE
from small_project import write_plan, write_store

from ethosplat import gpucheck
from ethosplat.checks.frozen import needed_weights
from ethosplat.gpucheck import stages, study
from ethosplat.gpucheck.agreement import COMPARISONS
from ethosplat.gpucheck.running import leading_to, run_jobs
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.splat.model import PRETRAINED
from ethosplat.stages.bodies import splat
from ethosplat.stages.job import all_jobs
from ethosplat.stages.schedule import Schedule, examine
from ethosplat.stages.table import STAGES
from ethosplat.store.weights import load_weights, save_weights

STEPS = 3


def test_every_stage_that_gets_a_gpu_is_compared():
    needs = yaml.safe_load(
        (Path(__file__).parents[1] / "profiles/slurm/resources.yaml").read_text()
    )
    # Only an older basis embeds on a GPU.
    assert {name for name in STAGES if "gpu" in needs[name]} - {"embed"} == {*COMPARISONS}


@pytest.mark.slow
def test_the_study_needs_every_stage_and_has_every_witness(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "_STEPS", 34)
    monkeypatch.setattr(study, "_PAIR_STEPS", 11)
    study.write_study(project := Project(tmp_path / "cpu"), True, None)
    findings = examine(project, {})
    assert findings.plan and not findings.plan.problems(), findings.lines()
    plan = Schedule.of(findings.plan).plan
    assert {job.stage.name for job in all_jobs(plan)} == {*STAGES, "seal"}
    for name, (_, witness) in COMPARISONS.items():
        assert bool(witness) == STAGES[name].frozen
        assert not witness or name in {job.split("/")[0] for job in leading_to(plan, [witness])}


@pytest.mark.parametrize(
    ("taught", "masks", "needed"),
    [
        (True, {"sam2_budget": 0}, False),
        (False, {"sam2_budget": 0}, True),
        (True, {}, True),
        (True, {"sam2_budget": 0, "method": "sam2"}, True),
        (False, {"method": "import"}, False),
    ],
)
def test_a_lent_segmenter_needs_no_download(tmp_path, monkeypatch, taught, masks, needed):
    monkeypatch.chdir(tmp_path)
    write_plan({"a": {"stop": STEPS}}, masks=masks)
    if taught:
        (file := HERE.segmenter("default", "box")).parent.mkdir(parents=True)
        file.touch()
    assert bool(needed_weights(Plan.load(HERE))) == needed


def shuffled(arrays):
    return {name: values[:, ::-1] for name, values in arrays.items()}


def shifted(arrays):
    return arrays | {"means": arrays["means"] + 0.2}


def lost(arrays):
    for values in arrays.values():
        values[1] = np.nan
    return arrays


def crashed(arrays):
    raise RuntimeError("CUDA error: an illegal memory access\nand more")


@pytest.mark.parametrize(
    ("change", "wrong"),
    [(shuffled, []), (shifted, ["centers, mm"]), (lost, [*COMPARISONS["splat"][0]]), (crashed, [])],
)
def test_a_planted_difference_is_found(tmp_path, monkeypatch, change, wrong):
    def body(job, writer):
        assert not job.file("splats.zarr").exists()  # Neither device sees the other's result.
        rng = np.random.default_rng(0)
        arrays = {name: rng.uniform(0, 1, (STEPS, 50, 3)) for name in ("means", "scales", "colors")}
        arrays |= {"means": 30 * arrays["means"], "opacities": np.ones((STEPS, 50))}
        writer.append(**(change(arrays) if job.device_name == "other" else arrays))
        return {}

    (project := Project(tmp_path / "cpu")).root.mkdir()
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(splat, "main", body)
    monkeypatch.setattr(stages, "apart", lambda work, *arguments: work(*arguments))
    write_plan({"a": {"stop": STEPS}})
    write_store("a", "track", range(STEPS), {"valid": np.ones(STEPS, bool)})
    stages.keep_inputs(project, STAGES["splat"])
    run_jobs(plan := Plan.load(project), ["splat/a/0", "seal/a/splats"], 1, "cpu")

    row = stages.compare_stage(plan, STAGES["splat"], "other")
    assert row["ok"] == (change is shuffled)
    assert [name for name, check in row.get("checks", {}).items() if not check["ok"]] == wrong
    assert ("illegal memory access" in row.get("failure", "")) == (change is crashed)
    json.dumps(row, allow_nan=False)


@pytest.mark.parametrize(("moved", "error"), [(-0.01, 0), (0.015, 0.5), (0, 1)])
def test_a_training_that_moves_no_weight_is_found(tmp_path, moved, error):
    arrays, info = load_weights(PRETRAINED)
    jobs, config = [], SimpleNamespace(model=SimpleNamespace(name="default"))
    for name, shift in (("cpu", 0.01), ("device", moved)):
        jobs.append(SimpleNamespace(project=Project(tmp_path / name), config=config))
        shifted = {key: own.astype(np.float32) + shift for key, own in arrays.items()}
        save_weights(jobs[-1].project.splat_network("default"), shifted, info)
    difference, limit = COMPARISONS["train"].measures["change of weights, relative"]
    assert difference(*jobs) == pytest.approx(error, abs=1e-3)
    assert (error <= limit) == (moved == -0.01)


@pytest.mark.parametrize(
    ("agrees", "named", "ok"),
    [(True, [], True), (False, [], False), (True, ["masks"], True), (True, ["neural"], False)],
)
def test_a_stage_that_differs_or_is_named_and_not_run_fails(monkeypatch, capsys, agrees, named, ok):
    rows = {"masks": {"ok": agrees}, "neural": None}
    monkeypatch.setattr(gpucheck.kernels, "check", lambda device: {"ok": True})
    monkeypatch.setattr(stages, "check_stages", lambda *arguments: rows)
    monkeypatch.setattr("sys.exit", (exits := []).append)
    gpucheck.main(["--device", "cpu", "--stages", *named])
    assert json.loads(capsys.readouterr().out) == {"ok": ok, "stages": rows}
    assert exits == ([] if ok else [1])


def test_a_misspelled_stage_is_named():
    with pytest.raises(SystemExit, match="Did you mean `masks`"):
        gpucheck.main(["--device", "cpu", "--stages", "mask"])
