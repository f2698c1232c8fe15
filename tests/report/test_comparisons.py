import html
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from relative import HERE
from small_project import BEHAVIORS, FPS, acted, write_plan, write_store

import ethosplat
from ethosplat.compare.comparison import compare_by
from ethosplat.compare.study import Study
from ethosplat.kinematics.shapes import fit_shapes
from ethosplat.measurements import table
from ethosplat.measurements.names import possible_measures
from ethosplat.project.design import ComparisonsConfig
from ethosplat.project.plan import Plan
from ethosplat.report.pages import statistics
from ethosplat.report.pages.templating import TEMPLATES
from ethosplat.store.files import read_json, write_json
from ethosplat.store.schema import motif_names

KO = "<b>$ko$"
DESIGN = {"covariates": ["weight"], "repeated": "day", "primary": ["grip", "cadence"]}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Eight cages of two, on two days. The knockouts lose 20 g of grip on the second."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("lab"))
        patch.setattr(table, "SOURCES", [table.own_measures])
        rng, notes, grips, steps = np.random.default_rng(0), {}, {}, range(2 * FPS)
        found = np.arange(len(steps)) // FPS
        track = acted(found, 0, found >= 0)[0] | {"reason": 0 * found}
        facts = {"behaviors": motif_names(2), "motifs": len(BEHAVIORS), "supervised": False}
        for mouse, day in np.ndindex(16, 2):
            name, ko = f"m{mouse}-{day}", mouse >= 8
            write_store(name, "track", steps, track)
            write_store(name, "body", steps, {"height_mm": track["hull_height_mm"]})
            write_store(name, "behavior", steps, {"behavior": found, "motif": found}, **facts)
            fit_shapes(np.arange(0), [], 1).save(HERE.shapes(name))
            cells = {"gene": KO if ko else "wt", "cage": f"=c{mouse // 2}", "day": str(day + 1)}
            cells["weight"] = f"{rng.normal(25):.1f}".replace(".", ",")
            notes[name] = {"animal": f"m{mouse}", "metadata": cells}
            grips[name] = {"grip (g)": rng.normal(100 - 20 * ko * day, 0.1)}
        write_plan({name: {"stop": len(steps)} for name in notes}, notes, comparisons=DESIGN)
        write_json(HERE.plan, read_json(HERE.plan) | {"own_measures": grips})
        yield Plan.load(HERE)


@pytest.fixture(scope="module")
def measured(lab):
    return table.measure_cohort(lab)


@pytest.fixture(scope="module")
def context(lab, measured):
    assert set(measured.whole) <= set(possible_measures(lab))
    frame = {"pages": {"a": "A"}, "page": "a", "base": "", "version": "", "config": lab.config}
    frame |= dict.fromkeys(("recordings", "animals", "excluded", "archived"), ())
    return frame | statistics.write_comparisons(lab, measured, Path("out"))


def said(template, context):
    page = TEMPLATES.get_template(template).render(context)
    assert "<b>" not in page
    for file in re.findall(r'(?:src|href)="(comparisons/.*?)"', page):
        assert Path("out", file).is_file()
    return " ".join(html.unescape(re.sub("<.*?>", "", page)).split())


def test_the_page_says_what_was_fitted_and_found(context):
    text = said("comparisons.html.j2", context)
    for words in (
        "terms for gene and day, the interaction of gene with day, a slope for weight, and a "
        "random intercept for each cage and animal.",
        "Does the difference by gene depend on day?",
        "The primary measure gait: cadence (strides/s) was not tested",
        "Exploratory measures: none of",
        f"Whole posture {KO} against wt",
    ):
        assert words in text
    size = re.search(rf"grip \(g\) is ([\d.]+) g lower in {re.escape(KO)} than in wt", text)[1]
    assert float(size) == pytest.approx(10, abs=0.1)
    methods = said("comparison-methods.html.j2", context)
    assert "Roger" in methods and "primary measures were your measures: grip (g)" in methods


def test_the_methods_give_each_model_as_it_was_fitted(context):
    text = said("comparison-methods.html.j2", context)
    assert "For gene \N{MULTIPLICATION SIGN} day: " in text
    assert text.count("each cage, animal and cage \N{MULTIPLICATION SIGN} day.") == 2
    # One cage of each sex and genotype leaves nothing to estimate their interaction with.
    cells = {"animal": range(16), "gene": "aaaaaaaabbbbbbbb", "sex": "ffffmmmm" * 2}
    cells["cage"] = np.arange(16) // 4
    study = Study(
        ComparisonsConfig(interactions=[("gene", "sex")]),
        {column: dict(enumerate(map(str, own))) for column, own in cells.items()},
        range(16),
        pd.MultiIndex.from_tuples([("", "grip")], names=["family", "measure"]),
        np.sin,
        dict.fromkeys(range(16), (0, 0)),
    )
    fitted = {"factor": "gene", "across": "", "model": compare_by(study, "gene").model}
    words = TEMPLATES.get_template("comparison-parts.html.j2").module.model(fitted)
    assert "terms for gene and sex, and a random intercept for each cage." in words


def test_the_methods_tell_of_a_split_at_the_median(lab, measured, context):
    config = lab.config.model_copy(update={"comparisons": ComparisonsConfig(factors=["weight"])})
    plan = lab.model_copy(update={"config": config})
    halved = context | statistics.write_comparisons(plan, measured, Path("halved"))
    words = "The values of weight were split at their median."
    assert [words in said("comparison-methods.html.j2", c) for c in (halved, context)] == [1, 0]


def test_figures_and_tables_show_the_design(context):
    stem = Path("out", context["comparisons"][2]["stem"])
    dots = pd.read_csv(f"{stem}-your-measures.csv")
    assert list(dots) == ["group", "animal", "level", "measure", "value", "cage"]
    assert len(dots) == 32 and dots["cage"][0] == "'=c0"
    assert {KO, "wt", "day"} <= set(ElementTree.parse(f"{stem}-primary.svg").getroot().itertext())


def test_python_gives_the_reports_tests_or_those_of_another_design(context, measured, monkeypatch):
    monkeypatch.setattr("ethosplat.compare.frames.measure_cohort", lambda _: measured)
    with pytest.raises(ethosplat.InputError, match="`cadence`, which is no measure"):
        ethosplat.compare_groups(".")
    tests = ethosplat.compare_groups(".", primary="grip")
    reported = pd.read_csv(f"out/{context['comparisons'][2]['stem']}-tests.csv")
    ours = tests[tests["across"] == "day"]
    for column in ("difference", "p_all_columns", "finding"):
        assert ours[column].tolist() == pytest.approx(reported[column].tolist(), nan_ok=True)
    tests = ethosplat.compare_groups(
        ".", factors=["gene"], repeated=None, primary=[], covariates=[]
    )
    (found,) = tests[tests["finding"]].itertuples()
    assert (found.measure, found.freedom) == ("grip (g)", pytest.approx(6))
