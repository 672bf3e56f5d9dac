"""Between scores and factors, without library calls, so that loops vectorise."""

import math

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.elementary import exp
from whyfit.core.intrinsics import reinterpret
from whyfit.core.kernel import helper, inlined

FLOOR = -1e300  # for a number that is to be subtracted from -inf
_LOG_2, _ROOT_HALF_BITS = math.log(2), int(np.float64(0.5**0.5).view(np.int64))
_ARTANH = tuple(2 / power for power in range(19, 0, -2))


@inlined
def greater(left: float, right: float) -> float:
    """One instruction, where `max` also looks for NaN."""
    return left if left > right else right


@inlined
def top_of(n_states: int, scores: Floats) -> float:
    top = FLOOR
    for state in range(n_states):
        top = greater(scores[state], top)
    return top


@inlined
def share_of(power: float) -> float:
    """e**power, and 0 where that is about to underflow."""
    return exp(power) if power > -690 else 0.0


@inlined
def take_out_tops(n_states: int, scores: Floats, steps: Floats, factors: Floats) -> None:
    """Put each step's greatest score in `steps`, and the exponentials of what is left in `factors`, which is flat."""
    for step in range(np.uint64(len(scores))):
        top = steps[step] = top_of(n_states, scores[step])
        for state in range(np.uint64(n_states)):
            factors[step * np.uint64(n_states) + state] = scores[step, state] - top
    _exponentiate(factors[: scores.size])


@helper
def put_back(wholes: Floats, move_top: float, steps: Floats) -> None:
    """Add to each step what was taken out of the transitions, and the logarithm of its whole, which is positive."""
    for step in range(np.uint64(len(steps))):
        bits = reinterpret(wholes[step], np.int64)
        exponent = (bits - _ROOT_HALF_BITS) >> 52
        near_one = reinterpret(bits - (exponent << 52), np.float64)
        ratio, series = (near_one - 1) / (near_one + 1), 0.0
        for term in range(len(_ARTANH)):
            series = series * (ratio * ratio) + _ARTANH[term]
        steps[step] += move_top + (exponent * _LOG_2 + series * ratio)


@helper
def _exponentiate(powers: Floats) -> None:
    for cell in range(np.uint64(len(powers))):
        powers[cell] = share_of(powers[cell])
