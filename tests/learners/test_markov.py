import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from hmmlearn import hmm
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ConfigDict
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.base import clone

from whyfit.core import modelfile, threads
from whyfit.core.errors import InputError
from whyfit.learners.markov import chains
from whyfit.learners.markov.emissions import Emissions
from whyfit.learners.markov.estimator import HiddenMarkovModel
from whyfit.learners.markov.fitting import fit_hmm
from whyfit.learners.markov.model import HiddenStates
from whyfit.learners.mixture.normals import Normals


def enumerated(start, transitions, scores):
    """Log Z, the marginals of nodes and edges, and the best score, from every path of one sequence."""
    paths = np.array(list(itertools.product(range(len(start)), repeat=len(scores))))
    steps = np.arange(len(scores))
    totals = start[paths[:, 0]] + transitions[paths[:, :-1], paths[:, 1:]].sum(1) + scores[steps, paths].sum(1)
    nodes, edges = np.zeros(scores.shape), np.zeros(transitions.shape)
    weights = np.exp(totals - logsumexp(totals))[:, None]
    np.add.at(nodes, (steps, paths), weights)
    np.add.at(edges, (paths[:, :-1], paths[:, 1:]), weights)
    return logsumexp(totals), nodes, edges, totals.max(), paths[totals.argmax()]


@pytest.mark.parametrize("spread", [1, 40, 150, 2000])
@pytest.mark.parametrize("forbids", [False, True])
@pytest.mark.parametrize(
    ("n_states", "lengths"), [(2, [9, 1, 4]), (35, [3, 1, 2]), *((n, [4, 1, 2] * 9) for n in range(1, 8))]
)
def test_chains_agree_with_every_path_counted(n_states, lengths, spread, forbids):
    rng, bounds = np.random.default_rng(spread), np.cumsum([0, *lengths])
    start, transitions, scores = (spread * rng.normal(2, size=(n, n_states)) for n in (1, n_states, bounds[-1]))
    if forbids:
        start[0, 1:] = transitions[np.tri(n_states, k=-1, dtype=bool)] = scores[::3, 1:2] = -np.inf
    chain = start[0], transitions, scores, bounds
    pieces = [enumerated(start[0], transitions, own) for own in np.split(scores, bounds[1:-1])]
    log_z, nodes, edges, best, path = zip(*pieces, strict=True)
    marginals = chains.forward_backward(*chain)
    assert_allclose(np.add.reduceat(marginals.steps, bounds[:-1]), log_z, rtol=1e-11)
    assert_array_equal(chains.forward(*chain), marginals.steps)
    assert_allclose(marginals.nodes, np.vstack(nodes), atol=1e-9)
    assert_allclose(marginals.edges, sum(edges), atol=1e-9)
    assert_allclose(chains.viterbi(*chain)[0], best)
    assert_array_equal(chains.viterbi(*chain)[1], np.concatenate(path))


@pytest.mark.parametrize("n", [2, 8])
def test_empty_sequences_add_nothing_and_bad_bounds_are_refused(n):
    chain = np.zeros(n), np.zeros((n, n)), np.zeros((3, n))
    assert_allclose(chains.forward_backward(*chain, np.array([0, 0, 3, 3])).edges, 2 / n**2)
    assert_array_equal(chains.viterbi(*chain, np.array([0, 0, 3, 3]))[0], 0)
    for bounds in ([0, 4], [1, 3], [0, 5, 3], []):
        with pytest.raises(ValueError, match="bounds must rise"):
            chains.forward(*chain, np.array(bounds))


def planted(kind, n_states=3, seed=0):
    rng = np.random.default_rng(seed)
    start, moves = np.full(n_states, 1 / n_states), 0.8 * np.eye(n_states) + 0.2 / n_states
    if kind == "categorical":
        emissions = {"emissionprob": 0.9 * np.eye(n_states, 50) + 0.002}
    else:
        roots = rng.normal(size=(n_states, 3, 6))
        covars = roots @ roots.transpose(0, 2, 1) / 6 if kind == "full" else rng.uniform(0.5, 2, (n_states, 3))
        emissions = {"means": 3 * rng.normal(size=(n_states, 3)), "covars": covars}
    return HiddenMarkovModel.of(start, moves, **emissions).set_params(random_state=seed)


