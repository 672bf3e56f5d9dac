import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn import metrics

from whyfit.core import losses

EXACT = [losses.SquaredError(), losses.Poisson(), losses.Logistic()]
BOUNDED = [losses.Huber(0.7), losses.LogCosh(0.7)]
ALL = [
    *EXACT,
    *BOUNDED,
    losses.Hinge(0.3),
    losses.Hinge.squared(),
    losses.AbsoluteError(),
    losses.Quantile(0.8),
    losses.Softmax(4),
]


def sample(loss):
    random = np.random.default_rng(0)
    n_outputs = getattr(loss, "n_classes", 1)
    n_values = {"logit": 2, "softmax": n_outputs, "log": 9}.get(loss.link)
    y = random.integers(n_values, size=601).astype(float) if n_values else random.normal(size=601)
    return y, random.normal(size=(n_outputs, len(y)))


def derivatives(loss, y, raw):
    gradient, curvature = np.empty_like(raw), np.empty_like(raw)
    loss.derivatives(y, raw, gradient, curvature)
    return gradient, curvature


@pytest.mark.parametrize("loss", ALL, ids=repr)
def test_gradient_agrees_with_finite_differences(loss):
    y, raw = sample(loss)
    for output, nudge in enumerate(1e-6 * np.eye(len(raw))[:, :, None]):
        slope = (loss.per_row(y, raw + nudge) - loss.per_row(y, raw - nudge)) / 2e-6
        assert_allclose(derivatives(loss, y, raw)[0][output], slope, atol=1e-7)


@pytest.mark.parametrize("loss", [*EXACT, losses.Softmax(4)], ids=repr)
def test_curvature_agrees_with_finite_differences(loss):
    y, raw = sample(loss)
    nudge = 1e-6 * np.eye(len(raw))[0, :, None]
    bend = (derivatives(loss, y, raw + nudge)[0] - derivatives(loss, y, raw - nudge)[0])[0] / 2e-6
    assert_allclose(derivatives(loss, y, raw)[1][0], bend * (4 / 3 if len(raw) > 1 else 1), atol=1e-7)


@pytest.mark.parametrize("loss", BOUNDED, ids=repr)
def test_a_robust_loss_lies_below_its_parabola(loss):
    y, raw = sample(loss)
    gradient, curvature = derivatives(loss, y, raw)
    for step in np.linspace(-9, 9, 19):
        parabola = loss.per_row(y, raw) + gradient[0] * step + curvature[0] * step**2 / 2
        assert (loss.per_row(y, raw + step) <= parabola + 1e-9).all()


@pytest.mark.parametrize(
    ("loss", "oracle"),
    [
        (losses.SquaredError(), lambda y, p: metrics.mean_squared_error(y, p) / 2),
        (losses.AbsoluteError(), metrics.mean_absolute_error),
        (losses.Quantile(0.8), lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.8)),
        (losses.Huber(0.7), lambda y, p: special.huber(0.7, y - p).mean()),
        (losses.LogCosh(0.7), lambda y, p: 0.49 * np.log(np.cosh((y - p) / 0.7)).mean()),
        (losses.Poisson(), lambda y, p: metrics.mean_poisson_deviance(y, p) / 2),
        (losses.Logistic(), metrics.log_loss),
        (losses.Softmax(4), metrics.log_loss),
    ],
)
def test_value_agrees_with_an_oracle(loss, oracle):
    y, raw = sample(loss)
    assert_allclose(loss.per_row(y, raw).mean(), oracle(y, losses.from_raw(loss.link, raw)))


@pytest.mark.parametrize("loss", ALL, ids=repr)
def test_no_constant_beats_the_best_constant(loss):
    y, raw = sample(loss)
    weight = np.random.default_rng(1).random(len(y))

    def cost(constant):
        return np.average(loss.per_row(y, np.repeat(constant[:, None], len(y), axis=1)), weights=weight)

    found = optimize.minimize(cost, np.zeros(len(raw)), method="Powell")
    assert cost(loss.best_constant(y, weight)) <= found.fun + 1e-9


@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Softmax(4), *BOUNDED], ids=repr)
def test_extreme_predictions_stay_finite(loss):
    y, raw = sample(loss)
    assert np.isfinite([*derivatives(loss, y, 1e4 * raw)]).all()
    assert np.isfinite(loss.per_row(y, 1e4 * raw)).all()
