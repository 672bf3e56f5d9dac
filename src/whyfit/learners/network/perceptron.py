"""The fitted multilayer perceptron."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Matrix, aligned, require
from whyfit.core.errors import InputError
from whyfit.core.intrinsics import as_rows
from whyfit.core.kernel import kernel
from whyfit.core.lanes import WIDTH, load, store
from whyfit.core.losses import Link, classes_of, from_raw
from whyfit.learners.network.activations import Activation, activate
from whyfit.learners.network.architecture import Architecture
from whyfit.learners.network.network import Network
from whyfit.learners.network.propagation import BIASES, N_INPUTS, N_UNITS, WEIGHTS
from whyfit.learners.pairwise import PRODUCTS, TILE, tile

_ROWS_AT_ONCE = 192


@dataclass(frozen=True)
class Perceptron:
    """A network on the columns as they are given, and the link from its outputs to predictions."""

    architecture: Architecture
    parameters: Floats
    link: Link
    cost_history: Floats  # for each epoch, or each iteration of L-BFGS
    validation_loss: Floats  # after each epoch; empty without validation

    def __post_init__(self) -> None:
        require(self.parameters, np.float64, self.architecture.n_parameters)
        require(self.cost_history, np.float64, None)
        require(self.validation_loss, np.float64, None)
        if self.architecture.embeddings or not np.isfinite(self.parameters).all():
            raise ValueError("the perceptron has embeddings, or parameters that are not numbers")

    @property
    def n_columns(self) -> int:
        return self.architecture.n_columns

    @property
    def n_classes(self) -> int:
        """Of a model with one target."""
        return classes_of(self.link, self.architecture.widths[-1])

    def predict(self, X: Matrix) -> Floats:
        """`(n_rows,)` numbers, or `(n_rows, n_classes)` probabilities; a column for each of several targets."""
        return from_outputs(self.link, outputs_of(self.architecture, self.parameters, X))


def outputs_of(architecture: Architecture, parameters: Array, X: Matrix) -> Floats:
    """The `(n_rows, n_outputs)` raw outputs for any number of rows, worked out in the parameters' precision.

    A dense row's do not depend on the other rows, not even in their last digits, as those of BLAS would.
    """
    if X.ndim != 2 or X.shape[1] != architecture.n_columns or len(parameters) != architecture.n_parameters:
        raise InputError(f"The network takes rows of {architecture.n_columns} columns, but X is {X.shape}.")
    outputs, widths, dtype = np.empty((X.shape[0], architecture.widths[-1])), architecture.widths, parameters.dtype
    if not isinstance(X, np.ndarray):
        network = Network(architecture, parameters, dtype)
        for rows in (slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(outputs), _ROWS_AT_ONCE)):
            outputs[rows] = network.forward(X[rows])
        return outputs
    padded = np.concatenate([parameters, np.zeros(WIDTH, dtype)])  # the last lanes are read past the end
    plan, activation = architecture.plan, get_args(Activation).index(architecture.activation)

    def fill(start: int, stop: int) -> None:
        room = aligned(dtype, 3, (min(stop - start, _ROWS_AT_ONCE) + TILE) * (max(widths) + WIDTH))
        panel = aligned(dtype, max(X.shape[1], *widths), WIDTH)
        for first in range(start, stop, _ROWS_AT_ONCE):
            rows = slice(first, min(first + _ROWS_AT_ONCE, stop))
            _predict(
                plan,
                activation,
                padded,
                np.require(X[rows], dtype, ["C", "W", "A"]).ravel(),
                room,
                panel,
                outputs[rows],
            )

    threads.for_blocks(fill, len(X), 0.02 * len(parameters))
    return outputs


@kernel
def _predict(
    plan: Ints, activation: int, parameters: Array, inputs: Array, room: Array, panel: Array, out: Floats
) -> None:
    """Lanes hold a run of units, for four rows at a time. Those past a layer's last unit hold nothing of use."""
    below, stride = inputs, plan[0, N_INPUTS]
    for layer in range(len(plan)):
        n_inputs, n_units, sums = plan[layer, N_INPUTS], plan[layer, N_UNITS], room[layer % 2]
        width = (n_units + WIDTH - 1) // WIDTH * WIDTH
        for unit in range(0, n_units, WIDTH):
            for i in range(n_inputs):
                store(panel, i * WIDTH, load(parameters, plan[layer, WEIGHTS] + i * n_units + unit))
            rows, biases = as_rows(below, len(out), stride), load(parameters, plan[layer, BIASES] + unit)
            for first in range(0, len(out), TILE):
                products = tile(PRODUCTS, panel[:n_inputs], rows, first)
                for row in range(TILE):
                    store(sums, (first + row) * width + unit, products[row] + biases)
        if layer < len(plan) - 1:
            activate(activation, sums[: len(out) * width], room[2])
        below, stride = sums, width
    for row in range(len(out)):
        for output in range(out.shape[1]):
            out[row, output] = below[row * stride + output]


def from_outputs(link: Link, outputs: Floats) -> Floats:
    """As `Perceptron.predict`. Of several labels, each column is the probability of a 1."""
    if link == "softmax" or outputs.shape[1] == 1:
        return from_raw(link, np.ascontiguousarray(outputs.T))
    cells = from_raw(link, outputs.reshape(1, -1))
    return (cells[:, 1] if link == "logit" else cells).reshape(outputs.shape)
