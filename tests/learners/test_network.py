from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.metrics import log_loss

from tests.learners.samples import sample
from whyfit.core import optimisers, schedules
from whyfit.learners import MLPClassifier, MLPRegressor
from whyfit.learners.network.activations import Activation
from whyfit.learners.network.architecture import Architecture
from whyfit.learners.network.network import Network, gradient_error

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TASKS = {
    "two classes": (MLPClassifier(label_smoothing=0.1), lambda y: y > 3),
    "softmax": (MLPClassifier(label_smoothing=0.1), lambda y: np.digitize(y, [2, 3, 5])),
    "labels": (MLPClassifier(), lambda y: np.column_stack([y > 2, y > 4, y < 3])),
    "numbers": (MLPRegressor(), lambda y: np.column_stack([y, -y])),
    "counts": (MLPRegressor(loss="poisson"), np.abs),
}


@pytest.mark.parametrize("activation", get_args(Activation))
@pytest.mark.parametrize("task", TASKS)
def test_the_gradient_is_that_of_finite_differences(activation, task):
    (model, target), (X, y, weight) = TASKS[task], sample(40)
    model.set_params(hidden_layer_sizes=(6, 5), activation=activation, alpha=0.3, dropout=0.2)
    assert model.check_gradient(sparse.csr_matrix(X) if activation == "tanh" else X, target(y), weight) < 1e-6


def test_embeddings_get_their_gradient_and_the_check_notices_a_wrong_one():
    shape = Architecture(8, (6, 3), "mish", embeddings=((5, 2), (3, 4)))
    network, X, codes = Network(shape, shape.initial_parameters()), sample(20)[0], np.arange(40).reshape(20, 2) % 3
    assert network.check_gradient(X, codes) < 1e-6
    network.forward(X, codes)
    wrong = 1.01 * network.backward(np.ones((20, 3)))
    assert gradient_error(network, lambda: network.forward(X, codes).sum(), wrong) > 1e-3
    with pytest.raises(ValueError, match="codes"):
        network.forward(X, codes + 3)


@pytest.mark.parametrize(
    ("activation", "formula"),
    [
        ("logistic", lambda z: 1 / (1 + np.exp(-z))),
        ("tanh", np.tanh),
        ("relu", lambda z: np.maximum(z, 0)),
        ("leaky_relu", lambda z: np.maximum(z, z / 100)),
        ("selu", lambda z: 1.0507009873554805 * np.where(z > 0, z, 1.6732632423543772 * np.expm1(z))),
        ("mish", lambda z: z * np.tanh(np.logaddexp(0, z))),
    ],
)
def test_activations(activation, formula):
    z = np.linspace(-60, 60, 241)[:, None]
    assert_allclose(
        Network(Architecture(1, (1, 1), activation), [1.0, 1.0, 0.0, 0.0]).forward(z), formula(z), atol=1e-11
    )


@pytest.mark.parametrize(("scheme", "variance"), [("xavier", 2 / 400), ("he", 2 / 100), ("lecun", 1 / 100)])
def test_initialisation(scheme, variance):
    shape = Architecture(100, (300, 1))
    assert shape.split(shape.initial_parameters(scheme)).weights[0].var() == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize(
    "options", [{"solver": "adam"}, {"solver": "sgd", "nesterovs_momentum": False}, {"solver": "sgd"}]
)
def test_from_the_same_weights_an_epoch_is_scikit_learns(options):
    X, y, _ = sample(150, n_classes=3)
    options = {"hidden_layer_sizes": (7, 5), "batch_size": 40, "shuffle": False, "alpha": 0.1, "max_iter": 1} | options
    ours, theirs = (
        kind(warm_start=True, **options).fit(X, y) for kind in (MLPClassifier, neural_network.MLPClassifier)
    )
    ours.coefs_, ours.intercepts_ = theirs.coefs_, theirs.intercepts_
    assert_allclose(ours.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X), atol=1e-5)


def test_the_held_out_loss_is_scikit_learns():
    X, y, _ = sample(3000, n_classes=3)
    models = (
        kind(max_iter=40, random_state=0).fit(X[:1000], y[:1000])
        for kind in (MLPClassifier, neural_network.MLPClassifier)
    )
    ours, theirs = (log_loss(y[1000:], model.predict_proba(X[1000:])) for model in models)
    assert ours == pytest.approx(theirs, rel=0.03)


@pytest.mark.parametrize(
    "options",
    [{"solver": name} for name in (*get_args(optimisers.Name), "lbfgs")]
    + [{"learning_rate": name} for name in get_args(schedules.Name)],
)
def test_every_optimiser_and_schedule_learns(options):
    X, y, _ = sample(400)
    model = MLPRegressor((8,), learning_rate_init=0.03, batch_size=20, max_iter=30, **options).fit(X, y)
    assert model.score(X, y) > 0.7
    assert model.cost_history_[-1] < model.cost_history_[0]


def test_early_stopping_keeps_the_best_epoch():
    X, y, _ = sample(150, 40)
    model = MLPRegressor(learning_rate_init=0.02, early_stopping=True, validation_fraction=0.3).fit(X, y)
    best = int(np.argmax(model.validation_scores_))
    shorter = MLPRegressor(**model.get_params() | {"max_iter": best + 1}).fit(X, y)
    assert best + 1 < model.n_iter_ < model.max_iter
    assert_array_equal(model.predict(X), shorter.predict(X))


def test_timestamps_and_prices_are_learned_as_they_are():
    X, y, _ = sample(400)
    X, y = X * 1e5 + 1.7e9, y * 1e5
    assert MLPRegressor().fit(X, y).score(X, y) > 0.7


def test_divergence_names_the_rate_or_the_column():
    X, y, _ = sample()
    with pytest.raises(ValueError, match="rate of 50"):
        MLPRegressor(solver="sgd", learning_rate_init=50).fit(X, y)
    X[:, 3] *= 100
    with pytest.raises(ValueError, match="column 3"):
        MLPRegressor(activation="identity", solver="sgd", learning_rate_init=0.1).fit(X, y)


def test_the_suggested_rate_learns_faster_than_a_hundredth_of_it():
    X, y, _ = sample(400)
    rate = MLPRegressor(solver="sgd").find_learning_rate(X, y).suggested
    fast, slow = (MLPRegressor(solver="sgd", learning_rate_init=r, max_iter=20).fit(X, y) for r in (rate, rate / 100))
    assert fast.loss_ < slow.loss_ / 2


def test_a_tiny_first_piece_does_not_settle_the_scale():
    X, y, _ = sample(3000)
    model = MLPRegressor().partial_fit(X[:2], [0, 0.001])
    for rows in np.split(np.arange(3000), 300):
        model.partial_fit(X[rows], y[rows])
    assert model.score(X, y) > 0.6
