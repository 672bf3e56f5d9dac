"""What a hidden unit does with its sum `z`, and the slope of that.

identity  z                    leaky_relu  z if z > 0, else z / 100
logistic  1 / (1 + exp(-z))    selu        1.0507 * (z if z > 0, else 1.6733 * (exp(z) - 1))
tanh      tanh(z)              mish        z * tanh(log(1 + exp(z)))
relu      max(z, 0)
"""

from typing import Literal

import numpy as np

from whyfit.core.arrays import Array
from whyfit.core.elementary import exp, random_bits
from whyfit.core.kernel import spliced

Activation = Literal["identity", "relu", "leaky_relu", "logistic", "tanh", "selu", "mish"]

_IDENTITY, _RELU, _LEAKY_RELU, _LOGISTIC, _TANH, _SELU, _MISH = range(7)
LEAKS = (1.0, 0.0, 0.01)  # the slope below zero of the first three
SELU_SCALE, SELU_FLOOR = 1.0507009873554805, 1.7580993408473766
_FLAT = 40.0  # beyond this every curve is straight to 17 digits, and its slope is not yet subnormal in float32


@spliced
def activate(activation: int, values: Array, slopes: Array) -> None:
    """Replace sums by activations, and note each one's slope for the way back."""
    real = values.dtype.type
    if activation <= _LEAKY_RELU:
        leak = real(LEAKS[activation])
        for i in range(len(values)):
            slope = real(1) if values[i] > 0 else leak
            values[i], slopes[i] = slope * values[i], slope
    elif activation <= _TANH:
        stretch = 2.0 if activation == _TANH else 1.0  # tanh(z) = 2 * logistic(2 * z) - 1
        for i in range(len(values)):
            odds_against = exp(-min(max(stretch * values[i], -_FLAT), _FLAT))
            share = 1 / (1 + odds_against)
            values[i], slopes[i] = stretch * share - (stretch - 1), stretch * stretch * share * share * odds_against
    elif activation == _SELU:
        for i in range(len(values)):
            z = values[i]
            below = SELU_FLOOR * exp(max(z, -_FLAT))
            values[i] = SELU_SCALE * z if z > 0 else below - SELU_FLOOR
            slopes[i] = SELU_SCALE if z > 0 else below
    else:
        for i in range(len(values)):
            z = values[i]
            odds = exp(min(max(z, -_FLAT), _FLAT))
            rise = odds * (odds + 2)  # tanh(log(1 + odds)) = rise / (rise + 2)
            inverse = 1 / (rise + 2)
            values[i], slopes[i] = z * rise * inverse, (rise + 4 * z * odds * (odds + 1) * inverse) * inverse


@spliced
def drop_out(share: float, key: int, values: Array, slopes: Array) -> None:
    """Silence a random `share` of the units, and raise the rest so that each keeps its mean."""
    real = values.dtype.type
    threshold, boost = np.uint32(share * 2**32), real(1 / (1 - share))
    for i in range(len(values)):
        factor = boost if random_bits(key, i) >= threshold else real(0)
        values[i] *= factor
        slopes[i] *= factor
