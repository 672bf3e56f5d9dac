"""Alternating least squares for clicks, plays and purchases (Hu, Koren and Volinsky 2008)."""

import math

import numpy as np

from whyfit.core import blas
from whyfit.core.errors import InputError, check_whole
from whyfit.learners.factors import solver, tables
from whyfit.learners.factors.model import Factors, Implicit, check_strengths
from whyfit.learners.lists import Lists

_STRIDE = 1.6  # the middle rounds overshoot, which saves rounds as it does in Gauss-Seidel


def fit_implicit(
    lists: Lists,
    size: int = 64,
    penalty: float = 0.5,
    confidence: float = 3.0,
    *,
    n_rounds: int | None = None,
    seed: int = 0,
    start: Factors | None = None,
    n_steps: int = 2,
) -> Factors:
    """Minimise, over all pairs, seen (1) or not (0),

        sum((1 + confidence * strength) * (seen - score)**2) + ridge * (sum(users**2) + sum(items**2))

    with `ridge` as `ridge_for` gives it. There are 8 rounds by default, or 4 from a `start`,
    and in each a vector takes `n_steps` of conjugate gradients.
    """
    n_rounds = (4 if start else 8) if n_rounds is None else n_rounds
    tables.check_problem(lists, size, penalty, n_rounds, start)
    check_whole("n_steps", n_steps, 1)
    check_strengths(lists.values)
    if not 0 <= confidence <= 1e6:
        raise InputError(f"confidence must be from 0 to 1e6, not {confidence!r}. Try 3.")
    ridge, sides = ridge_for(lists, penalty, confidence), (lists, lists.transposed)
    drawn = np.random.default_rng(seed).standard_normal((lists.n_members, size), np.float32)
    drawn *= (sides[1].sizes * math.sqrt(ridge / np.square(sides[1].sizes, dtype=float).sum()))[:, None]
    vectors = [tables.zeros(lists.n_owners, size), tables.padded(drawn)]
    if start:  # a little noise revives what a higher penalty has wiped out
        vectors = [tables.padded(start.users), tables.padded(start.items + 0.03 * drawn)]
    with blas.one_thread():
        for turn, side in enumerate(
            [0, 1] * n_rounds + [0]
        ):  # users come last, so that each is where `fold_in` would put it
            # In this basis the cost of the pairs not seen is diagonal, which the preconditioner undoes.
            spread, basis = np.linalg.eigh(tables.cross(vectors[1 - side], vectors[1 - side])[:size, :size])
            vectors = [tables.times(table, basis[:, ::-1]) for table in vectors]
            precisions = np.maximum(spread[::-1], 0) + ridge
            widened = np.pad(precisions, (0, vectors[0].shape[1] - size), "edge").astype(np.float32)
            stride = _STRIDE if 3 <= turn < 2 * n_rounds - 2 else 1.0
            problem = solver.Problem(
                solver.STRENGTHS, vectors[1 - side], widened[None], float(confidence), stride=stride
            )
            solver.improve(sides[side], problem, vectors[side], solver.NONE, n_steps)
    users, items = (np.ascontiguousarray(table[:, :size]) for table in vectors)
    biases = np.zeros(len(users), np.float32), np.zeros(len(items), np.float32)
    return Factors("implicit", users, items, *biases, 0.0, Implicit(precisions, float(confidence)))


def ridge_for(lists: Lists, penalty: float, confidence: float) -> float:
    """`penalty` times the largest singular value that as many pairs, with these weights, would have by chance."""
    lengths = (len(lists.values) / np.count_nonzero(side.sizes) for side in (lists, lists.transposed))
    return penalty * (1 + confidence * float(lists.values.mean(dtype=np.float64))) * sum(map(math.sqrt, lengths))
