"""One morphology model for a cohort: learned from its animals, or shipped if they are too few."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from ethosplat.embedding.nuisances import body_size
from ethosplat.errors import InputError
from ethosplat.morphology.model import PRETRAINED, Model
from ethosplat.morphology.spectrum import surface_spectrum
from ethosplat.morphology.surface import read_surfaces
from ethosplat.morphology.training import Body, body_traits, train, usual_size
from ethosplat.progress import Progress
from ethosplat.project import groups
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.sampling import evenly
from ethosplat.store.arrays import Store

_SURFACES = 4096  # in all, which bounds the memory
_SPECTRA = 1024  # in all, which bounds the time
_MOST_SURFACES = 384  # of one recording
_MOST_SPECTRA = 32  # of one recording
_FEWEST = 8  # surfaces that tell a recording's usual body

_sample = partial(evenly, rounding=np.floor, endpoint=False)


def fit_cohort(plan: Plan, device: torch.device) -> tuple[Model, dict[str, Any]]:
    """Return the model of the training recordings, and its provenance.

    That says whether the weights are the ``shipped`` ones, and has the number of ``animals`` and,
    if there are several, their spectra's ``variance_ratio``.
    """
    config, recordings = plan.config, plan.training_recordings()
    recordings = [recordings[k] for k in _sample(range(len(recordings)), _SPECTRA // _FEWEST)]
    blocks = {r.name: r.training_steps(config.model.train_share) for r in recordings}
    owners, progress = groups.values_of(plan, "animal"), Progress("Sampling bodies", len(blocks))
    learning = len({owners[name] for name in blocks}) >= config.morphology.min_animals
    spectra = min(_SPECTRA // len(blocks), _MOST_SPECTRA)
    surfaces = min(_SURFACES // len(blocks), _MOST_SURFACES) if learning else spectra
    found = {}
    for name, steps in blocks.items():
        if body := sample_body(plan.project, name, steps, surfaces, spectra):
            found[name] = body
        progress.advance()
    if not found:
        table = plan.project.folder(min(blocks)) / "track.csv"
        raise InputError(
            f"Under {_FEWEST} training steps of {', '.join(blocks)} show a whole body, so its size "
            f"is unknown. See the column `reason` in {table}, or name other recordings under "
            "`model.recordings` in config/config.yaml."
        )
    bodies, animals = list(found.values()), len({owners[name] for name in found})
    shipped = animals < config.morphology.min_animals
    model = shipped_model(bodies, device)
    if not shipped:
        train(model, bodies, config.morphology.iterations, config.model.seed)
    return model, {
        "shipped": shipped,
        "animals": animals,
        "variance_ratio": body_traits(bodies).variance_ratio if animals > 1 else None,
        "settings": config.frozen_settings("morphology"),
        "trained_on": {name: [blocks[name].start, blocks[name].stop] for name in found},
    }


def shipped_model(bodies: Sequence[Body], device: torch.device | str = "cpu") -> Model:
    """Return the shipped model, scaled to the size of some bodies."""
    model, _ = Model.load(PRETRAINED, device)
    model.unit_mm = usual_size(bodies)
    return model


def sample_body(
    project: Project, recording: str, steps: range, surfaces: int, spectra: int
) -> Body | None:
    """Take so many evenly spaced valid steps, or return None if there are hardly any."""
    track, splats = (Store(project.store(recording, kind)) for kind in ("track", "splats"))
    block = track.rows(steps)
    rows = block.start + np.flatnonzero(track.read("valid", block))
    read = read_surfaces(splats, body_size(track), _sample(rows, surfaces))
    if len(whole := [surface for surface in read if surface]) < _FEWEST:
        return None
    return Body.of(whole, (surface_spectrum(whole[k]) for k in _sample(range(len(whole)), spectra)))