@pytest.mark.parametrize("kind", ["categorical", "diag", "full"])
@pytest.mark.parametrize(("n_states", "lengths"), [(3, None), (4, [1, 999, 500] * 2), (33, [1500] * 2)])
def test_baum_welch_and_decoding_agree_with_hmmlearn(kind, n_states, lengths):
    ours = planted(kind, n_states).set_params(n_iter=3, tol=0, reg_covar=0)
    X, options = ours.sample(3000)[0], {"n_iter": 3, "tol": 0, "init_params": "", "implementation": "scaling"}
    if kind == "categorical":
        theirs, names = hmm.CategoricalHMM(n_states, **options), ["emissionprob_"]
        theirs.emissionprob_ = ours.emissionprob_
    else:
        theirs, names = hmm.GaussianHMM(n_states, kind, covars_prior=0, **options), ["means_", "covars_"]
        theirs.means_, theirs.covars_ = ours.means_, ours.model_.emissions.normals.covariances
    theirs.startprob_, theirs.transmat_ = ours.startprob_, ours.transmat_
    ours, theirs = clone(ours).fit(X, lengths), theirs.fit(X, lengths)
    for name in ["startprob_", "transmat_", *names]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)
    for method in ("score", "bic", "aic", "predict", "predict_proba"):
        assert_allclose(getattr(ours, method)(X, lengths), getattr(theirs, method)(X, lengths), atol=1e-7)
    assert_allclose(ours.decode(X, lengths)[0], theirs.decode(X, lengths)[0])
    assert_allclose(ours.history_, theirs.monitor_.history)


@pytest.mark.parametrize("kind", ["categorical", "diag", "full"])
def test_a_fit_from_scratch_finds_the_planted_model(kind):
    truth = planted(kind)
    X = truth.sample(4000)[0]
    options = {"emissions": truth.emissions, "covariance_type": truth.covariance_type}
    model = HiddenMarkovModel(n_components=3, n_init=3, random_state=0, **options).fit(X)
    assert model.score(X) > truth.score(X)
    assert np.diff(model.history_).min() > -1e-6
    assert_allclose(np.diag(model.transmat_), np.diag(truth.transmat_), atol=0.04)


def test_a_million_steps_with_an_absurd_outlier_stay_exact():
    model = planted("diag")
    X, states = model.sample(1_000_000)
    before = model.model_.log_predictive(X)
    X[500] = 1e200
    assert_allclose(model.model_.log_predictive(X)[600:], before[600:])
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert np.mean(model.predict(X) == states) > 0.9


def test_a_state_left_far_behind_can_win_again():
    model = HiddenMarkovModel.of([0.5, 0.5], np.eye(2), means=[[0], [100]], covars=[[1], [1]])
    X = np.array([[0.0], [100.0], [100.0]])
    assert_allclose(model.score(X), np.log(0.5) + norm(100).logpdf(X).sum())
    assert_allclose(model.predict_proba(X), [[0, 1]] * 3)


def test_an_impossible_step_is_left_out_of_the_chances():
    model = HiddenMarkovModel.of([1, 0], [[0.5, 0.5], [0, 1]], emissionprob=[[0.8, 0.2, 0], [0.3, 0.7, 0]])
    assert model.score([[0], [2], [1]]) == model.decode([[0], [2], [1]])[0] == -np.inf
    assert_allclose(model.predict_proba([[0], [2], [1]]), model.predict_proba([[0], [-1], [1]]))
    assert model.fit([[0], [0], [1], [1]]).transmat_[1, 0] == 0


