import re

import pytest
from checking import sheet
from relative import HERE

from ethosplat.project.paths import Project
from ethosplat.stages.checking import check_inputs

pytestmark = pytest.mark.usefixtures("quick_check")


def checked(project, section):
    (project / "labels.csv").write_text("behavior,start_s,stop_s\nRear,0,0.2\n")
    (project / "config/measures.csv").write_text("recording,grip (g)\nday,3\n")
    sheet(project, labels="labels.csv", Genotype="ko", Sex="f")
    with (project / HERE.config).open("a") as config:
        config.write(f"\ncomparisons: {section}\n")
    return check_inputs(Project(project))


def test_a_design_may_be_written_loosely(project):
    names = "[Spine curvature, time budget: rear, grip, whole posture, motif_2 -> motif_1]"
    findings = checked(
        project, f"{{factors: GENOTYPE, interactions: [genotype, sex], primary: {names}}}"
    )
    assert findings.lines() == [], findings.lines()[-1]
    design = findings.plan.config.comparisons
    assert (design.factors, design.interactions) == (["genotype"], [("genotype", "sex")])


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{covariates: [sexe]}", "`comparisons.covariates` names `sexe`.*Did you mean `sex`"),
        ("{unit: cage}", "`comparisons.unit` names `cage`, but no such column"),
        ("{primary: [stride lenght]}", "no measure. The nearest are `gait: stride length"),
        ("{primary: [time budget: raer]}", r"The nearest are `time budget \(%\): Rear`"),
        ("{primary: [rear]}", "fits several measures"),
        ("{interactions: [genotype]}", "pairs of two different columns"),
    ],
)
def test_a_faulty_design_is_refused_before_any_work(project, section, message):
    findings = checked(project, section)
    assert findings.plan is None and re.search(f"config.yaml: .*{message}", findings.fatal[0])
