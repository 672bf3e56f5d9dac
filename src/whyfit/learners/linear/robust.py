"""Huber regression that finds its own scale (Owen 2007)."""

from dataclasses import replace

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.losses import Huber, SquaredError, robust_spread
from whyfit.learners.linear.fitting import Fit, Problem, Settings
from whyfit.learners.linear.model import Linear, scores
from whyfit.learners.linear.penalties import Penalty

_FIRST_SCALE, _SMALLEST_SCALE = 0.01, 1e-10  # of the target's spread


def fit_huber(
    problem: Problem, epsilon: float, l2_strength: float, settings: Settings, start: Linear | None = None
) -> tuple[Fit, float]:
    """Minimise `mean(scale + 2 * huber(error, epsilon * scale) / scale) + l2_strength * sum(coef**2)`.

    The cost is convex in the coefficients and the scale together, and each is found in turn for the other.
    """
    y, share = problem.targets[0], problem.design.share

    def errors_of(model: Linear) -> Floats:
        return np.asarray(np.abs(scores(problem.design.X, model.coef, model.intercept)[0] - y))

    spread = robust_spread(y[share > 0])
    if start is None:
        start = (
            Problem(problem.design.X, y, SquaredError(), share, problem.design.has_intercept)
            .fit(Penalty(l2_strength * spread), Settings())
            .model
        )
    scale = min(max(_best_scale(errors_of(start), share, epsilon), _FIRST_SCALE * spread), spread)
    costs: list[float] = []
    tried: list[tuple[float, float]] = []  # each scale, and how far the next lay from it
    for _ in range(settings.stop.max_iter):
        problem.loss = Huber(epsilon * scale)
        rough = max(settings.stop.tol, abs(tried[-1][1]) / scale / 30 if tried else 0.01)  # while the scale moves
        fit = problem.fit(
            Penalty(l2_strength * scale), replace(settings, stop=replace(settings.stop, tol=rough)), start
        )
        start, errors = fit.model, errors_of(fit.model)
        last_scale, scale = scale, max(_best_scale(errors, share, epsilon), _SMALLEST_SCALE * spread)
        losses = Huber(epsilon * scale).per_row(errors, np.zeros((1, 1)))
        costs.append(scale + 2 * float(losses @ share) / scale + l2_strength * float((start.coef**2).sum()))
        if has_settled := abs(scale - last_scale) <= settings.stop.tol * scale and rough <= 10 * settings.stop.tol:
            break
        tried.append((last_scale, scale - last_scale))
        if len(tried) > 1 and 0.2 < (slope := (tried[-2][1] - tried[-1][1]) / (last_scale - tried[-2][0])) < 2:
            scale = max(last_scale + tried[-1][1] / slope, scale / 2)  # where a line through the last two would settle
    return fit._replace(costs=np.array(costs), has_converged=has_settled), scale


def _best_scale(errors: Floats, share: Floats, epsilon: float) -> float:
    """The scale at which the mean of `min(error / scale, epsilon)**2` is 1: ever more rows count as outliers."""
    squares, scale, n_outliers = share * errors**2, np.inf, -1
    while np.count_nonzero(is_outlier := errors > epsilon * scale) > n_outliers:
        n_outliers = int(np.count_nonzero(is_outlier))
        scale = (float(squares @ ~is_outlier) / max(1 - epsilon**2 * float(share @ is_outlier), 1e-12)) ** 0.5
    return float(scale)
