"""Whether the assumptions behind a least-squares fit's standard errors hold."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import stats

from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError, listing
from whyfit.learners.linear.design import Design
from whyfit.learners.linear.inference import generalised_inverse
from whyfit.learners.linear.least_squares import LeastSquares

_LEVEL = 0.01  # four tests are made
_INFLATED = 10.0


def residual_checks(design: Design, y: Floats, predicted: Floats, names: Sequence[str]) -> pl.DataFrame:
    """A row for each assumption: the test, its statistic and p-value, whether it holds, and if not, what to do."""
    errors, n_rows = y - predicted - (y - predicted).mean(), len(y)
    if n_rows < design.n_columns + 5 or errors.std() <= 1e-12 * y.std():
        raise InputError("The residual checks need residuals, and at least five more rows than columns.")
    scaled = (predicted - predicted.mean()) / (predicted.std() or 1.0)
    lagged = np.append(0.0, errors[:-1])

    # Each side is first freed of what the columns explain (Frisch, Waugh and Lovell).
    sides = np.array([errors, errors**2, scaled**2, scaled**3, lagged])
    least_squares = LeastSquares(design, sides)
    theta = design.unshifted(least_squares.solve(0.0))
    own, squares, *powers, earlier = sides - theta[:, :-1] @ design.X.T - theta[:, -1:]
    inverse, unseen = generalised_inverse(least_squares.gram.matrix)
    rank = design.n_columns - unseen.shape[1]

    powers = [power for power in powers if power.std() > 1e-7]  # a few distinct predictions have no curve to test
    curved, freedom = _explained(own, powers), n_rows - rank - 1 - len(powers)
    reset = curved / max(len(powers), 1) / max((1 - curved) / freedom, 1e-300)
    breusch_pagan = n_rows * (1 - squares.var() / sides[1].var()) if sides[1].var() else 0.0
    breusch_godfrey, jarque_bera = n_rows * _explained(own, [earlier]), stats.jarque_bera(errors)
    inflation = np.where(unseen.any(axis=1), np.inf, inverse.diagonal() * least_squares.gram.matrix.diagonal())
    inflated = [names[column] for column in np.argsort(-inflation, kind="stable") if inflation[column] > _INFLATED]

    def tested(check: str, test: str, statistic: float, p_value: float, mend: str) -> tuple[object, ...]:
        holds = not inflated if np.isnan(p_value) else bool(p_value >= _LEVEL)
        return check, test, float(statistic), float(p_value), holds, "" if holds else mend

    rows = [
        tested("linearity", "Ramsey RESET", reset, stats.f.sf(reset, max(len(powers), 1), freedom),
               "Add powers or products of the columns, transform the target, or try boosting."),
        tested("equal variance", "Breusch-Pagan", breusch_pagan, stats.chi2.sf(breusch_pagan, max(rank, 1)),
               "Use robust=True for the standard errors, or take the target's logarithm."),
        tested("independence", "Breusch-Godfrey, lag 1", breusch_godfrey, stats.chi2.sf(breusch_godfrey, 1),
               "Neighbouring rows err together: add earlier values as columns, and split by time or group."),
        tested("normality", "Jarque-Bera", jarque_bera.statistic, jarque_bera.pvalue,
               "On few rows the p-values are rough. With outliers, try HuberRegressor."),
        tested("no collinearity", "largest variance inflation", inflation.max(), np.nan,
               f"Other columns nearly give {listing(inflated, 4)}: drop some, or use Ridge."),
    ]  # fmt: skip
    return pl.DataFrame(rows, ["check", "test", "statistic", "p_value", "holds", "advice"], orient="row").fill_nan(None)


def _explained(values: Floats, by: list[Floats]) -> float:
    """The share of the sum of squares that a least-squares fit removes."""
    if not by:
        return 0.0
    fitted = np.linalg.lstsq(np.transpose(by), values)[0] @ by
    return float(fitted @ fitted / (values @ values))
