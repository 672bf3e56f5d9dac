"""Encoded rows, alone and with their targets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask, Matrix


class Kinds(NamedTuple):
    """Of an encoder's columns."""

    is_category: Mask
    is_word: Mask


@dataclass(frozen=True)
class Inputs:
    X: Floats
    counts: Matrix | None = None  # of the text columns' terms

    def __len__(self) -> int:
        return len(self.X)

    def take(self, rows: Ints | slice) -> "Inputs":
        X = self.X[rows] if isinstance(rows, slice) else self.X.T.take(rows, axis=1).T
        return Inputs(X, None if self.counts is None else self.counts[rows])

    def joined(self, other: "Inputs") -> "Inputs":
        if self.counts is None:
            return Inputs(np.vstack([self.X, other.X]))
        from scipy import sparse

        return Inputs(np.vstack([self.X, other.X]), sparse.vstack([self.counts, other.counts], "csr"))


class Sample(NamedTuple):
    inputs: Inputs
    y: Floats
    weight: Floats
    units: Ints  # rows that share one are not independent

    def take(self, rows: Ints) -> "Sample":
        return Sample(self.inputs.take(rows), self.y[rows], self.weight[rows], self.units[rows])

    def joined(self, other: "Sample") -> "Sample":
        y, weight, units = (np.concatenate(pair) for pair in zip(self[1:], other[1:], strict=True))
        return Sample(self.inputs.joined(other.inputs), y, weight, units)
