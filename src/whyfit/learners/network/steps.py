"""The kernels of training: a batch's gradient under any loss, and a run of steps that never returns to Python."""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats
from whyfit.core.elementary import random_bits
from whyfit.core.kernel import kernel
from whyfit.core.losses import Form, differentiate
from whyfit.core.optimisers import Optimiser, update
from whyfit.core.products import Rows
from whyfit.learners.network.propagation import BIASES, Layers, backward, forward, of_layer

_NEGLIGIBLE = 1e-20  # a smaller gradient would turn subnormal on its way back, which is slow


class Chunk(NamedTuple):
    """Rows in the order of training. A cell is one target of one row; softmax has a score per class for each."""

    inputs: Rows
    y: Floats  # (n_cells,)
    weight: Floats  # (n_rows,)
    form: Form
    smoothing: float
    raw: Floats  # (n_scores, n_cells): the outputs are left here, for the cost
    slopes: Floats  # and these two are room for `differentiate`
    curvature: Floats


class Descent(NamedTuple):
    """How to step, and the optimiser's running means."""

    optimiser: Optimiser
    batch_rows: int
    decay: float
    decay_per_batch: float  # divided by the batch's rows
    dropout: float
    key: int
    m: Array
    v: Array


@kernel
def batch_gradient(layers: Layers, chunk: Chunk, first: int, n_rows: int, dropout: float, key: int) -> None:
    """Fill the network's gradient with that of the mean weighted loss of `n_rows` rows from `first`."""
    forward(layers, chunk.inputs, first, n_rows, dropout, key)
    outputs = of_layer(layers.values, layers.plan, len(layers.plan) - 1, n_rows)
    deltas = of_layer(layers.deltas, layers.plan, len(layers.plan) - 1, n_rows)
    n_scores, n_targets = len(chunk.raw), len(chunk.y) // len(chunk.weight)
    start, n_cells = first * n_targets, n_rows * n_targets
    for score in range(n_scores):
        for cell in range(n_cells):
            chunk.raw[score, np.uint64(start + cell)] = outputs[np.uint64(cell * n_scores + score)]
    differentiate(chunk.form, chunk.y, chunk.raw, chunk.slopes, chunk.curvature, start, start + n_cells)

    even_share = 1 / max(n_scores, 2)
    for row in range(n_rows):
        share = chunk.weight[first + row] / n_rows
        for cell in range(row * n_targets, (row + 1) * n_targets):
            y = chunk.y[start + cell]
            for score in range(n_scores):
                target = y if n_scores == 1 else np.float64(y == score)
                delta = share * (chunk.slopes[score, np.uint64(start + cell)] + chunk.smoothing * (target - even_share))
                deltas[np.uint64(cell * n_scores + score)] = 0.0 if abs(delta) < _NEGLIGIBLE else delta
    backward(layers, chunk.inputs, first, n_rows)


@kernel
def descend(layers: Layers, chunk: Chunk, descent: Descent, rates: Floats, n_steps: int) -> None:
    """Take a step on each of the chunk's batches, one for each rate, after `n_steps` earlier ones."""
    values, gradient, m, v = layers.parameters, layers.gradient, descent.m, descent.v
    n_weights = layers.plan[0, BIASES]
    for batch in range(len(rates)):
        first, step = batch * descent.batch_rows, n_steps + batch + 1
        n_rows = min(descent.batch_rows, len(chunk.weight) - first)
        batch_gradient(layers, chunk, first, n_rows, descent.dropout, int(np.int64(random_bits(descent.key, step))))
        weight_decay = descent.decay + descent.decay_per_batch / n_rows
        for part, decay in (slice(0, n_weights), weight_decay), (slice(n_weights, len(values)), 0.0):
            update(descent.optimiser, rates[batch], step, decay, values[part], gradient[part], m[part], v[part])
