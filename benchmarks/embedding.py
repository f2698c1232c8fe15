"""Whether the embedding ignores turns, hides heading, tells left from right, and is near to exact.

A basis is fitted to a project's splats as a run would fit it, and all figures come from steps that
it was not fitted on. An error is the median distance between a splat's embedding and its changed
copy's, over the median distance between the poses of the same recording. The JSON line gives the
worst recording's figures, among those outside the basis if there are any.

With `--head-tilt`, synthetic mice that tilt their heads are reconstructed instead.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import projects
from support.replay_fit import posed
from support.replay_splats import reconstruct

from ethosplat.embedding.basis import COMPONENTS, Basis
from ethosplat.embedding.distances import STRIDES, probe_distances
from ethosplat.embedding.embedder import Embedder
from ethosplat.embedding.facing import face_forward
from ethosplat.embedding.fitting import Source, choose_rows, fit_basis, read_batches
from ethosplat.project.config import EmbeddingConfig
from ethosplat.project.paths import Project
from ethosplat.project.plan import Plan
from ethosplat.store.arrays import Store, is_finished
from ethosplat.synthetic.animal import Mouse, Pose
from ethosplat.synthetic.phenotype import Phenotype
from ethosplat.synthetic.skeleton import articulate

SHIFTS = 19  # of the heading against the embedding, which show what chance gives
TILTS_DEG = (10, 30)
TILT_ANIMALS = 4
TILT_STEPS = 300  # of each
TILT_FPS = 10


def fitted(sources: list[Source]) -> Basis:
    """Fit a basis with the default settings."""
    config = EmbeddingConfig()
    rows = choose_rows(sources, config.sample_steps)
    return fit_basis(read_batches(sources, rows), STRIDES[config.method])


def embedded(basis: Basis, source: Source) -> np.ndarray:
    """Embed all of a source's steps."""
    embed, splats = Embedder(basis), Store(source.splats)
    blocks = splats.blocks(embed.reads, 56, source.steps)
    return np.concatenate([embed.stored(block, np.nan) for block in blocks])


def copy_errors(basis: Basis, source: Source, poses: int) -> dict[str, float]:
    """Turn and mirror some splats, and embed them by the exact method too."""
    batches = list(read_batches([source], choose_rows([source], poses)))
    means, opacities = (
        np.concatenate([batch[k] for batch in batches], dtype=float) for k in (0, 1)
    )

    def embed(points: np.ndarray, own: Basis = basis) -> np.ndarray:
        rows = {"means": points, "opacities": opacities}
        return Embedder(own).stored(rows, np.nan)

    def turned(degrees: np.ndarray) -> np.ndarray:
        turns = Rotation.from_rotvec(np.outer(degrees, [0, 0, 1]), degrees=True).as_matrix()
        return means @ turns.mT

    copies = {
        "turn_22_5": turned(np.array([22.5])),
        "turn_random": turned(np.random.default_rng(0).uniform(0, 360, len(means))),
        "mirror": means * [1, -1, 1],
    }
    plain = embed(means)
    moves = {name: np.linalg.norm(embed(copy) - plain, axis=1) for name, copy in copies.items()}
    errors = {name: np.median(own) / np.median(pdist(plain)) for name, own in moves.items()}
    exact = embed(means, replace(basis, features=basis.features._replace(stride=STRIDES["exact"])))
    # A splat whose front is found behind lies nearer to its features from the other end.
    features = probe_distances(means, opacities)
    own, ends = face_forward(features, basis.features.facing), (1, -1)
    gaps = [own - probe_distances(means * [k, k, 1], opacities) for k in ends]
    return errors | {
        "explained": r2_score(exact, plain, multioutput="variance_weighted"),
        "against_track": np.linalg.norm(gaps, axis=2).argmin(0).mean(),
    }


def heading_r2(values: np.ndarray, headings: np.ndarray, trees: bool = False) -> float:
    """Predict the heading's cosine and sine in each fifth of the time from the other four."""
    target = np.column_stack([np.cos(headings), np.sin(headings)])
    # The ridge's strength is chosen on blocks of time too, since neighbors are near copies.
    ridge = RidgeCV(np.logspace(-1, 5, 7), cv=KFold(4), scoring="neg_mean_squared_error")
    forest = ExtraTreesRegressor(50, min_samples_leaf=5, max_features=0.3, random_state=0)
    model = forest if trees else make_pipeline(StandardScaler(), ridge)
    predicted = cross_val_predict(model, values, target, cv=KFold(5))
    return float(r2_score(target, predicted, multioutput="variance_weighted"))


