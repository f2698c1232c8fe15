import numpy as np
import pytest
from behaving import opened
from scipy.special import softmax
from sklearn.neural_network import MLPClassifier
from small_project import acted, schedule
from threadpoolctl import threadpool_limits

from ethosplat.behavior import network
from ethosplat.behavior.classifier import Classifier
from ethosplat.behavior.decoding import budget_factors, fair_favor, reweighted
from ethosplat.behavior.fitting import fit_labels
from ethosplat.behavior.learning import learn
from ethosplat.behavior.sample import UNSCORED, draw_sample
from ethosplat.behavior.watched import watched_targets
from ethosplat.io.labels import Bout


def resting(truth, seed, fps=15, hertz=0, turning=0):
    """An animal that stays in place. Where `truth` is 1, it may shake or turn left, not right."""
    steps = np.repeat(truth, fps * 2)
    track, _ = acted(np.full(len(steps), 2), seed)
    time_s, noise = np.arange(len(steps)) / fps, np.random.default_rng(seed).normal
    phase = 2 * np.pi * np.cumsum(np.where(steps, 2 * hertz, hertz)) / fps
    heading = np.cumsum(np.where(steps, turning, -turning)) / fps
    track |= {"time_s": time_s, "heading_deg": heading % 360}
    track["floor_position"][:, :2] = 0
    return opened(track, np.sin(phase)[:, None] + noise(0, 0.2, (len(steps), 3))), steps


def fitted(*recordings):
    return fit_labels(draw_sample(recordings, list(map(str, range(len(recordings)))))).model


@pytest.mark.parametrize("count", [2, 3])
def test_the_stored_arrays_give_scikit_learns_probabilities(count, monkeypatch):
    learners, rng = [], np.random.default_rng(0)

    def kept(*layers, **settings):
        learners.append(MLPClassifier(*layers, **settings))
        return learners[-1]

    monkeypatch.setattr("sklearn.neural_network.MLPClassifier", kept)
    monkeypatch.setattr(network, "_FEWEST_ROUNDS", 2)  # so that only the last is averaged
    inputs = rng.normal(size=(200, 5)).astype(np.float32)
    own = network.fit_network(inputs, np.arange(200) % count, np.ones(200))
    expected = learners[0].predict_proba(inputs)
    np.testing.assert_allclose(softmax(own(inputs), axis=1), expected, atol=1e-5)
    other = network.Network(*(rng.normal(size=part.shape) for part in own))
    mean = (own(inputs) + other(inputs)) / 2
    np.testing.assert_allclose(network.averaged([own, other])(inputs), mean, atol=1e-5)


def test_the_network_learns_what_no_line_separates():
    inputs = 2 * np.random.default_rng(0).normal(size=(3000, 2)).astype(np.float32)
    target = (inputs.prod(axis=1) > 0).astype(int)
    found = network.fit_network(inputs[:2000], target[:2000], np.ones(2000))(inputs[2000:])
    assert (found.argmax(axis=1) == target[2000:]).mean() > 0.93


def test_a_rhythm_that_is_learned_at_one_frame_rate_is_found_at_another():
    truth = np.random.default_rng(0).integers(2, size=60)
    model = fitted(resting(truth, 1, fps=30, hertz=3.5))
    for fps in (20, 100):
        features, steps = resting(truth[:20], 2, fps, hertz=3.5)
        assert (model.predict(features)[0] == steps).mean() > 0.9


def test_turning_left_is_told_from_turning_right():
    truth = np.random.default_rng(0).integers(2, size=40)
    features, steps = resting(truth[::-1], 2, turning=90)
    assert (fitted(resting(truth, 1, turning=90)).predict(features)[0] == steps).mean() > 0.93


def test_a_classifier_is_the_same_on_any_number_of_threads_and_when_stored():
    recording = opened(*acted(truth := schedule(240, 0), 1)), truth
    with threadpool_limits(1):
        first = fitted(recording)
    with threadpool_limits(4):
        second = Classifier.from_arrays(fitted(recording).arrays())
    np.testing.assert_equal(first.arrays(), second.arrays())
    np.testing.assert_equal(first.predict(recording[0]), second.predict(recording[0]))


def overlapping(share, prior=0.15):
    """Exact probabilities, under `prior`, of two behaviors that overlap. One fills `share`."""
    truth = np.arange(20_000) < 20_000 * share
    odds = 2 * np.random.default_rng(0).normal(2 * truth - 1) + np.log(prior / (1 - prior))
    return softmax(np.column_stack([0 * odds, odds]), axis=1)


def test_a_doubtful_behavior_gets_its_share_of_the_time():
    found = overlapping(0.15)
    favor = fair_favor(found, np.ones(len(found)))
    assert found.argmax(axis=1).mean() < 0.11
    assert (found * favor).argmax(axis=1).mean() == pytest.approx(0.15, abs=0.005)


def test_only_a_budget_far_from_the_labels_moves_the_prior():
    shares, favor = np.array([0.85, 0.15]), fair_favor(overlapping(0.15), np.ones(20_000))
    assert budget_factors(overlapping(0.2), shares).tolist() == [1, 1]
    found = overlapping(0.6)
    moved = reweighted(found, budget_factors(found, shares))
    plain, adapted = ((own * favor).argmax(axis=1).mean() for own in (found, moved))
    assert plain + 0.025 < adapted < 0.6


def test_a_scorers_judgment_at_the_edges_is_not_taken_for_unmarked_bouts():
    features = {name: opened(*acted(schedule(1500, k), k)) for k, name in enumerate("ab")}
    labels = {
        name: [Bout(2 * k + 0.3, 2 * k + 1.7, "rear") for k in np.flatnonzero(own[::30] == 1)]
        for name, own in zip("ab", (schedule(1500, 0), schedule(1500, 1)), strict=True)
    }
    learned = learn(features.get, labels, {name: name for name in labels})
    assert learned.fit.marked == {0: 1}
    found = learned.fit.model.predict(opened(*acted(schedule(1200, 2), 2)))[0]
    assert (found == 0).mean() == pytest.approx(0.25 * 0.7, abs=0.025)


@pytest.mark.parametrize(("longer_s", "watched"), [(1.0, True), (3.0, False)])
def test_a_short_gap_is_no_slip_among_many_brief_ones(longer_s, watched):
    starts = np.cumsum(np.tile([1.3, 1 + longer_s], 12))
    bouts = [Bout(start, start + 1, "rear") for start in starts]
    target = watched_targets(bouts, np.array([starts[0], starts[2] - 0.1]), ["rear"])
    assert (target[1] == UNSCORED) == watched
