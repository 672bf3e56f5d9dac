"""Huber regression that finds its own scale (Owen 2007)."""

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.losses import Huber, robust_spread
from whyfit.learners.linear.fitting import Fit, Problem, Settings
from whyfit.learners.linear.model import Linear
from whyfit.learners.linear.penalties import Penalty

_SMALLEST_SCALE = 1e-10  # of the target's spread


def fit_huber(
    problem: Problem, epsilon: float, l2_strength: float, settings: Settings, start: Linear | None = None
) -> tuple[Fit, float]:
    """Minimise `mean(scale + 2 * huber(error, epsilon * scale) / scale) + l2_strength * sum(coef**2)`.

    The cost is convex in the coefficients and the scale together, and each is found in turn for the other.
    """
    y, share = problem.targets[0], problem.design.share
    scale = spread = robust_spread(y[share > 0])
    costs: list[float] = []
    for _ in range(settings.stop.max_iter):
        problem.loss = Huber(epsilon * scale)
        fit = problem.fit(Penalty(l2_strength * scale), settings, start)
        start, errors = fit.model, np.abs(fit.model.predict(problem.design.X) - y)
        last_scale, scale = scale, max(_best_scale(errors, share, epsilon), _SMALLEST_SCALE * spread)
        losses = Huber(epsilon * scale).per_row(errors, np.zeros((1, 1)))
        costs.append(scale + 2 * float(losses @ share) / scale + l2_strength * float((start.coef**2).sum()))
        if has_settled := abs(scale - last_scale) <= settings.stop.tol * scale:
            break
    return fit._replace(costs=np.array(costs), has_converged=has_settled), scale


def _best_scale(errors: Floats, share: Floats, epsilon: float) -> float:
    """The scale at which the mean of `min(error / scale, epsilon)**2` is 1: ever more rows count as outliers."""
    squares, scale, n_outliers = share * errors**2, np.inf, -1
    while np.count_nonzero(is_outlier := errors > epsilon * scale) > n_outliers:
        n_outliers = int(np.count_nonzero(is_outlier))
        scale = (float(squares @ ~is_outlier) / max(1 - epsilon**2 * float(share @ is_outlier), 1e-12)) ** 0.5
    return float(scale)
