import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.regression.linear_model import OLS

from ethosplat import InputError, compare_table
from ethosplat.compare.primary import find_primary

K = np.arange(16)
KO = K >= 8


def sheet(**columns):
    return pd.DataFrame({"genotype": np.where(KO, "ko", "wt")} | columns)


def noise(seed, rows=16, measures=1):
    return np.random.default_rng(seed).normal(size=(rows, measures))


def compared(values, metadata, **design):
    return compare_table(pd.DataFrame(values), metadata, **design)


@pytest.mark.parametrize("name", ["cage", "Cage", "LITTER", "cage_id", "Home cage"])
def test_shared_cages_are_allowed_for_by_default(name):
    values = 0.1 * noise(0) + np.array([[0], [1], [1.5], [3]])[K // 4]
    metadata = sheet(**{name: K // 4})
    (test,) = compared(values, metadata).itertuples()
    means = values.reshape(2, 2, 4).mean(axis=2)
    assert (test.column, test.finding) == ("genotype", False)
    assert [test.freedom, test.p] == pytest.approx([2, stats.ttest_ind(*means).pvalue])
    assert compared(values, metadata, factors="genotype", random_effects=[])["finding"].all()


def test_cages_that_nobody_shares_change_nothing():
    values = noise(0, measures=3)
    with pytest.warns(UserWarning, match="By cage: It was not tested"):
        apart = compared(values, sheet(cage=K))
    pd.testing.assert_frame_equal(apart, compared(values, sheet()))


def test_mixed_cages_find_what_their_spread_would_hide():
    values = noise(0) + 3 * KO[:, None] + 10 * noise(1, 4)[K % 4]
    assert compared(values, sheet(cage=K % 4))["finding"].all()
    assert not compared(values, sheet())["finding"].any()


def test_the_cage_as_the_unit_compares_the_cages_means():
    cage = np.repeat(range(8), [1, 3, 2, 2, 3, 1, 2, 2])
    values = pd.DataFrame(noise(0, measures=3))
    found = compared(values, sheet(cage=cage), unit="cage")
    means = compared(values.groupby(cage).mean(), sheet()[::2].reset_index(drop=True))
    pd.testing.assert_frame_equal(found, means)


def test_covariates_give_the_analysis_of_covariance():
    weight, male = 25 + 3 * KO + noise(1)[:, 0], np.isin(K, [0, 1, 2, 8, 9, 10, 11, 12])
    values = noise(0) + (4 * weight + male)[:, None]
    metadata = sheet(Weight=weight, sex=np.where(male, "m", "F"))
    (test,) = compared(values, metadata, covariates=["sex", "weight"]).itertuples()
    theirs = OLS(values, np.c_[KO, weight, male, np.ones(16)]).fit()
    assert [test.difference_low, test.difference_high] == pytest.approx(theirs.conf_int()[0])
    assert [test.p, test.freedom] == pytest.approx([theirs.pvalues[0], 12])
    assert test.mean_second - test.mean_first == pytest.approx(test.difference)
    assert not test.finding and compared(values, sheet())["finding"].all()


def test_an_interaction_is_the_difference_of_differences_and_the_factor_their_mean():
    male = np.isin(K, [0, 1, 2, 8, 9, 10, 11, 12])
    values = noise(0) + 9 * (KO & male)[:, None]
    metadata = sheet(sex=np.where(male, "m", "f"))
    found = compared(values, metadata, interactions=[["genotype", "sex"]])
    gene, sex, both = found.itertuples()
    x, z = KO - 0.5, 0.5 - male
    theirs = OLS(values, np.c_[x, -z, x * z, np.ones(16)]).fit()
    assert [gene.difference, -sex.difference, both.difference] == pytest.approx(theirs.params[:3])
    assert found["p"].tolist() == pytest.approx(theirs.pvalues[:3])
    assert (both.across, both.first_level, both.finding) == ("sex", "m", True)
    assert both.at_first_level == pytest.approx(values[KO & male].mean() - values[:3].mean())
    assert both.p_all_columns == pytest.approx(3 * both.p_corrected)


def test_days_give_the_split_plot_analysis():
    animal, day = K.repeat(3), np.tile([10, 1, 2], 16)
    values = noise(0, 48) + 3 * noise(1)[animal] + 8 * (KO[animal] & (day == 10))[:, None]
    metadata = sheet().iloc[animal].assign(animal=animal, day=day).reset_index(drop=True)
    gene, *days, second, tenth = compared(values, metadata, repeated="day").itertuples()
    table = values.reshape(2, 8, 3)
    assert gene.p == pytest.approx(stats.ttest_ind(*table.mean(axis=2)).pvalue)
    assert [(test.first, test.second) for test in days] == [("1", "2"), ("1", "10")]
    assert tenth.p == pytest.approx(stats.ttest_ind(*(table[..., 0] - table[..., 1])).pvalue)
    assert (second.finding, tenth.finding, tenth.second_level) == (False, True, "10")
    assert tenth.p_corrected >= 2 * tenth.p


def test_a_missed_day_is_not_taken_for_a_difference():
    animal, day = K.repeat(2), np.tile([1, 2], 16)
    kept = ~(np.isin(animal, range(8, 14)) & (day == 2))
    values = (0.3 * noise(0, 32) + 20 * day[:, None])[kept]
    metadata = sheet().iloc[animal].assign(animal=animal, day=day)[kept].reset_index(drop=True)
    gene = compared(values, metadata, repeated="day").iloc[0]
    assert abs(gene["difference"]) < 0.5 and not gene["finding"]


def test_primary_measures_are_corrected_among_themselves_and_alone_give_findings():
    values = pd.DataFrame(noise(3, measures=60)).add_prefix("m")
    values.loc[KO, ["m0", "m1"]] += [1.5, 9]
    for metadata in (sheet(), sheet(cage=K % 4)):
        every = compared(values, metadata).set_index("measure")
        found = compared(values, metadata, primary=["M0", "m2"]).set_index("measure")
        assert every.index[every["finding"]].tolist() == ["m1"]
        assert found.index[found["finding"]].tolist() == ["m0"]
        assert 2 <= found["p_all_columns"]["m0"] / found["p"]["m0"] < 4
        assert found["p_all_columns"]["m1"] < 0.05 and not found["primary"]["m1"]
        assert found["difference"].tolist() == pytest.approx(every["difference"].tolist())


def test_a_model_finds_nothing_in_a_few_tied_values():
    values = np.full((16, 1), np.nan)
    values[[0, 1, 8, 9], 0] = 0, 0, 100, 100
    (test,) = compared(values, sheet(age=K % 3), covariates="age").itertuples()
    assert (test.p, test.n_first) == (0, 2) and test.p_corrected > 0.1


def test_a_model_does_not_take_a_small_wide_group_for_a_different_one():
    rng, metadata = np.random.default_rng(0), sheet(genotype=K < 4, sex=K % 2)
    naive = found = 0
    for _ in range(25):
        tests = compared(rng.normal(0, 1 + 2 * (K < 4), (30, 16)).T, metadata, covariates="sex")
        naive += (tests["p"] <= 0.05 / 30).any()
        found += tests["finding"].any()
    assert found <= 3 and naive >= 10


@pytest.mark.parametrize(
    ("columns", "design", "words"),
    [
        ({"cage": K // 8}, {}, "cannot be told from one between their cages"),
        ({"cage": K // 8}, {"unit": "cage"}, "two or more cages each"),
        ({"sex": np.where(KO, "m", "f")}, {"covariates": "sex"}, "sex gives the group away"),
        ({"tag": [f"t{k}" for k in K]}, {"covariates": "tag"}, "tag gives the group away"),
        ({"sex": K < 4}, {"interactions": ["genotype", "sex"]}, "each combination takes two"),
    ],
)
def test_a_design_that_cannot_be_estimated_says_why(columns, design, words):
    with pytest.warns(UserWarning) as warned:
        found = compared(noise(0), sheet(**columns), **design)
    assert any(words in str(warning.message) for warning in warned)
    assert not (found["across"] != "").any() and len(found) == 2 * ("interactions" in design)


def test_empty_cells_are_noted():
    weight, cage = np.where(K == 3, np.nan, noise(1)[:, 0]), np.where(K == 9, None, K // 2)
    found = compared(noise(0), sheet(weight=weight, cage=cage), covariates="weight")
    assert found.attrs["notes"]["genotype"][0] == "Left out, for having no weight: 3."
    assert "Taken to share no cage, since none is given: 9." in found.attrs["notes"]["genotype"]
    assert found[["n_first", "n_second"]].to_numpy().tolist() == [[7, 8]]


def test_names_and_cells_are_never_a_formula():
    column, cells = "exit(1) + c(x) ~ *", np.where(K % 2, "__import__('os')", "a:b")
    odd = compared(noise(0), sheet(**{column: cells}), interactions=["genotype", column])
    usual = compared(noise(0), sheet(sex=K % 2), interactions=["genotype", "sex"])
    assert odd["p"].tolist() == usual["p"].tolist()


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ({"factors": ["genotpye"]}, "`factors` names `genotpye`.*Did you mean `genotype`"),
        ({"covariate": ["weight"]}, "`covariate` is not a setting. Did you mean `covariates`"),
        ({"covariates": ["weight"]}, "holds numbers, but '20 g' for 0"),
        ({"interactions": ["genotype*weight"]}, "pairs of two different columns"),
        ({"unit": "genotype", "factors": "genotype"}, "also to be tested"),
        ({"repeated": "animal"}, "only tells whose recording"),
        ({"primary": "1"}, "no measure. The nearest are `0`"),
    ],
)
def test_a_faulty_design_is_refused(design, words):
    with pytest.raises(InputError, match=words):
        compared(noise(0), sheet(weight=[f"{20 + k} g" for k in K]), **design)


MEASURES = [
    ("posture", "spine curvature (degrees)"),
    ("time budget (%)", "rear"),
    ("bout length (s)", "rear"),
    ("transitions (%)", "rear → walk"),
    ("transitions (%)", "walk → rear"),
]


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("Spine Curvature", 0),
        ("spine_curvature (Degrees)", 0),
        ("posture: spine curvature", 0),
        ("time budget: rear", 1),
        ("rear bout length", 2),
        ("walk -> rear", 4),
    ],
)
def test_a_primary_measure_may_be_named_loosely(name, number):
    assert find_primary([name], MEASURES, "") == [MEASURES[number]]


def test_unknown_and_ambiguous_measures_are_refused_together():
    with pytest.raises(InputError) as refusal:
        find_primary(["rear", "spine curvatur", "spine curvature (mm)"], MEASURES, "It names")
    several, *unknown = str(refusal.value).splitlines()
    assert "Choose: `time budget (%): rear`, `bout length (s): rear`." in several
    assert len(unknown) == 2 and all("are `posture: spine curvature" in line for line in unknown)


@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_any_design_gives_sound_tests_or_none(seed):
    rng = np.random.default_rng(seed)
    rows, counts = rng.integers(8, 40), {"genotype": 2, "sex": 2, "cage": 5, "litter": 4}
    animal = rng.integers(12, size=rows)
    metadata = pd.DataFrame({c: rng.integers(n, size=12)[animal] for c, n in counts.items()})
    metadata = metadata.assign(day=rng.integers(3, size=rows), weight=rng.normal(size=rows))
    metadata = metadata.mask(rng.random(metadata.shape) < 0.03).assign(animal=animal)
    values = np.c_[rng.lognormal(size=(rows, 2)), rng.random(rows) < 0.2, np.ones(rows)]
    values = np.c_[values, 50 * metadata["genotype"] + values[:, 0], np.full(rows, np.nan)]
    options = {"covariates": ["weight"], "interactions": ["genotype", "sex"], "unit": "cage"}
    design = {
        key: own for key, own in (options | {"repeated": "day"}).items() if rng.random() < 0.4
    }
    values[rng.random(values.shape) < 0.15] = np.nan
    found = compared(values, metadata, factors="genotype", **design)
    known = found.dropna(subset="p")
    assert "5" not in set(known["measure"]) and (known[known["measure"] == "3"]["p"] == 1).all()
    assert (known["p"] <= known["p_corrected"] + 1e-12).all()
    assert (known["difference_low"] <= known["difference_high"]).all()
    assert found["finding"].tolist() == (found["p_all_columns"] <= 0.05).tolist()


def test_a_few_wide_cages_are_not_taken_for_a_different_group():
    rng, mice = np.random.default_rng(0), np.arange(18)
    metadata, naive, found = pd.DataFrame({"group": mice < 6, "cage": mice // 2}), 0, 0
    for _ in range(25):
        values = rng.normal(size=(18, 30)) + rng.normal(size=(9, 30))[mice // 2]
        tests = compared(values * np.where(mice < 6, 3, 1)[:, None], metadata)
        naive += (tests["p"] <= 0.05 / 30).any()
        found += tests["finding"].any()
    assert found <= 2 and naive >= 6


def twice(metadata, **columns):
    """Give each of a sheet's animals two rows."""
    return metadata.iloc[K.repeat(2)].assign(animal=K.repeat(2), **columns).reset_index(drop=True)


@pytest.mark.parametrize("column", ["cage", "rig"])
def test_a_number_that_is_a_name_gets_no_slope(column):
    values = noise(0) + np.array([[0], [9], [9], [0]])[K % 4]
    found = [
        compared(values, sheet(**{column: names[K % 4]}), covariates=column)
        for names in (np.arange(4), np.array(list("abcd")), np.array(["1", "2a", "3b", "4c"]))
    ]
    assert [tests["freedom"][0] for tests in found] == pytest.approx([11] * 3)


def test_numbered_cages_of_one_genotype_are_no_covariate():
    with pytest.warns(UserWarning, match="cage gives the group away"):
        assert compared(noise(0), sheet(cage=K // 4), covariates="cage").empty


@pytest.mark.parametrize("pair", [("genotype", "day"), ("day", "genotype")])
def test_cages_are_the_evidence_for_a_change_that_differs_by_genotype(pair):
    metadata = twice(sheet(cage=K // 4), day=np.tile([1, 2], 16))
    shifts = np.array([[0, 0], [9, 10], [4, 5.5], [-7, -4]])
    values = 0.1 * noise(0, 32) + noise(1).repeat(2, 0) + shifts[K // 4].reshape(32, 1)
    test = compared(values, metadata, interactions=pair).iloc[-1]
    changes = np.diff(values.reshape(2, 2, 4, 2)).mean(axis=(2, 3))
    assert [test["freedom"], test["p"]] == pytest.approx([2, stats.ttest_ind(*changes).pvalue])
    assert (test["across"], test["finding"]) == (pair[1], False)


def test_cages_are_the_evidence_for_a_day_but_animals_for_a_drug():
    metadata = twice(pd.DataFrame({"cage": K // 4}), day=np.tile([1, 2], 16))
    shifts = np.array([[0, 0], [9, 10], [4, 5.5], [-7, -4]])
    values = 0.1 * noise(0, 32) + noise(1).repeat(2, 0) + shifts[K // 4].reshape(32, 1)
    changes = np.diff(values.reshape(4, 4, 2))[..., 0]
    day = compared(values, metadata, repeated="day")
    drug = compared(values, metadata.rename(columns={"day": "drug"}))
    assert day["p"].item() == pytest.approx(stats.ttest_1samp(changes.mean(axis=1), 0).pvalue)
    assert drug["p"].item() == pytest.approx(stats.ttest_1samp(changes.ravel(), 0).pvalue)


@pytest.mark.parametrize("design", [{"unit": "cage"}, {"repeated": "day"}])
def test_a_cage_need_be_given_only_once_for_an_animal(design):
    full = twice(sheet(cage=K // 2), day=np.tile([1, 2], 16))
    once = full.assign(cage=full["cage"].where(full["day"] == 1))
    found = [compared(noise(0, 32), own, factors="genotype", **design) for own in (full, once)]
    pd.testing.assert_frame_equal(*found)
    assert found[0].attrs == found[1].attrs


def test_an_interaction_counts_all_of_each_groups_animals():
    found = compared(noise(0), sheet(sex=K % 8 < 3), interactions=["genotype", "sex"])
    assert found[["n_first", "n_second"]].iloc[-1].tolist() == [8, 8]


def test_cages_are_compared_if_nothing_else_is():
    housing = np.where(KO, "enriched", "bare")
    found = [compared(noise(0), pd.DataFrame({name: housing})) for name in ("cage", "housing")]
    pd.testing.assert_frame_equal(*(tests.drop(columns="column") for tests in found))


def test_cages_that_hold_both_groups_are_pointed_out():
    def notes(**columns):
        return " ".join(compared(noise(0), sheet(**columns)).attrs["notes"]["genotype"])

    assert "several groups share the cage 0, 1, 2, 3." in notes(cage=K % 8 // 2)
    assert "several groups" not in notes(cage=K // 2)


def test_a_tables_rows_are_not_taken_for_animals_when_they_are_sessions():
    metadata = twice(sheet(), day=np.tile([1, 2], 16))
    usual = compared(noise(0, 32), metadata, factors="genotype")
    indexed = metadata.set_index("animal")
    found = compared(pd.DataFrame(noise(0, 32), indexed.index), indexed, factors="genotype")
    pd.testing.assert_frame_equal(found, usual)
    with pytest.raises(InputError, match="`repeated` needs a column `animal`"):
        compared(noise(0, 32), metadata.drop(columns="animal"), repeated="day")


@pytest.mark.parametrize(("size", "ways"), [(4, 6), (2, 70)])
def test_a_measure_without_spread_is_no_surer_than_the_cages_allow(size, ways):
    (test,) = compared(1.0 * KO, sheet(cage=K // size)).itertuples()
    assert (test.p, test.finding) == (pytest.approx(2 / ways), size == 2)
