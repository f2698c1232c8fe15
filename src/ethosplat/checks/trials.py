"""Trying fixes before a run."""

import torch

from ethosplat.checks.frozen import bind_to_model
from ethosplat.masks.corrections import Corrector
from ethosplat.project.loading import load_config
from ethosplat.project.plan import Recording


def trial_corrector(recording: Recording) -> Corrector:
    """Return what masks a recording's fixes on the CPU, just as the next run would."""
    project, config = recording.project, load_config(recording.project)
    config, _ = bind_to_model(project, config, config.rigs)
    segmenter = project.segmenter(config.model.name, recording.rig)
    return Corrector(recording, config.masks, torch.device("cpu"), segmenter)
