"""Linear machines on sparse rows for many classes at once, by coordinate descent on their duals.

A row's visit reads its columns' coefficients for all classes together, and changes those of the few that it troubles.
"""

from collections.abc import Callable

import numpy as np

from whyfit.core.arrays import Floats, Ints, Matrix, Singles
from whyfit.core.kernel import kernel
from whyfit.core.products import Rows
from whyfit.learners.linear.model import Linear

_MOST_PASSES = 30
_SETTLED = 0.003  # of the first pass's gain


def fit_many(
    X: Matrix, y: Floats, n_classes: int, C: Floats, seed: int, on_pass: Callable[[], object] = lambda: None
) -> Linear:
    """Minimises `sum(C * loss) + sum(coef**2) / 2` without an intercept, roughly.

    The loss is the squared hinge of each class against the rest, or the squared error. `C` has a value for each row.
    """
    rows, n_outputs, random = Rows.of(X, np.float32), n_classes if n_classes > 2 else 1, np.random.default_rng(seed)
    if not X.shape[0] == len(y) == len(C):
        raise ValueError("Each row needs a target and a value of C.")
    coef, multipliers = np.zeros((X.shape[1], n_outputs), np.float32), np.zeros((len(y), n_outputs), np.float32)
    gains, scores, problem = (
        list[float](),
        np.empty(n_outputs, np.float32),
        (np.array(y, np.float64), n_classes, 0.5 / C),
    )
    while len(gains) < _MOST_PASSES and not (gains and gains[-1] <= _SETTLED * gains[0]):
        gains.append(_visit(rows, *problem, random.permutation(len(y)), multipliers, coef, scores))
        on_pass()
    link = "softmax" if n_classes > 2 else "logit" if n_classes else "identity"
    return Linear(coef.T.astype(np.float64), np.zeros(n_outputs), link)  # type: ignore[arg-type]


@kernel
def _visit(
    rows: Rows, y: Floats, n_classes: int, softness: Floats, order: Ints, multipliers: Singles, coef: Singles,
    scores: Singles,
) -> float:  # fmt: skip
    gain = 0.0
    for row in order:
        own = slice(rows.starts[row], rows.starts[row + 1])
        values, columns, square, alone = rows.values[own], rows.columns[own], np.float32(0), np.float32(0)
        for entry in range(len(values)):
            square += values[entry] * values[entry]
            alone += values[entry] * coef[np.uint32(columns[entry]), 0]
        for output in range(len(scores)):
            scores[output] = alone if len(scores) == 1 else 0
        for entry in range(len(values) if len(scores) > 1 else 0):
            of_column, value = coef[np.uint32(columns[entry])], values[entry]
            for output in range(len(scores)):
                scores[output] += value * of_column[output]
        for output in range(len(scores)):
            wanted = y[row] if not n_classes else 1.0 if y[row] == output + (n_classes == 2) else -1.0
            last, bend = multipliers[row, output], square + softness[row]
            best = last + (wanted - scores[output] - softness[row] * last) / bend
            best = 0.0 if n_classes and best * wanted < 0 else best
            if best != last:
                multipliers[row, output], change = best, np.float32(best - last)
                gain += bend * change * change
                for entry in range(len(values)):
                    coef[np.uint32(columns[entry]), output] += change * values[entry]
    return gain
