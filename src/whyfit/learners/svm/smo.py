"""Sequential minimal optimisation over rows whose similarities are all at hand.

Classes and numbers share one dual problem, in a signed coefficient `b` per row:

    minimise  b @ K @ b / 2 - target @ b + epsilon * sum(|b|)   with   sum(b) = 0  and  lower <= b <= upper

With `residual = target - K @ b`, raising a coefficient lowers the cost at the rate `residual + rise`, and lowering one
raises it at the rate `residual + fall`, where `rise` and `fall` are `epsilon` with a sign, or infinite at a bound. Each
step raises the row with the highest such rate, and lowers the partner with which the cost drops most (Fan, Chen and
Lin 2005). The *gap* between the highest rate and the lowest is zero or less at the optimum.
"""

import numpy as np

from whyfit.core.arrays import Array, Floats
from whyfit.core.kernel import inlined, kernel
from whyfit.core.lanes import WIDTH, Lanes, counting, filled, largest, load, maximum, store, where

_LEAST_CURVATURE = 1e-12  # between copies of a row there is none


@inlined
def _rise_and_fall(coefficient: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    rise = -np.inf if coefficient >= upper else epsilon if coefficient < 0 else -epsilon
    fall = np.inf if coefficient <= lower else -epsilon if coefficient > 0 else epsilon
    return rise, fall


@kernel
def find_rates(
    residual: Floats, coefficients: Floats, lower: Floats, upper: Floats, epsilon: float, rates: Floats
) -> None:
    """Write each row's rate for rising in `rates[0]`, and for falling in `rates[1]`."""
    for row in range(len(residual)):
        rise, fall = _rise_and_fall(coefficients[row], lower[row], upper[row], epsilon)
        rates[0, row], rates[1, row] = residual[row] + rise, residual[row] + fall


@kernel
def take_steps(
    matrix: Array,
    space: Array,
    coefficients: Floats,
    lower: Floats,
    upper: Floats,
    epsilon: float,
    tolerance: float,
    most_steps: int,
) -> int:
    """Change `coefficients` until the gap is within `tolerance`, and count the steps.

    `space` is `(4, len(matrix))` and finite, with the residuals in its first row.
    """
    residual, rise, fall, diagonal = space[0], space[1], space[2], space[3]
    for row in range(len(matrix)):
        if row < len(coefficients):
            rise[row], fall[row] = _rise_and_fall(coefficients[row], lower[row], upper[row], epsilon)
            diagonal[row] = matrix[row, row]
        else:
            rise[row], fall[row] = -np.inf, np.inf

    rising, falling, step = 0, 0, 0.0
    for n_steps in range(most_steps):
        rising = _update_and_pick(residual, rise, step, matrix[rising], matrix[falling])
        rate = residual[rising] + rise[rising]
        falling, gap = _pick_partner(residual, fall, diagonal, rate, diagonal[rising], matrix[rising])
        if not gap > tolerance:
            return n_steps

        high, low = coefficients[rising], coefficients[falling]
        ceiling, floor = 0.0 if high < 0 else upper[rising], 0.0 if low > 0 else lower[falling]
        curvature = max(diagonal[rising] + diagonal[falling] - 2 * matrix[rising, falling], _LEAST_CURVATURE)
        step = min((rate - (residual[falling] + fall[falling])) / curvature, ceiling - high, low - floor)
        coefficients[rising] = ceiling if step == ceiling - high else high + step
        coefficients[falling] = floor if step == low - floor else low - step
        for row in (rising, falling):
            rise[row], fall[row] = _rise_and_fall(coefficients[row], lower[row], upper[row], epsilon)
    return most_steps


@inlined
def _update_and_pick(residual: Array, rise: Array, step: float, of_rising: Array, of_falling: Array) -> int:
    """Bring the last step into the residuals, and find the row with the highest rate for rising."""
    best, best_rows, rows = filled(residual, -np.inf), filled(residual, 0.0), counting(residual)
    for start in range(0, len(residual), WIDTH):
        updated = load(residual, start) - step * (load(of_rising, start) - load(of_falling, start))
        store(residual, start, updated)
        rate = updated + load(rise, start)
        best, best_rows, rows = maximum(rate, best), where(rate > best, rows, best_rows), rows + WIDTH
    return _best_row(best, best_rows)


@inlined
def _pick_partner(
    residual: Array, fall: Array, diagonal: Array, rate: float, own_diagonal: float, of_rising: Array
) -> tuple[int, float]:
    """The row to lower, and the gap."""
    best = best_rows = gap = filled(residual, 0.0)
    rows = counting(residual)
    for start in range(0, len(residual), WIDTH):
        slope = maximum(rate - (load(residual, start) + load(fall, start)), 0.0)
        curvature = maximum(own_diagonal + load(diagonal, start) - 2 * load(of_rising, start), _LEAST_CURVATURE)
        gain = slope * slope / curvature
        best, best_rows, rows = maximum(gain, best), where(gain > best, rows, best_rows), rows + WIDTH
        gap = maximum(slope, gap)
    return _best_row(best, best_rows), largest(gap)


@inlined
def _best_row(scores: Lanes, rows: Lanes) -> int:
    return int(largest(where(largest(scores) <= scores, rows, filled(rows, 0.0))))
