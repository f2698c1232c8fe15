"""The recipe of the shipped morphology model: ``python -m ethosplat.morphology.pretraining``.

Its bodies are widely varied synthetic rodents. They also ball up, arch and bulge far more than the
filmed mice do, as real ones will, and many are reconstructed from damaged masks in random rigs.
"""

import argparse
import logging
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import torch

from ethosplat.morphology.model import PRETRAINED
from ethosplat.morphology.spectrum import surface_spectrum
from ethosplat.morphology.surface import Surface, find_surface
from ethosplat.morphology.training import Body, body_traits, new_model, train
from ethosplat.progress import Progress
from ethosplat.splat import model as splat_model
from ethosplat.splat.body import OPAQUE
from ethosplat.splat.network import SplatNetwork, reconstruct
from ethosplat.splat.pretraining import RenderedSpecimen
from ethosplat.synthetic.animal import Mouse
from ethosplat.synthetic.build import COATS, Build
from ethosplat.synthetic.specimens import Specimen

_SEED = 1000  # The benchmarks' animals come from other seeds.
_SLIGHTEST = Build(size=0.78, length=0.82, girth=0.86, head=0.85, ears=0.6, legs=0.8, tail=0.7)
_STOUTEST = Build(size=1.28, length=1.1, girth=1.3, head=1.2, ears=1.2, legs=1.2, tail=1.2)
_SECONDS = 26.0  # of each body's motion
_POSES = 24  # of each body
_PLAIN = 8  # the first poses, which are not deformed
_FILMED = 3  # One pose in so many is reconstructed from masks.
_DEPTH = 0.025  # How far under the skin Gaussians lie, in body sizes.


def make_bodies(count: int) -> list[Body]:
    """Draw bodies. Their spectra are those of their plain poses."""
    rng, progress = np.random.default_rng(_SEED), Progress("Making bodies", count)
    network, bodies = splat_model.load_network(splat_model.PRETRAINED, torch.device("cpu")), []
    for _ in range(count):
        build = Build(*rng.uniform(astuple(_SLIGHTEST), astuple(_STOUTEST)).tolist())
        size_mm = 32 * build.size
        build = replace(build, size=build.size / np.cbrt(build.length * build.girth**2))
        mouse = Mouse(build, COATS[rng.choice(list(COATS))], _SECONDS, rng)
        surfaces: list[Surface] = []
        while (number := len(surfaces)) < _POSES:
            specimen = _posed(mouse, build, number >= _PLAIN, rng)
            if number >= _PLAIN // 2 and number % _FILMED == 0:
                points = _reconstructed(specimen, network, rng)
            else:
                points = specimen.vertices - _DEPTH * size_mm * specimen.normals
            if surface := find_surface(points, size_mm * rng.uniform(0.95, 1.12)):
                surfaces.append(surface)
        bodies.append(Body.of(surfaces, map(surface_spectrum, surfaces[:_PLAIN])))
        progress.advance()
    return bodies


def add_furry_poses(bodies: list[Body]) -> list[Body]:
    """Add copies of each body's later poses, rounded off as by fur, loose skin or a coarse hull."""
    rng = np.random.default_rng([_SEED, 1])
    return [
        body._replace(
            surfaces=np.stack(
                [*body.surfaces, *(_rounded(s, body.size_mm, rng) for s in body.surfaces[_PLAIN:])]
            )
        )
        for body in bodies
    ]


def _rounded(points: np.ndarray, size_mm: float, rng: np.random.Generator) -> np.ndarray:
    """Draw points toward the ellipsoid of the body's volume, and that toward a ball."""
    variances, axes = np.linalg.eigh(np.cov(points.T))
    ratios = np.sqrt(variances / np.cbrt(variances.prod()))
    ball = points @ axes / ratios
    radii = np.linalg.norm(ball, axis=1, keepdims=True)
    ball *= 1 + rng.uniform(0.1, 0.8) * (size_mm * np.cbrt(3 / 4 / np.pi) / radii - 1)
    return (ball * ratios ** rng.uniform(0.55, 1) @ axes.T).astype(np.float32)


def _posed(mouse: Mouse, build: Build, supple: bool, rng: np.random.Generator) -> Specimen:
    """Draw a pose, in a frame whose heading is a little off."""
    strength = rng.random() * supple
    shrink = 1 - strength * rng.uniform(-0.05, 0.42)
    mouse.build = replace(build, length=build.length * shrink, girth=build.girth / shrink**0.5)
    pose = mouse.pose(rng.uniform(0, _SECONDS))
    pose = replace(pose, heading=pose.heading + rng.normal(0, 0.08 + 0.2 * strength))
    points = pose.to_body(pose.vertices) + np.array([0, 0, pose.center[2]])
    waves = rng.normal(0, 0.05 / build.size, (3, 8))
    shifts = np.sin(points @ waves + rng.uniform(0, 7, 8)) @ rng.normal(0, 1.5, (8, 3))
    shifts[:, 2] += rng.uniform(0, 12) * np.exp(-((points[:, 0] / build.size / 24) ** 2))
    shifts[:, 2] *= np.minimum(points[:, 2] / 14, 1)
    return Specimen.standing(points + strength * build.size * shifts, pose.faces, pose.colors, rng)


def _reconstructed(
    specimen: Specimen, network: SplatNetwork, rng: np.random.Generator
) -> np.ndarray:
    cameras = [specimen.camera(rng) for _ in range(rng.integers(4, 7))]
    filmed = RenderedSpecimen.of(specimen, cameras)
    views = filmed.views(list(range(len(cameras))), rng.uniform(0, 0.7), rng)
    splat = reconstruct(network, views, torch.tensor([filmed.floor_height]), filmed.voxel_mm)
    return splat.means[splat.opacities > OPAQUE].numpy()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bodies", type=int, default=400)
    parser.add_argument("--iterations", type=int, default=9000)
    parser.add_argument("-o", "--output", type=Path, default=PRETRAINED)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    drawn = add_furry_poses(make_bodies(options.bodies))
    recipe = {"bodies": options.bodies, "iterations": options.iterations}
    recipe["variance_ratio"] = body_traits(drawn).variance_ratio
    train(new_model(drawn, _SEED), drawn, options.iterations, _SEED).save(options.output, recipe)
