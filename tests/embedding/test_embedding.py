from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from relative import HERE
from scipy.spatial.distance import pdist
from small_project import run_job, write_chunks, write_plan, write_store

from ethosplat.embedding import features, views
from ethosplat.embedding.basis import SHIPPED, Basis
from ethosplat.embedding.distillation import Distiller
from ethosplat.embedding.embedder import Embedder
from ethosplat.embedding.fitting import Batch, Source, choose_rows, fit_basis
from ethosplat.embedding.nuisances import encode
from ethosplat.embedding.shape import measure_shape
from ethosplat.embedding.shipped import synthetic_splats
from ethosplat.errors import InputError
from ethosplat.project.groups import nuisance_problems
from ethosplat.project.plan import Plan
from ethosplat.render.gaussians import Gaussians
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.weights import load_info


@pytest.fixture(scope="module")
def batch():
    return synthetic_splats(1, 20, seed=3)[0]


@pytest.fixture(scope="module")
def featurize():
    return features.Featurizer(Basis.load(SHIPPED).view_size, torch.device("cpu"))


@pytest.fixture(scope="module")
def plain(batch, featurize):
    return featurize(batch.gaussians, batch.extent_mm)


def change(before, after):
    """The embedding's median move, over the median distance between poses."""
    before, after = Basis.load(SHIPPED)(np.stack([before, after]))
    return np.median(np.linalg.norm(before - after, axis=1)) / np.median(pdist(before))


def test_the_views_integrate_the_harmonics_exactly():
    weights = np.repeat(np.polynomial.legendre.leggauss(4)[1], 8) * np.pi / 4
    matrix = views.harmonics()
    np.testing.assert_allclose(matrix / weights @ matrix.conj().T, np.eye(10), atol=1e-12)


@pytest.mark.parametrize(("degrees", "limit"), [(90, 0.02), (22.5, 0.1), (np.arange(20) * 37, 0.1)])
def test_a_turn_hardly_moves_the_embedding(batch, featurize, plain, degrees, limit):
    copies = views.rotate_about_z(batch.gaussians, np.radians(np.broadcast_to(degrees, 20)))
    assert (copies.means - batch.gaussians.means).abs().max() > 10
    assert change(plain, featurize(copies, batch.extent_mm)) < limit


