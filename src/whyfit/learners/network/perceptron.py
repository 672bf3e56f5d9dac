"""The fitted multilayer perceptron."""

from dataclasses import dataclass

import numpy as np

from whyfit.core import blas
from whyfit.core.arrays import Array, Floats, Matrix, require
from whyfit.core.blocks import by_parts, cells_per_row
from whyfit.core.losses import Link, classes_of, from_raw
from whyfit.core.products import gemm_for
from whyfit.learners.network.architecture import Architecture
from whyfit.learners.network.network import Network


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
    """The `(n_rows, n_outputs)` raw outputs for any number of rows, worked out in the parameters' precision."""
    outputs = np.empty((X.shape[0], architecture.widths[-1]))

    def fill(blocks: list[slice]) -> None:
        network = Network(architecture, parameters, parameters.dtype)
        for rows in blocks:
            outputs[rows] = network.forward(X[rows])

    gemm_for(parameters.dtype)  # a BLAS must be loaded before it can be limited
    with blas.one_thread():
        by_parts(fill, X.shape[0], (cells_per_row(X) + sum(architecture.widths)) // 2, len(parameters))
    return outputs


def from_outputs(link: Link, outputs: Floats) -> Floats:
    """As `Perceptron.predict`. Of several labels, each column is the probability of a 1."""
    if link == "softmax" or outputs.shape[1] == 1:
        return from_raw(link, np.ascontiguousarray(outputs.T))
    cells = from_raw(link, outputs.reshape(1, -1))
    return (cells[:, 1] if link == "logit" else cells).reshape(outputs.shape)
