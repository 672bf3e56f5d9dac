"""An exponential and random bits, written so that a loop over them vectorises."""

import math
from typing import Any

import numpy as np

from whyfit.core.intrinsics import reinterpret
from whyfit.core.kernel import inlined

_LOG2_E, _LOG_2 = 1 / math.log(2), math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits


@inlined
def exp(x: float) -> float:
    """e**x to 13 digits, with x held within -700 to 700. `np.exp` is a library call for each element."""
    x = min(max(x, -700.0), 700.0)
    shifted = x * _LOG2_E + _ROUNDER
    remainder = x - (shifted - _ROUNDER) * _LOG_2
    series = 0.0
    for power in range(len(_TAYLOR)):
        series = series * remainder + _TAYLOR[power]
    power_of_two: float = reinterpret((reinterpret(shifted, np.int64) + 1023) << 52, np.float64)
    return series * power_of_two


@inlined
def random_bits(key: Any, counter: Any) -> np.uint32:
    """32 bits that depend on `key` and `counter` alone, so that any thread can draw those of any row."""
    bits = np.uint32(np.uint32(np.uint32(counter) * np.uint32(0x9E3779B1)) ^ np.uint32(key))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(bits ^ (bits >> np.uint32(16)))