@pytest.mark.slow
def test_pitch_moves_the_embedding_and_the_coat_does_not(batch, featurize, plain):
    upright = np.array([[0, 0, -1, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    paler = batch.gaussians._replace(colors=batch.gaussians.colors + 0.3)
    assert change(plain, featurize(batch.gaussians.transformed(upright), batch.extent_mm)) > 1
    assert change(plain, featurize(paler, batch.extent_mm)) < 0.02


def test_the_folded_network_matches_timms_own_in_full_precision(batch, featurize, plain):
    network = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0).eval()
    images = views.render_views(batch.gaussians, batch.extent_mm, featurize.view_size)
    images = (images - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    with torch.no_grad():
        values = network(images.flatten(0, 1).permute(0, 3, 1, 2)).view(20, 32, 512).numpy()
    assert change(np.abs(views.harmonics() @ values).reshape(20, -1), plain) < 0.03


@pytest.mark.slow
def test_the_fast_embedding_is_near_the_exact_one_on_a_new_animal(batch, plain, tmp_path):
    cpu, basis = torch.device("cpu"), Basis.load(SHIPPED)
    distiller, batches = (
        Distiller(basis.view_size, cpu, 240),
        [synthetic_splats(k, 48, 3)[0] for k in range(2, 7)],
    )
    for some in batches:
        distiller(some.gaussians, some.extent_mm)
    distiller.distill(basis, batches, seed=0).save(tmp_path / "basis", {})
    embed = Embedder(Basis.load(tmp_path / "basis"), cpu)
    fast, exact = embed(batch.gaussians, batch.extent_mm), basis(plain)
    assert 0 < np.square(fast - exact).mean() < 0.3 * exact.var(0).mean()
    rows = {name: field.numpy().copy() for name, field in batch.gaussians._asdict().items()}
    rows["means"][3] = fast[3] = np.nan
    np.testing.assert_allclose(embed.stored(rows, batch.extent_mm), fast, atol=0.02 * exact.std())


def test_the_sample_is_even_valid_and_inside_the_training_steps(tmp_path):
    writer = StoreWriter(tmp_path / "track.zarr", range(100, 200))
    writer.append(valid=np.arange(100) % 2 == 1)
    writer.finish()
    sources = [
        Source(tmp_path, tmp_path / "track.zarr", range(100, n), "a") for n in (160, 101, 120)
    ]
    assert [list(rows) for rows in choose_rows(sources, 4)] == [[1, 21, 41], [], [1]]
    assert [len(rows) for rows in choose_rows(sources, 800)] == [30, 0, 10]


class Moments:
    """A quick stand-in for the network: a fixed mix of the Gaussians' heights."""

    view_size = 40
    mixing = np.random.default_rng(0).normal(size=(80, features.FEATURES))

    def __call__(self, gaussians, extent_mm):
        return gaussians.means[..., 2].numpy() @ self.mixing


@pytest.mark.parametrize("curvature", [0.001, 0.02])
def test_a_bent_tube_has_its_length_and_curvature(curvature):
    rng = np.random.default_rng(0)
    angles = rng.uniform(-30, 30, 3000) * curvature
    points = np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]) / curvature
    points = np.vstack([points + rng.normal(0, 1, points.shape), np.full((5, 3), np.nan)])
    length, bend = measure_shape(points, np.where(np.isnan(points[:, 0]), np.nan, 1))
    assert length == pytest.approx(60, rel=0.07) and bend == pytest.approx(curvature, abs=0.002)


def test_fitting_skips_missing_steps_and_hides_each_rigs_heading():
    rng, batches = np.random.default_rng(0), []
    for rig, sign in (("a", 1), ("b", -1)):
        headings, means = rng.uniform(-np.pi, np.pi, 160), rng.normal(size=(160, 80, 3))
        means[:, 0, 2] += 5 * sign * np.cos(headings)
        means[7] = np.nan
        fields = [torch.tensor(means).float(), *[torch.ones(160, 80, 4)] * 4]
        batches.append(Batch(Gaussians(*fields), headings, 150, rig))
    basis = fit_basis(batches, 320, Moments(), seed=0)
    embedding = np.delete(basis(Moments()(batches[0].gaussians, 150)), 7, 0)
    cosines = np.delete(np.cos(batches[0].headings), 7)
    assert basis.view_size == 40
    assert np.abs(np.corrcoef(cosines, embedding.T)[0, 1:]).max() < 0.1
    batches[1].headings[:100] = np.nan
    assert fit_basis(batches, 320, Moments(), seed=0) is None


def test_named_nuisances_are_hidden_and_pose_is_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, rng, batches = list("abcd"), np.random.default_rng(0), []
    notes = {
        n: {"metadata": {"day": day}, "animal": str(100 + ord(n))}
        for n, day in zip(names, ["Mo", "mo", "tu", "tu"], strict=True)
    }
    write_plan(
        {name: {"stop": 1} for name in names},
        notes,
        embedding={"nuisances": ["Day", "dya", "size"]},
    )
    for name, size in zip(names, [20, 30, 24, 26], strict=True):
        write_store(
            name, "track", [0], {"valid": np.ones(1), "hull_volume_mm3": np.full(1, size**3)}
        )
    days, sizes = (encode(Plan.load(HERE), column, names) for column in ("day", "size"))
    assert days.tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]] and sizes[:, 0] == pytest.approx(
        [20, 30, 24, 26]
    )
    assert encode(Plan.load(HERE), "animal", names).tolist() == np.eye(4).tolist()
    assert nuisance_problems(Plan.load(HERE)) == [
        "`embedding.nuisances` names `dya`, which config/recordings.csv does not give for a, b, c, "
        "d. Fill it in for every recording that the model learns from."
    ]
    for day, size in zip(days, sizes, strict=True):
        means = rng.normal(size=(80, 80, 3))
        means[:, :3, 2] += np.column_stack(
            np.broadcast_arrays(9 * day[0], size, 4 * means[:, 2, 0])
        )
        fields = [torch.tensor(means).float(), *[torch.ones(80, 80, 4)] * 4]
        batches.append(Batch(Gaussians(*fields), rng.uniform(0, 7, 80), 150, "a", [day, size]))

    def told(batches):
        basis = fit_basis(batches, 320, Moments(), seed=0)
        embedding = np.concatenate([basis(Moments()(b.gaussians, 150)) for b in batches])
        pose = np.concatenate([b.gaussians.means[:, 2, 0] for b in batches])
        facts = [days[:, 0].repeat(80), sizes.repeat(80), pose]
        return np.abs(np.corrcoef(facts, embedding.T)[:3, 3:]).max(axis=1)

    assert told([batch._replace(nuisances=()) for batch in batches]).min() > 0.7
    day, size, pose = told(batches)
    assert max(day, size) < 0.1 and pose > 0.7


@pytest.mark.slow
def test_without_color_a_patterned_coat_changes_nothing(batch):
    plain = Gaussians(*(field[:2] for field in batch.gaussians))
    spotted = plain._replace(colors=(plain.means > 0).float())
    for color in (True, False):
        embed = Embedder(replace(Basis.load(SHIPPED), color=color), torch.device("cpu"))
        assert np.allclose(embed(plain, 150), embed(spotted, 150)) != color


@pytest.mark.slow
def test_a_short_recording_is_embedded_with_the_shipped_basis(
    batch, plain, tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    arrays = {name: field.numpy().copy() for name, field in batch.gaussians._asdict().items()}
    for array in arrays.values():
        array[14] = np.nan
    track = {"valid": np.arange(20) != 14, "heading_deg": np.degrees(batch.headings)}
    write_plan({"day1": {"start": 5, "stop": 25}}, chunk_steps=12, embedding={"view_size": 96})
    write_chunks("day1", "splats", arrays, extent_mm=batch.extent_mm)
    write_store("day1", "track", range(5, 25), track)
    run_job("fit_basis")
    for chunk in "10":
        run_job(f"embed/day1/{chunk}")
    run_job("seal/day1/embedding")

    info = load_info(HERE.model_file("default", "basis.safetensors"))
    assert (info["basis"], info["trained_on"]) == ("shipped", {"day1": [5, 18]})
    assert "shipped basis" in caplog.text
    part = Store(HERE.store("day1", "embedding"))
    expected = Basis.load(SHIPPED)(plain)
    expected[14] = np.nan
    assert list(part.steps) == list(range(5, 25))
    np.testing.assert_allclose(
        part.read("embedding"), expected, atol=0.02 * np.nanmax(abs(expected))
    )


def test_no_basis_is_frozen_without_a_valid_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_plan({"pair": {"stop": 20}})
    write_store("pair", "track", range(20), {"valid": np.zeros(20, bool)})
    with pytest.raises(InputError, match="No step of pair is valid"):
        run_job("fit_basis")
    assert not HERE.model_file("default", "basis.safetensors").exists()
