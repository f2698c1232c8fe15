import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.together import DESIGNS, caged, draw, filmed, round_robins, sheet
from support.together import tests_of as compared_in

from ethosplat import compare_table
from ethosplat.compare.comparison import compare_by
from ethosplat.compare.study import Study
from ethosplat.project.design import ComparisonsConfig


def noise(rows, seed=0, measures=1):
    return np.random.default_rng(seed).normal(size=(len(rows), measures))


def by_group(rows, seed=1):
    return noise(rows, seed)[pd.factorize(rows["together"])[0]]


def compared(values, rows, **design):
    return compare_table(pd.DataFrame(values), rows, **{"factors": "genotype"} | design)


def notes(tests):
    return " ".join(tests.attrs["notes"]["genotype"])


@pytest.mark.parametrize(
    "design",
    [{}, {"random_effects": []}, {"unit": "together"}, {"random_effects": "together"}],
)
def test_pairs_of_one_genotype_are_compared_as_pairs(design):
    rows = sheet(filmed(ww=4, kk=4))
    values = noise(rows, measures=3) + 3 * by_group(rows)
    means = pd.DataFrame(values).groupby(np.arange(16) // 2).mean()
    alone = compared(means, rows[["genotype"]][::2].reset_index(drop=True))
    pd.testing.assert_frame_equal(compared(values, rows, **design), alone)


def test_together_is_no_factor_unless_it_is_named_as_one():
    rows = sheet(filmed(ww=4, kk=4))
    assert set(compared(noise(rows), rows, factors=[])["column"]) == {"genotype"}
    rows = pd.DataFrame({"together": ["yes", "no"] * 5})
    assert compared(noise(rows), rows, factors="together")["n_first"].item() == 5


@pytest.mark.parametrize("opposed", [False, True])
@pytest.mark.parametrize("covariate", [False, True])
def test_a_wild_type_is_compared_with_its_own_partner(opposed, covariate):
    rows = sheet(filmed(wk=8))
    values = noise(rows) + 5 * by_group(rows) * np.resize([1, -1 if opposed else 1], (16, 1))
    if covariate:
        rows["sex"] = np.repeat(["f", "m"], 8)
    (test,) = compared(values, rows, covariates=["sex"] * covariate).itertuples()
    paired = stats.ttest_rel(values[1::2, 0], values[::2, 0])
    assert [test.difference_low, test.difference_high] == pytest.approx(
        list(paired.confidence_interval()), rel=1e-4
    )


def test_each_stratum_of_pairs_over_days_has_its_own_error():
    design = DESIGNS["the same, opposed, on 2 days"]
    values = draw(design, np.random.default_rng(0), 1)
    p = compared_in(design, values).set_index(["column", "across"])["p"]
    cube, change = values.reshape(10, 2, 2), np.array([-1, 1])  # pairs, days and genotypes
    for key, each in {
        ("genotype", ""): cube.mean(1) @ change,
        ("day", ""): cube.mean(2) @ change,
        ("genotype", "day"): cube @ change @ change,
    }.items():
        assert p[key] == pytest.approx(stats.ttest_1samp(each, 0).pvalue, rel=1e-3)


def test_pairs_in_cages_are_as_many_as_their_cages():
    rows = caged(sheet(filmed(ww=6, kk=6)), 4)
    values = noise(rows) + 4 * noise(rows, 2)[rows["cage"]]
    (test,) = compared(values, rows).itertuples()
    cages = values.reshape(2, 3, 4).mean(2)
    assert [test.freedom, test.p] == pytest.approx([4, stats.ttest_ind(*cages).pvalue], rel=1e-4)
    assert compared(values, rows, unit="cage")["n_first"].item() == 3


def test_company_is_not_taken_for_genotype():
    rows = sheet(filmed(w=8, ww=2, k=2, kk=8))
    values = noise(rows) + 20 * rows[["together"]].notna().to_numpy()
    assert abs(compared(values, rows)["difference"].item()) < 2
    assert compared(values, rows.drop(columns="together"))["difference"].item() > 8
    rows = sheet(filmed(w=4, kk=4))
    assert "differ in the number filmed together" in notes(compared(noise(rows), rows))


def test_animals_alone_and_then_in_pairs_are_compared_pair_by_pair():
    pairs = filmed(ww=6)
    rows = sheet([*([animal] for pair in pairs for animal in pair), *pairs])
    rows["company"] = np.where(rows["together"].isna(), "none", "some")
    values = noise(rows)
    (test,) = compared(values, rows, factors="company").itertuples()
    alone, paired = values.reshape(2, 6, 2).mean(2)
    assert (test.n_first, test.t) == (6, pytest.approx(stats.ttest_rel(paired, alone).statistic))


def test_animals_that_are_all_linked_by_their_partners_are_refused_with_the_cause():
    rows = sheet(round_robins(wwwwkkkk=1))
    with pytest.warns(UserWarning, match="linked by changing partners.*It was not tested"):
        assert compared(noise(rows), rows).empty
    rows = sheet(round_robins(wwkk=6))
    assert compared(noise(rows), rows)["n_first"].item() == 6


def test_stimulus_animals_link_nobody_but_are_allowed_for():
    def met(stimulus):
        return sheet([f"{'wk'[k // 6]}{k}", f"s{stimulus(k)}"] for k in range(12))

    rows = met(lambda k: 0)
    assert compared(noise(rows), rows)["n_first"].item() == 6
    assert compared(noise(rows), rows.fillna("stimulus"))["n_first"].item() == 6
    rows = met(lambda k: k // 2)
    assert compared(noise(rows), rows)["freedom"].item() == pytest.approx(4)
    with pytest.warns(UserWarning, match="from one between their shared partners"):
        assert compared(noise(rows), met(lambda k: k // 6)).empty


def test_a_measure_of_the_whole_pair_is_compared_between_kinds_of_pairs():
    rows = sheet(filmed(ww=4, wk=3, kk=2))
    values = {"speed": noise(rows)[:, 0], "contact": by_group(rows)[:, 0]}
    tests = compared(values, rows)
    assert tests[["column", "measure", "first", "second", "n_first"]].to_numpy().tolist() == [
        ["genotype", "speed", "wt", "ko", 7],
        ["genotype of the whole group", "contact", "wt + wt", "wt + ko", 4],
        ["genotype of the whole group", "contact", "wt + wt", "ko + ko", 4],
        ["genotype of the whole group", "contact", "wt + ko", "ko + ko", 3],
    ]
    mixed = compared(pd.DataFrame(values)[8:14], rows[8:14])
    assert list(mixed["measure"]) == ["speed"] and "left out here: contact" in notes(mixed)


@pytest.mark.parametrize(
    ("kinds", "ways"),
    [({"ww": 3, "kk": 3}, 20), ({"wk": 5}, 32), ({"ww": 2, "wk": 2, "kk": 2}, 24)],
)
def test_whole_postures_are_relabeled_by_group_or_within_it(kinds, ways):
    rows = sheet(filmed(**kinds)).set_index("animal", drop=False)
    cells = rows.to_dict()
    study = Study(
        ComparisonsConfig(),
        cells,
        set(rows.index),
        pd.MultiIndex.from_tuples([("a", "b")], names=["family", "measure"]),
        lambda names: np.ones(1),
        dict.fromkeys(rows.index, (0, 0)),
        whole_posture=True,
        together=cells["together"],
    )
    (design,) = compare_by(study, "genotype").designs
    assert len(design.resample(pd.DataFrame(noise(rows), rows.index))[1]) == ways


@pytest.mark.parametrize(
    "name", ["6 wt pairs against 6 ko pairs", "lone animals and pairs, unevenly"]
)
def test_p_values_hold_where_independence_would_not(name):
    values = draw(DESIGNS[name], np.random.default_rng(0), 400)
    assert 0.02 < (compared_in(DESIGNS[name], values)["p"] <= 0.05).mean() < 0.08
    assert (compared_in(DESIGNS[name], values, ignored=True)["p"] <= 0.05).mean() > 0.09
