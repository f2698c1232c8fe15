import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ethosplat.compare.comparison import compare_by
from ethosplat.compare.primary import WHOLE_POSTURE
from ethosplat.compare.study import Study
from ethosplat.project.design import ComparisonsConfig

NAMES = [f"r{k}" for k in range(16)]
K = np.arange(16)
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(16, 3)), NAMES)
MEASURES = pd.MultiIndex.from_product([["f"], list("abc")], names=["family", "measure"])


def compared(design=None, primary=(), **columns):
    columns = {"gene": K // 8, "animal": K} | columns
    cells = {c: dict(zip(NAMES, map(str, own), strict=True)) for c, own in columns.items()}
    study = Study(
        ComparisonsConfig(**design or {}),
        cells,
        NAMES,
        MEASURES,
        lambda names: TABLE.loc[list(names)].mean().to_numpy(),
        dict.fromkeys(NAMES, (1, 0)),
        primary,
        whole_posture=True,
    )
    return compare_by(study, "gene").among(1)


@pytest.mark.parametrize(
    ("columns", "ways"),
    [
        ({}, 12870),
        ({"animal": K % 8}, 2**8),
        ({"cage": K // 2}, 70),
        ({"cage": K % 4}, 6**4),
        ({"cage": K // 2, "litter": K // 2 % 4}, 2**4),
        ({"cage": K // 2, "litter": K // 4}, 6),
    ],
)
def test_labels_move_as_the_design_allows(columns, ways):
    (design,) = compared(**columns).designs
    difference, t, _ = design.resample(TABLE)
    assert len(t) == ways and design.least_p == 2 / ways
    assert difference == pytest.approx((TABLE[8:].mean() - TABLE[:8].mean()).to_numpy())
    assert np.diff(design.means(TABLE), axis=0)[0] == pytest.approx(difference)


def test_t_is_welchs_of_animals_or_cages_or_the_paired_one():
    def t(table=TABLE, **columns):
        return compared(**columns).designs[0].resample(table)[1][0]

    values, cages = TABLE.to_numpy(), TABLE.groupby(K // 2).mean()
    assert t(TABLE[3:]) == pytest.approx(
        stats.ttest_ind(values[8:], values[3:8], equal_var=False)[0]
    )
    assert t(cage=K // 2) == pytest.approx(stats.ttest_ind(cages[4:], cages[:4])[0])
    assert t(animal=K % 8) == pytest.approx(stats.ttest_rel(values[8:], values[:8])[0])
    assert compared().designs[0].resample(TABLE[7:]) is None


def test_covariates_are_taken_out():
    weight = K // 8 + np.random.default_rng(1).normal(size=16).round(2)
    (design,) = compared({"covariates": "weight"}, weight=weight).designs
    shifted = TABLE.add(9 * weight, axis=0)
    assert design.resample(shifted)[1] == pytest.approx(design.resample(TABLE)[1], abs=1e-6)


@pytest.mark.parametrize(
    ("primary", "columns", "factor", "shares", "counts"),
    [
        ((), {}, 5, [0.8, 0.8, 0.8], True),
        ((), {"cage": K // 2}, 5, [1, 1, 1], True),
        ((MEASURES[0],), {}, 5, [1, 0.8, 0.8], False),
        ((MEASURES[0], WHOLE_POSTURE), {}, 2, [0.5, 1, 1], True),
    ],
)
def test_whole_posture_shares_the_level_if_it_can_use_it(primary, columns, factor, shares, counts):
    found = compared(None, primary, **columns)
    assert (found.whole_posture_factor, found.whole_posture_counts) == (factor, counts)
    small = found._replace(tests=found.tests.assign(p_corrected=0.01)).among(1)
    assert small.tests["p_all_columns"].tolist() == pytest.approx(0.01 / np.array(shares))