def heading_leak(basis: Basis, source: Source) -> dict[str, float]:
    """Read the heading from the embedding, beside chance and a planted leak."""
    track, embedding = Store(source.track), embedded(basis, source)
    headings = np.radians(track.read("heading_deg", track.rows(source.steps)))
    kept = np.isfinite(embedding[:, 0] + headings)
    embedding, headings = embedding[kept], headings[kept]
    shifts = np.linspace(0.1, 0.9, SHIFTS) * len(headings)
    chance = [heading_r2(embedding, np.roll(headings, int(shift))) for shift in shifts]
    # The control hides the heading in the embedding, at a tenth of its spread.
    waves = np.column_stack([np.cos(headings), np.sin(headings)])
    mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(COMPONENTS, 2)))[0].T
    planted = embedding + 0.1 * np.sqrt(embedding.var(0).sum()) * waves @ mixing
    return {
        "heading_r2": heading_r2(embedding, headings),
        "r2_trees": heading_r2(embedding, headings, trees=True),
        "r2_chance": np.median(chance),
        "r2_chance_max": max(chance),
        "r2_planted": heading_r2(planted, headings),
        "steps": len(headings),
    }


def check_project(project: Project, poses: int, start: int) -> dict:
    """Print one row for each recording's steps outside the basis."""
    plan = Plan.load(project)

    def source(name: str, steps: range) -> Source:
        stores = (project.store(name, kind) for kind in ("splats", "track"))
        return Source(*stores, steps, plan.recordings[name].rig)

    share = plan.config.model.train_share
    taught = {own.name: own.training_steps(share) for own in plan.training_recordings()}
    basis, rows = fitted([source(name, steps) for name, steps in taught.items()]), {}
    for name, recording in plan.recordings.items():
        first = max(start, taught[name].stop if name in taught else recording.start)
        scored = source(name, range(first, recording.stop))
        rows[name] = copy_errors(basis, scored, poses) | heading_leak(basis, scored)
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.round(3).to_string())
    unseen = table.drop(index=list(taught)) if len(table) > len(taught) else table
    return {**unseen.max(), **unseen[["mirror", "explained", "r2_planted", "steps"]].min()}


def tilted(mouse: Mouse, time_s: float, degrees: float) -> Pose:
    """Pose a mouse with its head rolled about the line from its skull to its nose."""
    state = mouse.motion.at(time_s)
    joints, bones = articulate(mouse.build, state)
    Phenotype(head_tilt_deg=degrees).tilt_head(joints, bones)
    return posed(joints, bones, float(state["heading"]), mouse.colors)


def check_head_tilt(runs: Path) -> dict:
    """Tell the side of a head tilt from one step of an animal that the classifier has not seen.

    The side is drawn anew for each step. The basis is fitted to the same mice with level heads.
    """
    sides = np.random.default_rng(0).choice([-1, 1], (TILT_ANIMALS, TILT_STEPS))
    sources: dict[int, list[Source]] = {degrees: [] for degrees in (0, *TILTS_DEG)}
    for degrees, own in sources.items():
        for index, signs in enumerate(sides, 1):
            folder = runs / f"head-tilt/mouse{index}-{degrees}"
            if not is_finished(folder / "splats.zarr"):
                mouse = Mouse.numbered(index, TILT_STEPS / TILT_FPS, seed=7)
                poses = (tilted(mouse, k / TILT_FPS, degrees * s) for k, s in enumerate(signs))
                reconstruct(folder, poses, TILT_STEPS, TILT_FPS)
            own.append(Source(folder / "splats.zarr", folder / "track.zarr", range(TILT_STEPS), ""))
    basis, animals, table = fitted(sources.pop(0)), np.arange(sides.size) // TILT_STEPS, {}
    for degrees, own in sources.items():
        values = np.concatenate([embedded(basis, source) for source in own])
        kept = np.isfinite(values[:, 0])
        model, true = make_pipeline(StandardScaler(), LogisticRegression()), sides.ravel()[kept]
        read = cross_val_predict(
            model, values[kept], true, groups=animals[kept], cv=LeaveOneGroupOut()
        )
        table[f"tilt_{degrees}_accuracy"] = pd.Series(read == true).groupby(animals[kept]).mean()
    print(pd.DataFrame(table).round(3).to_string())
    return pd.DataFrame(table).mean().to_dict()


if __name__ == "__main__":
    parser = projects.parser(__doc__)
    parser.add_argument("-d", "--directory", type=Path, help="a project that has splats")
    parser.add_argument("--poses", type=int, default=160, help="splats to turn, per recording")
    parser.add_argument("--start", type=int, default=0, help="the first step to score")
    parser.add_argument("--head-tilt", action="store_true", help="score that instead")
    options = parser.parse_args()
    if options.head_tilt:
        result = check_head_tilt(options.runs)
    else:
        directory = options.directory or projects.run(Path("demo"), command="demo")
        result = check_project(Project(directory), options.poses, options.start)
    print(json.dumps({key: round(float(value), 4) for key, value in result.items()}))
