"""A target statistic, looked up by the very hash that `features/statistics.py` makes of a row's float bits."""

import math

import numpy as np

from whyfit.features.statistics import PRIME, Statistic
from whyfit.tabular.export.graph import Value

_LEAST_EXPONENT, _MOST_EXPONENT, _FRACTION_BITS = -1022, 1023, 52
_POWERS = np.ldexp(1.0, np.arange(_LEAST_EXPONENT, _MOST_EXPONENT + 1))


def means(statistic: Statistic, X: Value) -> Value:
    keys = X.graph.constant(np.uint64(0))
    for column in statistic.cross:
        keys = keys ^ float_bits(X.columns([column]).filled(-math.inf))
        keys = (keys ^ keys.then("BitShift", np.uint64(32), direction="RIGHT")) * PRIME
    known = statistic.keys if len(statistic.keys) else np.zeros(1, np.uint64)  # a table may not be empty
    places = keys.cast(np.int64).then(
        "LabelEncoder",
        keys_tensor=known.view(np.int64),
        values_tensor=np.arange(len(known)),
        default_tensor=np.array([len(statistic.keys)]),
    )
    return places.columns(0).pick(statistic.means)


def float_bits(values: Value) -> Value:
    """`(values + 0.0).view(np.uint64)` without NaN, in exact arithmetic: few runtimes have an operator for it.

    A rounded logarithm is the exponent or one above it, and a comparison tells which. The significand's leading 1
    carries into the exponent's field; subnormal numbers lack it, and infinity has a 2 there.
    """
    size = values.then("Abs")
    guess = (size.clip(_POWERS[0], _POWERS[-1]).then("Log") / math.log(2)).then("Round").cast(np.int64)
    guess = guess - _LEAST_EXPONENT
    place = (guess - (size < guess.pick(_POWERS)).cast(np.int64)).at_least(0)
    significand = (size / place.pick(_POWERS)).at_most(2.0) * 2.0**_FRACTION_BITS
    unsigned: Value = (place * 2**_FRACTION_BITS + significand.cast(np.int64)).cast(np.uint64)
    sign = (values < 0.0).cast(np.uint64).then("BitShift", np.uint64(63), direction="LEFT")
    return unsigned ^ sign
