"""A network's shape, and where each of its parameters lies in one flat array."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints
from whyfit.core.errors import InputError, unknown
from whyfit.learners.network.activations import Activation

Initialization = Literal["auto", "xavier", "he", "lecun"]


class Parts(NamedTuple):
    """Views of a flat array of parameters, or of their gradient, in the order in which they lie."""

    weights: list[Array]  # (n_inputs, n_units) for each layer
    tables: list[Array]  # (n_categories, width) for each embedding
    biases: list[Array]


@dataclass(frozen=True)
class Architecture:
    """Dense layers over `n_columns` numbers, followed by the embedding of each of a row's categories.

    >>> Architecture(n_columns=3, widths=(4, 1), embeddings=((10, 2),)).n_parameters  # 5*4 + 4*1 + 10*2 + 4 + 1
    49
    """

    n_columns: int
    widths: tuple[int, ...]  # the hidden layers, then the outputs
    activation: Activation = "relu"
    embeddings: tuple[tuple[int, int], ...] = ()  # how many categories, and the width of each one's vector

    def __post_init__(self) -> None:
        if self.activation not in get_args(Activation):
            raise unknown("activation", self.activation, get_args(Activation))
        sizes = [size for shape in self._shapes for size in shape]
        if not self.widths or self.n_columns < 0 or not all(0 < size < 2**31 for size in sizes):
            raise InputError(f"A network needs inputs and outputs, and no layer may be empty: {self}.")

    @property
    def n_inputs(self) -> int:
        """Those of the first layer."""
        return self.n_columns + sum(width for _, width in self.embeddings)

    @cached_property
    def n_parameters(self) -> int:
        return sum(map(math.prod, self._shapes))

    @property
    def n_weights(self) -> int:
        """The parameters before the biases: those that weight decay shrinks."""
        return self.n_parameters - sum(self.widths)

    def split(self, flat: Array) -> Parts:
        """Writing to a part writes to `flat`."""
        borders, n_layers = pairwise(self._starts), len(self.widths)
        views = [flat[start:stop].reshape(shape) for (start, stop), shape in zip(borders, self._shapes, strict=True)]
        return Parts(views[:n_layers], views[n_layers:-n_layers], views[-n_layers:])

    @cached_property
    def plan(self) -> Ints:
        """As `propagation.Layers` holds it."""
        starts, n_layers = self._starts[:-1], len(self.widths)
        n_inputs, units_before = (self.n_inputs, *self.widths[:-1]), accumulate(self.widths[:-1], initial=0)
        layers = zip(n_inputs, self.widths, starts[:n_layers], starts[-n_layers:], units_before, strict=True)
        return np.array(list(layers), np.int64)

    def initial_parameters(self, scheme: Initialization = "auto", seed: int = 0) -> Floats:
        """Uniform, with a variance of 2 / (inputs + units) for Xavier, 2 / inputs for He and 1 / inputs for LeCun.

        "auto" is LeCun for SELU and otherwise Xavier. An embedding starts with a length of about 1.
        """
        if scheme == "auto":
            scheme = "lecun" if self.activation == "selu" else "xavier"
        flat = np.random.default_rng(seed).uniform(-math.sqrt(3), math.sqrt(3), self.n_parameters)
        parts = self.split(flat)
        for weights, biases in zip(parts.weights, parts.biases, strict=True):
            n_inputs, n_units = weights.shape
            spread = math.sqrt({"xavier": 2 / (n_inputs + n_units), "he": 2 / n_inputs, "lecun": 1 / n_inputs}[scheme])
            weights *= spread
            biases *= spread
        for table in parts.tables:
            table /= math.sqrt(table.shape[1])
        return flat

    @property
    def _shapes(self) -> list[tuple[int, ...]]:
        return [*pairwise((self.n_inputs, *self.widths)), *self.embeddings, *((width,) for width in self.widths)]

    @property
    def _starts(self) -> list[int]:
        return list(accumulate(map(math.prod, self._shapes), initial=0))
