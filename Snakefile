import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# This file lies at the top of a clone, or in ethosplat/pipeline/ of an installed wheel.
PIPELINE = Path(workflow.basedir)
PACKAGE = PIPELINE / "src/ethosplat" if (PIPELINE / "src").is_dir() else PIPELINE.parent


include: "workflow/rules/common.smk"
include: "workflow/rules/jobs.smk"
include: "workflow/rules/setup.smk"
include: "workflow/rules/gates.smk"
include: "workflow/rules/stages.smk"
include: "workflow/rules/ending.smk"


rule all:
    input:
        get_targets,
    default_target: True
