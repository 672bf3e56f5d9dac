"""The kernels that take a batch forward through dense layers, and its gradient back."""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Ints
from whyfit.core.elementary import random_bits
from whyfit.core.kernel import kernel, spliced
from whyfit.core.products import Rows, add_sparse_product, multiply
from whyfit.learners.network.activations import activate, drop_out

N_INPUTS, N_UNITS, WEIGHTS, BIASES, UNITS_BEFORE = range(5)  # the columns of a plan


class Layers(NamedTuple):
    """A network as kernels see it. The last three arrays hold an `(n_rows, n_units)` matrix for each layer in turn."""

    gemm: int
    activation: int
    plan: Ints  # a row for each layer: its shape, where its parameters start, and how many units come before it
    parameters: Array
    gradient: Array
    values: Array
    slopes: Array
    deltas: Array  # the gradient by each unit's sum


@spliced
def of_layer(array: Array, plan: Ints, layer: int, n_rows: int) -> Array:
    """One layer's part of `values`, `slopes` or `deltas`."""
    start = n_rows * plan[layer, UNITS_BEFORE]
    return array[start : start + n_rows * plan[layer, N_UNITS]]


@kernel
def forward(layers: Layers, inputs: Rows, first: int, n_rows: int, dropout: float, key: int) -> None:
    """Fill `values` and `slopes` for `n_rows` inputs from `first`. The last layer has no activation."""
    plan = layers.plan
    below = inputs.values[first * plan[0, N_INPUTS] :]
    for layer in range(len(plan)):
        n_inputs, n_units = plan[layer, N_INPUTS], plan[layer, N_UNITS]
        weights, biases = layers.parameters[plan[layer, WEIGHTS] :], layers.parameters[plan[layer, BIASES] :]
        sums, slopes = of_layer(layers.values, plan, layer, n_rows), of_layer(layers.slopes, plan, layer, n_rows)
        for row in range(n_rows):
            for unit in range(n_units):
                sums[np.uint64(row * n_units + unit)] = biases[unit]
        if layer == 0 and len(inputs.starts):
            add_sparse_product(inputs, first, n_rows, False, weights, n_units, sums)
        else:
            multiply(layers.gemm, below, False, weights, False, 1.0, sums, (n_rows, n_inputs, n_units))
        if layer < len(plan) - 1:
            activate(layers.activation, sums, slopes)
            if dropout:
                drop_out(dropout, int(np.int64(random_bits(key, layer))), sums, slopes)
        below = sums


@kernel
def backward(layers: Layers, inputs: Rows, first: int, n_rows: int) -> None:
    """From the last layer's `deltas` and the same batch's `forward`, fill the other `deltas` and `gradient`."""
    plan = layers.plan
    for layer in range(len(plan) - 1, -1, -1):
        n_inputs, n_units = plan[layer, N_INPUTS], plan[layer, N_UNITS]
        by_weight, by_bias = layers.gradient[plan[layer, WEIGHTS] :], layers.gradient[plan[layer, BIASES] :]
        deltas = of_layer(layers.deltas, plan, layer, n_rows)
        for unit in range(n_units):
            by_bias[unit] = 0
        for row in range(n_rows):
            for unit in range(n_units):
                by_bias[unit] += deltas[np.uint64(row * n_units + unit)]

        if layer == 0 and len(inputs.starts):
            for i in range(n_inputs * n_units):
                by_weight[i] = 0
            add_sparse_product(inputs, first, n_rows, True, deltas, n_units, by_weight)
        else:
            below = of_layer(layers.values, plan, layer - 1, n_rows) if layer else inputs.values[first * n_inputs :]
            multiply(layers.gemm, below, True, deltas, False, 0.0, by_weight, (n_inputs, n_rows, n_units))

        if layer:
            weights = layers.parameters[plan[layer, WEIGHTS] :]
            earlier = of_layer(layers.deltas, plan, layer - 1, n_rows)
            slopes = of_layer(layers.slopes, plan, layer - 1, n_rows)
            multiply(layers.gemm, deltas, False, weights, True, 0.0, earlier, (n_rows, n_units, n_inputs))
            for i in range(len(earlier)):
                earlier[i] *= slopes[i]
