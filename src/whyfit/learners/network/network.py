"""The network that every gradient learner with layers stands on, and the check of its gradient."""

from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from whyfit.core.arrays import Array, Floats, Matrix, aligned, require
from whyfit.core.errors import InputError
from whyfit.core.products import Rows, gemm_for
from whyfit.learners.network import propagation
from whyfit.learners.network.activations import Activation
from whyfit.learners.network.architecture import Architecture

_N_PROBES = 24  # of each array of parameters
_NUDGES = (1e-5, 1e-7)  # the larger may cross a kink, and the smaller loses digits


class Network:
    """Forward and backward passes in float32 or float64. It holds the last batch, so each thread needs its own.

    `parameters` is a copy of those given, which an optimiser changes in place.

    >>> network = Network(Architecture(2, (1,)), np.array([3.0, 4.0, 5.0]))  # two weights and a bias
    >>> network.forward(np.array([[1.0, 2.0]]))
    array([[16.]])
    >>> network.backward(np.array([[10.0]]))
    array([10., 20., 10.])
    """

    def __init__(self, architecture: Architecture, parameters: Array, dtype: Any = np.float64) -> None:
        self.architecture, self.dtype = architecture, np.dtype(dtype)
        if self.dtype not in (np.float32, np.float64) or np.shape(parameters) != (architecture.n_parameters,):
            raise InputError(f"This network needs {architecture.n_parameters} parameters, in float32 or float64.")
        self.parameters, self.gradient = aligned(dtype, len(parameters)), aligned(dtype, len(parameters))
        self.parameters[:], self.gradient[:] = parameters, 0
        self._plan, self._code = architecture.plan, get_args(Activation).index(architecture.activation)
        self._buffers = [np.empty(0, dtype)] * 3
        self._batch: tuple[Rows, int, Array] | None = None

    def forward(self, X: Matrix | None, codes: Array | None = None, dropout: float = 0.0, seed: int = 0) -> Array:
        """The `(n_rows, n_outputs)` raw outputs for dense or CSR rows, and `(n_rows, n_embeddings)` categories.

        With `dropout`, that share of the hidden units is silent, and `seed` chooses them.
        """
        X, codes = self._embedded(X, codes)
        if not 0 <= dropout < 1:
            raise InputError(f"dropout is a share from 0 to below 1, not {dropout}.")
        inputs, n_rows = Rows.of(X, self.dtype), X.shape[0]
        layers = self.layers(n_rows)
        self._batch = inputs, n_rows, codes
        propagation.forward(layers, inputs, 0, n_rows, float(dropout), int(seed) % 2**32)
        return self._outputs(layers.values, n_rows).copy()

    def backward(self, output_gradient: Array) -> Array:
        """Fill and return `gradient`: that of `sum(outputs * output_gradient)` for the last `forward`."""
        if self._batch is None or np.shape(output_gradient) != (self._batch[1], self.architecture.widths[-1]):
            raise InputError("backward needs a gradient with the shape of the last forward's outputs.")
        inputs, n_rows, codes = self._batch
        layers = self.layers(n_rows)
        self._outputs(layers.deltas, n_rows)[:] = output_gradient
        propagation.backward(layers, inputs, 0, n_rows)
        if self.architecture.embeddings:
            by_input = self.input_gradient()[:, self.architecture.n_columns :]
            for table, categories in zip(self.architecture.split(self.gradient).tables, codes.T, strict=True):
                width = table.shape[1]
                table[:] = 0
                cells = categories[:, None] * width + np.arange(width)  # `add.at` is fast on flat arrays only
                np.add.at(table.reshape(-1), cells.ravel(), by_input[:, :width].ravel())
                by_input = by_input[:, width:]
        return self.gradient

    def input_gradient(self) -> Array:
        """After `backward`, the gradient by each row's columns and then by its embeddings."""
        if self._batch is None:
            raise InputError("input_gradient comes after forward and backward.")
        weights, n_rows = self.architecture.split(self.parameters).weights[0], self._batch[1]
        return np.asarray(self._buffers[2][: n_rows * weights.shape[1]].reshape(n_rows, -1) @ weights.T)

    def check_gradient(self, X: Matrix | None, codes: Array | None = None, dropout: float = 0.0) -> float:
        """`gradient_error` of `backward`, in float64, for a random mix of the outputs."""
        twin = Network(self.architecture, self.parameters)
        mix = np.random.default_rng(0).normal(size=twin.forward(X, codes, dropout).shape)
        return gradient_error(twin, lambda: float(np.vdot(twin.forward(X, codes, dropout), mix)), twin.backward(mix))

    def layers(self, n_rows: int) -> propagation.Layers:
        """What a kernel needs for batches of up to `n_rows`."""
        for array in self.parameters, self.gradient:
            require(array, self.dtype, self.architecture.n_parameters)
            if not array.flags.carray:
                raise InputError("A network's parameters and gradient must stay contiguous and writable.")
        if len(self._buffers[0]) < (size := n_rows * sum(self.architecture.widths)):
            self._buffers = [aligned(self.dtype, size) for _ in self._buffers]
        gemm = gemm_for(self.dtype)
        return propagation.Layers(gemm, self._code, self._plan, self.parameters, self.gradient, *self._buffers)

    def _outputs(self, buffer: Array, n_rows: int) -> Array:
        widths = self.architecture.widths
        return buffer[n_rows * sum(widths[:-1]) : n_rows * sum(widths)].reshape(n_rows, widths[-1])

    def _embedded(self, X: Matrix | None, codes: Array | None) -> tuple[Matrix, Array]:
        """The first layer's inputs, and the checked categories."""
        n_columns, embeddings = self.architecture.n_columns, self.architecture.embeddings
        if X is None:
            X = np.empty((0 if codes is None else len(codes), 0), self.dtype)
        if X.ndim != 2 or X.shape[1] != n_columns or not X.shape[0]:
            raise InputError(f"The network takes one or more rows of {n_columns} columns, but X is {X.shape}.")
        if codes is None and not embeddings:
            return X, np.empty(0, np.int64)
        codes = np.asarray(codes)
        is_table = codes.shape == (X.shape[0], len(embeddings)) and codes.dtype.kind in "iu"
        if not is_table or (codes < 0).any() or (codes >= [count for count, _ in embeddings]).any():
            raise InputError(f"Each row needs integer codes from 0 to below {[count for count, _ in embeddings]}.")
        tables = self.architecture.split(self.parameters).tables
        vectors = [table.take(categories, axis=0) for table, categories in zip(tables, codes.T, strict=True)]
        X = X if isinstance(X, np.ndarray) else X.toarray()
        return np.hstack([X, *vectors], dtype=self.dtype), codes.astype(np.int64)


def gradient_error(network: Network, cost: Callable[[], float], gradient: Floats) -> float:
    """How far `gradient` is from central differences of `cost()`, relative to their lengths: under 1e-6 if right.

    The network's parameters are nudged in place and put back. Each array of them is probed in a few places.
    """
    random, parameters = np.random.default_rng(0), network.parameters
    arrays = [array.ravel() for part in network.architecture.split(np.arange(len(parameters))) for array in part]
    probes = np.concatenate([random.choice(array, min(len(array), _N_PROBES), replace=False) for array in arrays])
    claimed, measured = gradient[probes], []
    for probe, slope in zip(probes, claimed, strict=True):
        centre, slopes = parameters[probe], []
        for nudge in _NUDGES:
            parameters[probe] = centre + nudge
            above = cost()
            parameters[probe] = centre - nudge
            slopes.append((above - cost()) / (2 * nudge))
        parameters[probe] = centre
        measured.append(slopes[np.abs(np.subtract(slopes, slope)).argmin()])
    return float(np.linalg.norm(claimed - measured) / (np.linalg.norm(claimed) + np.linalg.norm(measured) or 1.0))
