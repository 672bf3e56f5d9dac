"""How alike documents are, from their texts or from a vectoriser's rows."""

from typing import Any

import numpy as np
from scipy import sparse

from whyfit.core.arrays import Floats, Matrix
from whyfit.core.errors import InputError
from whyfit.data import limits
from whyfit.features.bags import count_bags
from whyfit.features.pipeline import Pipeline


def cosine_similarity(first: Any, second: Any = None) -> Floats:
    """The cosine of each row of `first` with each of `second`, or of itself. A text stands for its words' counts.

    >>> cosine_similarity(["tea tea tea jam jam jam jam"], ["Tea!", ""]).round(6)
    array([[0.6, 0. ]])
    """
    left, right = (_of_unit_length(rows) for rows in _matrices(first, second))
    return np.asarray((left @ right.T).toarray() if sparse.issparse(left) else left @ right.T)


def jaccard_similarity(first: Any, second: Any = None) -> Floats:
    """Of the terms that either row has, the share that both have; 0 if neither has any.

    >>> jaccard_similarity(["tea and jam"], ["jam and bread"])
    array([[0.5]])
    """
    left, right = ((rows != 0).astype(np.float64) for rows in _matrices(first, second))
    shared = (left @ right.T).toarray() if sparse.issparse(left) else left @ right.T
    return np.asarray(shared / np.maximum(left.sum(axis=1)[:, None] + right.sum(axis=1) - shared, 1))


def _matrices(first: Any, second: Any) -> tuple[Matrix, Matrix]:
    """Both sparse or both dense, in float64. They are copies, since SciPy sorts indices in place."""
    given = [[rows] if isinstance(rows, str) else rows for rows in (first, first if second is None else second)]
    are_texts = [not sparse.issparse(rows) and any(isinstance(row, str) for row in rows) for rows in given]
    if all(are_texts):
        words, block = Pipeline().numbered([*given[0], *given[1]])
        bags, counts = count_bags(block, np.arange(len(words), dtype=np.int32))
        both = sparse.csr_array((counts, *bags), (len(bags.starts) - 1, len(words)), np.float64)
        left, right = both[: len(given[0])], both[len(given[0]) :]
    elif any(are_texts):
        raise InputError("Compare texts with texts, or rows of numbers with rows of numbers.")
    else:
        kind: Any = sparse.csr_array if any(map(sparse.issparse, given)) else np.array
        left, right = (kind(rows, dtype=np.float64, copy=True) for rows in given)
    if left.ndim != 2 or right.ndim != 2 or left.shape[1] != right.shape[1]:
        raise InputError(f"Both matrices need the same columns, but their shapes are {left.shape} and {right.shape}.")
    if not all(np.isfinite(rows.data if sparse.issparse(rows) else rows).all() for rows in (left, right)):
        raise InputError("The rows hold NaN or infinity.")
    if left.shape[0] * right.shape[0] > limits.MAX_CELLS:
        raise InputError(
            f"That is over {limits.MAX_CELLS:,} pairs. Take some rows at a time, or use whyfit.text.dedupe."
        )
    return left, right


def _of_unit_length(rows: Matrix) -> Matrix:
    lengths = np.sqrt((rows * rows).sum(axis=1))
    return sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ rows
