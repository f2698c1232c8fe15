"""Download the published weights that the project's jobs may load."""

import json
from pathlib import Path

from ethosplat import pretrained, progress
from ethosplat.checks.frozen import bind_to_model
from ethosplat.project.loading import load_config
from ethosplat.project.paths import Project
from ethosplat.stages.runner import Job, run


def main(job: Job) -> None:
    """Take ``overrides=``. The sheet may still be empty."""
    config = load_config(Project(Path()), json.loads(job.args["overrides"]))
    config, _ = bind_to_model(Path(), config, config.rigs)
    for name in (config.masks.sam2_model, pretrained.RESNET):
        progress.log.info(f"{name} is in {pretrained.folder(name, Path())}")


if __name__ == "__main__":
    run(main)
