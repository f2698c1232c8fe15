from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from relative import HERE
from small_project import BEHAVIORS, FPS, acted, schedule, write_plan, write_store

from ethosplat.compare import columns, comparison
from ethosplat.compare.confounds import find_confounds
from ethosplat.measurements import eligibility
from ethosplat.measurements.bodies import BODY, BUILD, VOLUME, body_measures
from ethosplat.measurements.table import Measurements
from ethosplat.measurements.tally import (
    BUDGET,
    LENGTH,
    MOTION,
    RATE,
    TRANSITION,
    measures,
    tally,
)
from ethosplat.morphology.surface import MEASURES
from ethosplat.project.plan import Plan
from ethosplat.store.schema import EXCLUDED, NOT_FOUND


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tallied(found, seed=0, **changes):
    track = acted(np.maximum(found, 0), seed, found >= 0)[0] | changes
    arrays = {"behavior": found, "motif": found, "reason": NOT_FOUND * (found < 0)} | track
    store = SimpleNamespace(read=arrays.get, attributes={"behaviors": BEHAVIORS, "motifs": 4})
    return tally(
        store, SimpleNamespace(read={"height_mm": track["hull_height_mm"]}.get), store, FPS
    )


def planned(rows, excluded=()):
    notes = {
        name: {"animal": animal or name, "anonymous": not animal, "metadata": metadata}
        for name, (animal, metadata) in rows.items()
    }
    write_plan({name: {"stop": 1} for name in rows}, notes)
    plan = Plan.load(HERE)
    return plan.model_copy(
        update={"recordings": {n: r for n, r in plan.recordings.items() if n not in excluded}}
    )


def measured(plan, tallies, bodies=None):
    rows = {n: measures(tallies[n], BEHAVIORS, ()) | (bodies or {}).get(n, {}) for n in tallies}
    whole = pd.DataFrame(rows).T.loc[list(plan.recordings)]
    whole.columns.names = ["family", "measure"]
    reasons = eligibility.left_out(plan, tallies)
    return Measurements(reasons, tallies, BEHAVIORS, (), whole, None, 1, None)


def compare(plan, column, tallies, bodies=None):
    return comparison.compare(plan, column, measured(plan, tallies, bodies))


def compare_columns(plan, tallies):
    return columns.compare_columns(plan, measured(plan, tallies))


def test_measures_have_their_values_and_invalid_time_counts_for_nothing():
    # The brief gap is bridged. A bout that the long one or an end cuts counts as half.
    found = np.repeat([0, 1, -1, 1, 3, 1, -1, 3], [15, 14, 1, 15, 45, 16, 30, 15])
    own = tallied(
        found, speed_mm_s=np.where(found == 3, 100.0, 0), heading_deg=50.0 * np.arange(151) % 360
    )
    values = measures(own, BEHAVIORS, motifs=())
    assert (own.steps, own.excluded_steps) == (151, 31)
    assert [values[BUDGET, name] for name in BEHAVIORS] == pytest.approx([12.5, 37.5, 0, 50])
    lengths = [values[LENGTH, name] for name in BEHAVIORS]
    assert lengths == pytest.approx([1 / 0.5, 46 / 15 / 1.5, np.nan, 4 / 1], nan_ok=True)
    assert values[RATE, "rear"] == pytest.approx(2 / (121 / 15) * 60)
    assert values[TRANSITION, "rear → walk"] == 100 and values[TRANSITION, "walk → groom"] == 0
    assert np.isnan(values[TRANSITION, "still → walk"])
    assert values[MOTION, "speed (mm/s)"] == pytest.approx(50)
    assert values[MOTION, "turning (degrees/s)"] == pytest.approx(750, rel=0.02)