def mixed(n_steps):
    normals = Normals("diag", np.array([[0.0, 1.0], [3.0, -2.0]]), np.array([[1.0, 2.0], [0.5, 1.0]]))
    tables = np.array([[0.9, 0.1], [0.2, 0.8]]), np.array([[0.1, 0.3, 0.6], [0.5, 0.4, 0.1]])
    model = HiddenStates(np.array([0.3, 0.7]), np.array([[0.9, 0.1], [0.2, 0.8]]), Emissions(normals, tables))
    return model, model.sample(n_steps, np.random.default_rng(0))[0]


def test_a_missing_cell_is_summed_out():
    model, X = mixed(5)

    def likelihood(column, value):
        changed = X.copy()
        changed[2, column] = value
        return np.exp(model.log_likelihood(changed))

    assert_allclose(likelihood(3, -1), sum(likelihood(3, code) for code in range(3)))
    assert_allclose(likelihood(0, np.nan), sum(likelihood(0, value) for value in np.arange(-10, 12, 0.25)) / 4)
    assert_allclose(model.log_predictive(X)[3], model.log_likelihood(X[:4]) - model.log_likelihood(X[:3]))


def test_mixed_columns_with_holes_are_recovered_alike_on_any_number_of_threads():
    truth, X = mixed(40_000)
    X[np.random.default_rng(1).random(X.shape) < 0.3] = np.nan
    fits = []
    for n_threads in (1, 3):
        with threads.limit(n_threads):
            fits.append(fit_hmm(X, 2, [100] * 400, categories=[2, 3]))
    assert_array_equal(fits[0].history, fits[1].history)
    found = fits[0].model.emissions
    order = found.normals.means[:, 0].argsort()
    assert_allclose(found.normals.means[order], truth.emissions.normals.means, atol=0.05)
    assert_allclose(found.normals.covariances[order], truth.emissions.normals.covariances, atol=0.08)
    assert_allclose(found.tables[1][order], truth.emissions.tables[1], atol=0.02)


@pytest.mark.parametrize("X", [np.ones((9, 2)), np.full((9, 1), np.nan), 1e12 + np.eye(3)])
def test_degenerate_rows_give_a_finite_model(X):
    assert np.isfinite(HiddenMarkovModel(n_components=3, random_state=0).fit(X).score(X))


@pytest.mark.parametrize(
    ("options", "X", "lengths", "message"),
    [
        ({}, [[0], [1], [2]], [1, 1], "add up to 2, but X has 3"),
        ({}, [[0], [1], [2]], [4, -1], "whole numbers above 0"),
        ({}, [[0], [np.inf]], None, "infinity"),
        ({"n_components": 3}, [[0], [1]], None, "1 to 2 states"),
        ({"covariance_type": "full"}, [[0], [1], [np.nan]], None, "diagonal"),
        ({"emissions": "categorical"}, [[0], [1.5]], None, "1.5 in row 1"),
        ({"emissions": "categorical", "n_categories": 2}, [[0], [2]], None, "from 0 to 1"),
        ({"emissions": "categorical"}, [[0], [1e12]], None, "too many"),
    ],
)
def test_bad_input_is_named(options, X, lengths, message):
    with pytest.raises(InputError, match=message):
        HiddenMarkovModel(**options).fit(X, lengths)


def test_unsound_parameters_are_refused():
    with pytest.raises(InputError, match="sum to 1"):
        HiddenMarkovModel.of([1, 1], np.eye(2), emissionprob=np.eye(2))
    with pytest.raises(InputError, match="a row for each state"):
        HiddenMarkovModel.of([1, 0], np.eye(2), emissionprob=np.eye(3))


@dataclass(frozen=True)
class Job:
    __pydantic_config__ = ConfigDict(arbitrary_types_allowed=True)
    states: HiddenStates


def test_a_model_file_gives_the_same_model(tmp_path):
    model, X = mixed(50)
    modelfile.save(tmp_path / "model", "states", Job(model))
    loaded = modelfile.load(tmp_path / "model", {"states": f"{__name__}:Job"}).states
    assert_array_equal(loaded.chances(X), model.chances(X))
