"""Motifs without labels: the states of a sticky hidden Markov model that the cohort shares."""

import logging
from collections.abc import Iterable

import numpy as np
from hmmlearn.hmm import GaussianHMM

from ethosplat.behavior.coverage import fit_coverage
from ethosplat.behavior.features import Features
from ethosplat.behavior.model import Model
from ethosplat.behavior.offsets import cluster, fit_offsets, shrink_offsets
from ethosplat.behavior.regression import leading_axes, standardize
from ethosplat.behavior.sample import SAMPLE_STEPS, Sample
from ethosplat.sampling import evenly

# It warns whenever the priors trade away a little likelihood.
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

_RUN_TICKS = 50  # in a sampled run, enough to hold several bouts
_STICKINESS = 0.5  # Stays that are added to each state's count, per tick that an average one has.


def draw_runs(recordings: Iterable[Features], count: int) -> tuple[Sample, np.ndarray]:
    """Sample one valid step a tick, in runs that are spread over ``count`` recordings.

    Returns
    -------
    sample, lengths
        The latter cut the former into unbroken runs.
    """
    parts, lengths = [], []
    for number, features in enumerate(recordings):
        ticks, rows = np.unique(features.time_s // features.tick_s, return_index=True)
        ticks, rows = ticks[features.valid[rows]], rows[features.valid[rows]]
        run = np.arange(len(rows)) // _RUN_TICKS
        kept = np.isin(run, evenly(np.unique(run), -(-SAMPLE_STEPS // count // _RUN_TICKS)))
        ticks, rows = ticks[kept], rows[kept]
        gaps = np.diff(ticks, prepend=-np.inf)
        usual = np.median(gaps[1:]) if len(gaps) > 1 else 1  # Above 1 if steps outlast a tick.
        lengths.append(np.diff(np.flatnonzero(gaps > usual + 1), append=len(rows)))
        same = np.full(len(rows), number)
        times = features.time_s[rows]
        parts.append((features.at(rows), 0 * same, same, same, times, *np.ones((2, len(rows)))))
    return Sample(*map(np.concatenate, zip(*parts, strict=True))), np.concatenate(lengths)


def fit_motifs(sample: Sample, lengths: np.ndarray, count: int, seed: int) -> Model:
    """Fit at most ``count`` motifs, commonest first."""
    center, scale, standard = standardize(sample.features)
    offsets = fit_offsets(standard, sample.recording)
    state = cluster(offsets.remove(standard, sample.recording), count, seed)
    readout, transitions = np.zeros((len(center) + 1, 1)), np.zeros((1, 1))
    if state.any():
        offsets = shrink_offsets(offsets, standard, sample.recording, state)
        aligned = offsets.remove(standard, sample.recording)
        axes = leading_axes(aligned)
        hmm = _fit_hmm(aligned @ axes, lengths, state)
        state = hmm.predict(aligned @ axes, lengths)
        used, ticks = np.unique(state, return_counts=True)
        used = used[np.argsort(-ticks, kind="stable")]
        # The states share a covariance, so their log likelihoods differ by a linear function.
        coefficients = np.linalg.solve(hmm.covars_[0], hmm.means_[used].T)
        readout = np.vstack(
            [axes @ coefficients, -(hmm.means_[used].T * coefficients).sum(axis=0) / 2]
        )
        transitions = np.log(hmm.transmat_[np.ix_(used, used)])
    coverage = fit_coverage(offsets.remove(standard, sample.recording), state)
    temperature, balanced = np.array(1.0), np.array(False)
    return Model(center, scale, offsets, readout, temperature, transitions, balanced, coverage)


def _fit_hmm(points: np.ndarray, lengths: np.ndarray, state: np.ndarray) -> GaussianHMM:
    """Refine a guess at each point's state by expectation maximization."""
    count, identity = state.max() + 1, np.eye(points.shape[1])
    hmm = GaussianHMM(
        count,
        "tied",
        transmat_prior=2 + _STICKINESS * len(points) / count * np.eye(count),
        covars_prior=identity,
        n_iter=30,
        tol=1e-3 * len(points),
        params="tmc",
        init_params="",
    )
    hmm.n_features, hmm.startprob_ = points.shape[1], np.full(count, 1 / count)
    hmm.transmat_ = 0.8 * np.eye(count) + 0.2 / count
    hmm.means_ = np.stack([points[state == k].mean(axis=0) for k in range(count)])
    hmm.covars_ = np.cov((points - hmm.means_[state]).T) + identity / len(points)
    return hmm.fit(points, lengths)