def test_a_camera_that_one_group_lacks_is_named_as_another_explanation():
    plan = planned({f"r{k}": (f"m{k}", {"genotype": "ko" if k < 4 else "wt"}) for k in range(8)})
    for k in range(4):
        plan.recordings[f"r{k}"].ignored = ["top"]
    tallies = {name: tallied(np.arange(120) // 30, k) for k, name in enumerate(plan.recordings)}
    (found,) = compare_columns(plan, tallies)
    assert (found.column, found.equivalent) == ("genotype", ("rig",))


def test_steps_weigh_by_their_time_and_a_pause_is_no_part_of_a_bout():
    time_s = np.r_[np.arange(30) / 30, 1 + np.arange(30) / 15, 600 + np.arange(15) / 15]
    values = measures(tallied(np.repeat([0, 1], [30, 45]), time_s=time_s), BEHAVIORS, ())
    assert values[BUDGET, "groom"] == pytest.approx(25)


def test_worse_tracking_changes_neither_the_length_nor_the_rate_of_bouts():
    rng = np.random.default_rng(0)
    found = np.repeat(np.arange(1200) % 2, rng.exponential(60, 1200).astype(int) + 15)
    gaps = np.repeat(np.arange(4000) % 2, rng.exponential([60, 20], (2000, 2)).ravel().astype(int))
    whole, cut = (
        measures(tallied(own), BEHAVIORS, ())
        for own in (found, np.where(gaps[: len(found)], -1, found))
    )
    assert whole[LENGTH, "groom"] == pytest.approx(5, rel=0.05)
    for measure in ((LENGTH, "groom"), (RATE, "groom")):
        assert cut[measure] == pytest.approx(whole[measure], rel=0.05)


@pytest.fixture
def animals():
    """Tallies of eight usual animals, and of eight that rear in place of half their stillness."""
    made = []
    for seed in range(16):
        rng = np.random.default_rng(seed)
        bouts = rng.choice(
            4, 120, p=[0.25, 0.25, 0.25, 0.25] if seed < 8 else [0.25, 0.4, 0.1, 0.25]
        )
        made.append(tallied(bouts.repeat(8), seed))
    return made


def test_groups_are_compared_by_animal(animals):
    spellings = ["wt", "WT "] * 4 + ["ko"] * 8
    rows = {f"r{k}": (f"m{k}", {"gene": g, "weight": f"2{k},5"}) for k, g in enumerate(spellings)}
    rows |= {"lost": ("m99", {"gene": "ko"}), "unknown": ("m98", {"gene": "NA"})}
    tallies = {f"r{k}": own for k, own in enumerate(animals)} | {"unknown": animals[0]}
    plan = planned(rows, ["lost"])
    found = compare(plan, "gene", tallies)
    assert found.groups.to_numpy().tolist() == [["wt", 8, 8, 0, 7680, 0], ["ko", 8, 8, 1, 7680, 0]]
    budgets = found.findings[found.findings["family"] == BUDGET].set_index("measure")
    assert sorted(budgets.index) == ["rear", "still"]
    assert budgets["difference_low"]["rear"] < 15 < budgets["difference_high"]["rear"]
    assert "median" in compare(plan, "weight", tallies).notes[0]

    # The same recordings, from two animals a group, are no evidence.
    few = planned(
        {
            name: (f"M{k // 4}".lower() if k % 2 else f"M{k // 4}", rows[name][1])
            for k, name in enumerate(list(rows)[:16])
        }
    )
    found = compare_columns(few, tallies)[0]
    assert len(found.values) == 4 and found.findings.empty
    assert "too few animals" in found.notes[0]

    paired = planned({f"r{k}": (f"m{k % 8}", {"drug": "ab"[k // 8]}) for k in range(16)})
    found = compare(paired, "drug", tallies)
    assert found.tests["p"].min() == 2 / 256 and "with themselves" in found.notes[0]

    three = planned(
        {
            f"r{k}": (f"m{k}", {"dose": "0123"[min(k // 5, 3)] + ".0" * (k % 5 == 1)})
            for k in range(16)
        }
    )
    found = compare(three, "dose", tallies)
    assert (
        found.tests["p_corrected"].min() >= 3 * 2 / 252 and "under two animals: 3" in found.notes[0]
    )

    assert len(found.values) == 15

    alone = planned({f"r{k}": (f"m{k}", {"note": f"x{k}"}) for k in range(16)})
    assert "has 0" in compare(alone, "note", tallies).notes[0]


def test_recordings_of_unnamed_animals_are_never_compared(animals):
    tallies = {f"r{k}": own for k, own in enumerate(animals)}
    rows = {f"r{k}": ("", {"gene": "ab"[k // 8]}) for k in range(16)}
    assert compare(planned(rows), "gene", tallies).tests.empty
    rows |= {f"r{k}": (f"m{k}", rows[f"r{k}"][1]) for k in range(1, 16)}
    found = compare(plan := planned(rows), "gene", tallies)
    assert found.groups[["animals", "excluded_recordings"]].to_numpy().tolist() == [[7, 1], [8, 0]]
    assert eligibility.left_out(plan, tallies) == {"r0": eligibility.ANONYMOUS}


def test_a_recording_with_little_valid_time_does_not_count(animals):
    found, steps = schedule(960, 0), np.arange(960)
    tallies = {f"r{k}": own for k, own in enumerate(animals)} | {
        "r0": tallied(np.where(steps == 5, found, -1)),
        "r1": tallied(np.where(steps < 400, found, -1)),
        "r2": tallied(np.where(steps < 400, found, -1), reason=EXCLUDED * (steps >= 400)),
        "r3": tallied(found[:60]),
    }
    plan = planned({f"r{k}": (f"m{k}", {"gene": "ab"[k // 8]}) for k in range(16)})
    lost = dict.fromkeys(["r0", "r1"], eligibility.MOSTLY_LOST)
    assert eligibility.left_out(plan, tallies) == lost | {"r3": eligibility.TOO_SHORT}
    values = compare(plan, "gene", tallies).values
    assert values.loc["a"].index.tolist() == ["m2", "m4", "m5", "m6", "m7"]


def test_columns_that_split_alike_are_one_test_and_the_number_of_columns_counts(animals):
    def cells(k):
        return {
            "gene": "ab"[k // 8],
            "room": "21"[k // 8],
            "rack": f"c{k // 4}",
            "sex": "fm"[k % 2],
        }

    plan = planned({f"r{k}": (f"m{k}", cells(k) | {"species": "mouse"}) for k in range(16)})
    tallies = {f"r{k}": own for k, own in enumerate(animals)}
    gene, rack, sex = compare_columns(plan, tallies)
    assert (gene.equivalent, rack.column, sex.notes) == (("room",), "rack", [])
    assert "gene, room split the animals in the same way" in gene.notes[0]
    assert "go with rack" in gene.notes[1]
    best = gene.findings.iloc[0]
    # Racks are too small to count, and the test of whole posture takes a fifth of the level.
    assert best["p_all_columns"] == pytest.approx(2 * best["p_corrected"] / 0.8)
    assert gene.whole_posture_factor == pytest.approx(2 / 0.2)
    assert gene.findings["p_corrected"].max() <= 0.05 / 2


def test_a_column_counts_only_if_it_could_give_a_finding(animals):
    tallies = {f"r{k}": animals[2 * k] for k in range(8)}

    def gene(other):
        rows = {f"r{k}": (f"m{k}", {"gene": "ab"[k // 4], "other": other[k]}) for k in range(8)}
        return compare_columns(planned(rows), tallies)[0]

    tests = gene("wxyz" * 2).tests
    assert tests["p_all_columns"].min() == tests["p_corrected"].min() < 0.1
    assert "among 2 columns: the corrected p cannot fall below 0.057" in gene("fm" * 4).notes[0]


def test_bodies_are_compared_without_collapsed_dimensions_or_unknown_steps(animals):
    rng, bodies, rows = np.random.default_rng(0), {}, {}
    for k in range(18):
        codes = rng.normal([0, 5 * (k % 2), 9 * (k % 2), 0], 1, (50, 4))
        codes[: 50 if k == 17 else 5] = np.nan
        plain = dict.fromkeys([*MEASURES, "volume_mm3"], 80 + codes[:, 0])
        store = SimpleNamespace(
            read=({"build_code": codes} | plain).get, attributes={"live_build": [0, 1]}
        )
        bodies[f"r{k}"], rows[f"r{k}"] = (
            body_measures(store, store),
            (f"m{k % 16}", {"g": "ab"[k % 2]}),
        )
    tallies = {f"r{k}": animals[k % 16 // 2] for k in range(18)}
    found = compare(planned(rows), "g", tallies, bodies)
    assert found.findings[["family", "measure"]].to_numpy().tolist() == [[BUILD, "build 2"]]
    volumes = [bodies[name][BODY, VOLUME] for name in ("r0", "r16", "r1")]
    assert found.values[BODY, VOLUME][:2].tolist() == [np.mean(volumes[:2]), volumes[2]]


def test_the_confounds_that_an_embedding_holds_are_found_and_no_others():
    rng, rows = np.random.default_rng(0), {}
    for k in range(16):
        track, embedding = acted(schedule(240, k), k // 2, identity=0)
        embedding += rng.normal(size=embedding.shape)
        embedding[:, 0] += 8 * (k // 2 % 2)
        embedding[:, 1] += np.cbrt(np.median(track["hull_volume_mm3"]))
        write_store(
            f"r{k}", "track", range(240), {n: track[n] for n in ("valid", "hull_volume_mm3")}
        )
        write_store(f"r{k}", "embedding", range(240), {"embedding": embedding})
        rows[f"r{k}"] = f"m{k // 2}", {"coat": "ab"[k // 2 % 2], "drug": "xy"[k % 2], "id": f"n{k}"}
    found = {confound.name: confound for confound in find_confounds(planned(rows))}
    assert found["column coat"].score > 0.9 and found["measured size"].score > 0.6
    assert found["identity"].score > 2 * found["identity"].chance == 0.25
    for name in ("column drug", "day, among an animal's recordings"):
        assert abs(found[name].score - 0.5) < 0.08 and found[name].chance == 0.5
    assert found["column id"].score is None
