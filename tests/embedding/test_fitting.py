import numpy as np
import pytest
from relative import HERE
from small_project import run_job, write_chunks, write_plan, write_store

from ethosplat.embedding.basis import SHIPPED, Basis, needs_resnet
from ethosplat.embedding.embedder import Embedder
from ethosplat.embedding.fitting import Batch, Source, choose_rows, fit_basis
from ethosplat.embedding.nuisances import encode
from ethosplat.errors import InputError
from ethosplat.project.groups import nuisance_problems
from ethosplat.project.plan import Plan
from ethosplat.store.arrays import Store, StoreWriter
from ethosplat.store.weights import load_info


def clouds(count, rng):
    """Thirty points that wobble about a body with its head at +x."""
    body = np.random.default_rng(0).normal(size=(30, 3)) * [12, 6, 6]
    body[0] = 45, 0, 0
    return body + rng.normal(0, 1, (count, 30, 3))


def batch(means, *rest):
    return Batch(means, np.ones(means.shape[:2]), *rest)


def told(basis, batches, facts):
    """Return the strongest correlation of any component with each fact."""
    rows = ({"means": b.means, "opacities": b.opacities} for b in batches)
    embedding = np.concatenate([Embedder(basis).stored(own, 150) for own in rows])
    both = np.column_stack([*facts, embedding])
    correlations = np.corrcoef(both[np.isfinite(embedding[:, 0])].T)
    return np.abs(correlations[: len(facts), len(facts) :]).max(axis=1)


def test_the_sample_is_even_valid_and_inside_the_training_steps(tmp_path):
    writer = StoreWriter(tmp_path / "track.zarr", range(100, 200))
    writer.append(valid=np.arange(100) % 2 == 1)
    writer.finish()
    sources = [
        Source(tmp_path, tmp_path / "track.zarr", range(100, n), "a") for n in (160, 101, 120)
    ]
    assert [list(rows) for rows in choose_rows(sources, 4)] == [[1, 21, 41], [], [1]]
    assert [len(rows) for rows in choose_rows(sources, 800)] == [30, 0, 10]


def test_fitting_skips_missing_steps_and_hides_each_rigs_heading():
    rng, batches = np.random.default_rng(0), []
    for rig, sign in (("a", 1), ("b", -1)):
        headings, means = rng.uniform(-np.pi, np.pi, 160), clouds(160, rng)
        # One leak is to the side, where a mirror image would cancel it.
        means[:, 0, 1] += 5 * sign * np.cos(headings)
        means[:, 0, 2] += 5 * np.sin(2 * headings)
        means[7] = np.nan
        batches.append(batch(means, headings, rig))
    waves = [np.cos(batches[0].headings), np.sin(2 * batches[0].headings)]
    blind = [own._replace(headings=0 * own.headings) for own in batches]
    assert told(fit_basis(blind, 1), batches[:1], waves).min() > 0.7
    assert told(fit_basis(batches, 1), batches[:1], waves).max() < 0.15
    batches[1].headings[:100] = np.nan
    assert fit_basis(batches, 1) is None


def test_a_pose_that_goes_with_the_heading_by_chance_is_still_told():
    rng = np.random.default_rng(0)
    # Each of 16 bouts has its pose and its heading, of which the reconstruction leaks a little.
    headings = rng.uniform(0, 7, 16).repeat(20)
    pose = rng.normal(size=16).repeat(20) + 0.7 * np.cos(headings)
    means = clouds(320, rng)
    means[:, :10, 2] += 12 * pose[:, None]
    means[:, 20:, 0] += 2 * np.cos(headings)[:, None]
    batches = [batch(means, headings, "a")]
    assert abs(np.corrcoef(pose, np.cos(headings))[0, 1]) > 0.3
    assert told(fit_basis(batches, 1), batches, [pose]) > 0.9


def test_an_animal_that_never_moves_gives_a_finite_basis():
    basis = fit_basis(
        [batch(clouds(1, np.random.default_rng(0)).repeat(256, 0), np.ones(256), "a")], 1
    )
    assert basis.weights.shape == (1153, 50) and np.isfinite(basis.weights).all()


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
        means = clouds(80, rng)
        means[:, 0, 0] += 15 * day[0]
        means[:, 0, 2] *= 8
        batches.append(batch(means * size / 25, rng.uniform(0, 7, 80), "a", [day, size]))
    pose = np.concatenate([own.means[:, 0, 2] for own in batches])
    facts = [days[:, 0].repeat(80), sizes.repeat(80), pose]
    unnamed = [own._replace(nuisances=()) for own in batches]
    assert told(fit_basis(unnamed, 1), batches, facts).min() > 0.7
    day, size, pose = told(fit_basis(batches, 1), batches, facts)
    assert max(day, size) < 0.1 and pose > 0.7


@pytest.mark.parametrize(
    ("steps", "method", "origin", "stride"),
    [(20, "fast", "shipped", 3), (420, "fast", "fitted", 3), (420, "exact", "fitted", 1)],
)
def test_a_recording_is_embedded_with_its_own_basis_or_else_the_shipped_one(
    steps, method, origin, stride, tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    arrays = {"means": clouds(steps, rng).astype("f2"), "opacities": np.ones((steps, 30))}
    for array in arrays.values():
        array[14] = np.nan
    track = {"valid": np.arange(steps) != 14, "heading_deg": rng.uniform(0, 360, steps)}
    recordings, settings = {"day1": {"start": 5, "stop": 5 + steps}}, {"method": method}
    write_plan(recordings, chunk_steps=steps * 3 // 5, embedding=settings | {"view_size": 96})
    write_chunks("day1", "splats", arrays, extent_mm=150)
    write_store("day1", "track", range(5, 5 + steps), track)
    run_job("fit_basis")
    for chunk in "10":
        run_job(f"embed/day1/{chunk}")
    run_job("seal/day1/embedding")

    info = load_info(file := HERE.basis("default"))
    assert (info["basis"], info["stride"]) == (origin, stride) and not needs_resnet(file)
    assert info["trained_on"] == {"day1": [5, 5 + steps * 13 // 20]}
    assert ("shipped basis" in caplog.text) == (origin == "shipped")
    basis, stored = Basis.load(file), Store(HERE.store("day1", "embedding"))
    assert np.array_equal(basis.weights, Basis.load(SHIPPED).weights) == (origin == "shipped")
    assert stored.attributes["embedding_method"] == method
    assert list(stored.steps) == list(range(5, 5 + steps))
    embedding = stored.read("embedding")
    assert np.flatnonzero(np.isnan(embedding).any(1)).tolist() == [14]
    np.testing.assert_allclose(embedding, Embedder(basis).stored(arrays, 150), atol=1e-3)


def test_no_basis_is_frozen_without_a_valid_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_plan({"pair": {"stop": 20}})
    write_store("pair", "track", range(20), {"valid": np.zeros(20, bool)})
    with pytest.raises(InputError, match="No step of pair is valid"):
        run_job("fit_basis")
    assert not HERE.model_file("default", "basis.safetensors").exists()
