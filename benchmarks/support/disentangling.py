"""The acceptance experiment on true surfaces: 100 bodies in 20 poses each, and 500 unseen ones."""

import numpy as np
import pandas as pd
import torch
from sklearn.decomposition import PCA

from ethosplat.morphology import training
from ethosplat.morphology.model import Model
from ethosplat.morphology.nearest import chamfer
from ethosplat.morphology.spectrum import surface_spectrum
from ethosplat.morphology.training import Body, TrainingSet
from ethosplat.morphology.vae import BUILD, LossWeights

from . import bodies

TRAINED, POSES, TESTED, SEEDS = 100, 20, 500, (0, 1, 2)
AUTOENCODER_ITERATIONS, VAE_ITERATIONS = 5000, 2000


def training_bodies() -> list[Body]:
    """Pose each body at random times."""
    rng, made = np.random.default_rng(1), []
    for mouse in bodies.animals(TRAINED, 60, seed=1):
        surfaces = [bodies.surface_of(mouse, time) for time in rng.uniform(0, 60, POSES)]
        made.append(Body.of(surfaces, map(surface_spectrum, surfaces)))
    return made


class Test:
    """Unseen bodies in one pose each, and for each the next body in that pose."""

    def __init__(self) -> None:
        mice = bodies.animals(TESTED, 14, seed=2)
        moments = list(zip(mice, np.random.default_rng(2).uniform(1, 14, TESTED), strict=True))
        found = [bodies.surface_of(*moment) for moment in moments]
        self.surfaces = np.stack([surface.points for surface in found])
        self.sizes = np.cbrt([surface.measures[0] for surface in found])
        self.errors, self.animal = bodies.Factors.of(moments).errors(), np.arange(TESTED)
        self.wanted = np.stack(
            [bodies.imitation(mice[(k + 1) % TESTED], *moments[k]).points for k in self.animal]
        )

    def retrieve(self, codes: np.ndarray) -> np.ndarray:
        """Return each query's errors in build and pose."""
        return bodies.retrieval(codes, self.errors, self.animal)

    def score(self, model: Model) -> tuple[np.ndarray, dict[str, float]]:
        """Return the (2, 2, N) errors of the pose code and the build code, and other figures."""
        poses, builds = model.encode(self.surfaces)
        others = np.roll(builds, -1, 0)
        both = self.retrieve(np.hstack([poses, builds])).mean(1)
        return np.array([self.retrieve(poses), self.retrieve(builds)]), {
            "transfer_rate": self._wins(model.transfer(self.surfaces, others), self.surfaces),
            "decoded_transfer_rate": self._wins(
                model.decode(poses, others), model.decode(poses, builds)
            ),
            "both_codes_build_error": both[0],
            "both_codes_pose_error": both[1],
            "surface_error_mm": model.error_mm(self.surfaces, poses, builds).mean(),
        }

    def _wins(self, transferred: np.ndarray, donors: np.ndarray) -> float:
        own, *others = (
            chamfer(torch.from_numpy(clouds), torch.from_numpy(self.wanted))
            for clouds in (transferred, donors, np.roll(donors, -1, 0))
        )
        return float((own < torch.minimum(*others)).float().mean())


def _with_autoencoder(known: list[Body]) -> Model:
    model = training.new_model(known, 0)
    training.train_autoencoder(model, known, AUTOENCODER_ITERATIONS, 0)
    return model


def _plain_training_set(model: Model, known: list[Body]) -> TrainingSet:
    """Ask for each step's own eigenvalues over their numbers, with no use of who the animal is."""
    surfaces, spectra = (np.concatenate([body[k] for body in known]) for k in (0, 1))
    traits = PCA(BUILD).fit_transform(spectra / np.arange(1, spectra.shape[1] + 1))
    traits = torch.tensor(traits / np.abs(traits).mean()).float().repeat(2, 1)
    shapes = model.shapes(np.concatenate([surfaces, surfaces * [1, -1, 1]]))
    return TrainingSet(shapes, traits, list(shapes[: len(surfaces)].split(POSES)))


def _shape_errors(model: Model, known: list[Body], surfaces: np.ndarray, test: Test) -> np.ndarray:
    scale = model.shapes(np.concatenate([body.surfaces for body in known])).std(0)
    return test.retrieve((model.shapes(surfaces) / scale).numpy()).mean(1)


def experiment(known: list[Body], test: Test) -> pd.DataFrame:
    """Return a row of figures for each way of training, averaged over the seeds."""
    model, rows = _with_autoencoder(known), {}
    training_set = training.make_training_set(model, known, 0)
    order = np.random.default_rng(0).permutation(len(training_set.traits))
    arms = {
        "full": (training_set, LossWeights()),
        "no_penalties": (training_set, LossWeights(between=1, covariance=0, jacobian=0)),
        "shuffled": (training_set._replace(traits=training_set.traits[order]), LossWeights()),
        "plain_spectra": (_plain_training_set(model, known), LossWeights()),
    }
    for name, (own, weights) in arms.items():
        scores = []
        for seed in SEEDS:
            training.train_vae(model, own, VAE_ITERATIONS, seed, weights)
            scores.append(test.score(model))
        errors, figures = zip(*scores, strict=True)
        rows[name] = bodies.gaps(np.mean(errors, 0), test.animal) | dict(
            pd.DataFrame(figures).mean()
        )

    alike = [b._replace(surfaces=b.surfaces / b.size_mm, size_mm=1.0) for b in known]
    for name, errors in {
        "shape": _shape_errors(model, known, test.surfaces, test),
        "shape_of_one_size": _shape_errors(
            _with_autoencoder(alike), alike, test.surfaces / test.sizes[:, None, None], test
        ),
    }.items():
        rows[name] = {"both_codes_build_error": errors[0], "both_codes_pose_error": errors[1]}
    return pd.DataFrame(rows).T
