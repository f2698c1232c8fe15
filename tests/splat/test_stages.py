import numpy as np
import pytest
import torch
from relative import HERE
from small_project import run_job, write_chunks, write_plan, write_store

from ethosplat.carve import ellipsoids
from ethosplat.errors import InputError
from ethosplat.project.plan import Plan
from ethosplat.render.gaussians import Gaussians
from ethosplat.splat.model import load_network
from ethosplat.splat.network import reconstruct
from ethosplat.stages.job import Job
from ethosplat.stages.records import Records
from ethosplat.store import scratch
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.files import digest, write_json
from ethosplat.store.weights import load_info, save_weights

CPU = torch.device("cpu")
SCALE = {"extent_mm": ellipsoids.SCALE.extent_mm, "voxel_mm": ellipsoids.SCALE.voxel_mm}
WEIGHTS = HERE.model_file("default", "splat.safetensors")
STEPS = range(100, 114)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_plan({"a": {"start": 100, "stop": 114}}, chunk_steps=10, splat={"iterations": 3})


def write(path, steps, arrays):
    writer = StoreWriter(path, steps)
    writer.append(**arrays)
    writer.finish(**SCALE)


def film():
    views = ellipsoids.film(len(STEPS), 4, size=64)
    body_to_world = np.tile(np.eye(4), (len(STEPS), 1, 1))
    body_to_world[:, :3, 3] = np.arange(len(STEPS))[:, None] + [200, -50, 10]
    cameras = {
        "mask": views.masks.numpy(),
        "view_used": views.used.numpy(),
        "viewmat": views.viewmats.numpy() @ np.linalg.inv(body_to_world)[:, None],
        "intrinsics": views.intrinsics.numpy(),
    }
    return (
        views,
        cameras,
        {"body_to_world": body_to_world, "floor_position": body_to_world[:, :3, 3]},
    )


@pytest.mark.slow
def test_the_scripts_store_what_the_library_reconstructs():
    views, cameras, track = film()
    crops = views.images.numpy()
    write(HERE.rig_file("box", "sample.zarr"), range(14), {"crop": crops} | cameras | track)
    write_json(HERE.rig_file("box", "floor.json"), {"calibration": "c"})
    write_chunks("a", "masks", cameras, **SCALE)
    rest = {"valid": np.array(STEPS) != 111, "center": track["floor_position"]}
    write_store("a", "track", STEPS, track | rest | {"time_s": np.array(STEPS)}, world_to_floor=0)
    run_job("train")
    for chunk, rows in enumerate((slice(10), slice(10, None))):
        waiting = scratch.ScratchWriter(HERE.scratch("a", chunk), STEPS[rows], crops[0].nbytes, 1)
        waiting.append(crop=crops[rows])
        waiting.finish(digest(Records().key(Job(Plan.load(HERE), f"masks/a/{chunk}"))))
        run_job(f"splat/a/{chunk}")
    run_job("seal/a/splats")

    assert not list((HERE.work / "scratch").iterdir())
    assert load_info(WEIGHTS)["trained_on"] == {"a": [100, 109]}
    store = Store(HERE.store("a", "splats"))
    assert store.steps.tolist() == list(STEPS)
    assert store.attributes.items() >= (SCALE | {"model": "default"}).items()
    assert store.attributes["precision"] == ["int16"]
    rows = {name: store.read(name)[10:] for name in Gaussians._fields}
    height = torch.from_numpy(track["floor_position"][10:, 2])
    wanted = reconstruct(load_network(WEIGHTS, CPU), views.pick(slice(10, 14)), height, 150 / 112)
    used = wanted.opacities.numpy() > 0
    used[1] = False
    assert 6000 < used.sum() < 18000
    for name, field in wanted._asdict().items():
        kept, spare = np.split(rows[name], [used.shape[1]], axis=1)
        assert np.isnan(kept[~used]).all() and np.isnan(spare).all()
        assert np.isclose(kept[used], field.numpy()[used], atol=0.1).mean() > 0.99


def test_a_sample_without_a_usable_step_is_named():
    views, cameras, track = film()
    cameras["view_used"][:, 1:] = False
    arrays = {"crop": views.images.numpy()} | cameras | track
    write(HERE.rig_file("box", "sample.zarr"), range(14), arrays)
    with pytest.raises(InputError, match=r"box/sample\.zarr has no step"):
        run_job("train")


def test_other_weights_are_refused():
    save_weights(WEIGHTS, {"stem.weight": np.zeros((2, 2), np.float32)}, {})
    with pytest.raises(InputError, match=r"splat\.safetensors.*model\.name"):
        load_network(WEIGHTS, CPU)
