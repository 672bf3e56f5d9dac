"""The rules by which a gradient becomes a step, for every learner that descends by batches.

With `g` the gradient, `m` its running mean and `v` the running mean of its square, a step is `rate` times:

    plain     g                     adagrad      g / (sqrt(sum of all g**2) + epsilon)
    momentum  m, where m = b m + g  rmsprop      g / (sqrt(v) + epsilon)
    nesterov  g + b m               adam, adamw  m / (sqrt(v) + epsilon), both freed of their start at zero
"""

from typing import Literal, NamedTuple, get_args

import numpy as np

from whyfit.core.arrays import Array
from whyfit.core.kernel import kernel

Name = Literal["plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam", "adamw"]

_PLAIN, _MOMENTUM, _NESTEROV, _ADAGRAD, _RMSPROP, _ADAM, _ADAMW = range(7)
_NEGLIGIBLE = 1e-30  # running means that decay past this would turn subnormal, which is slow


class Optimiser(NamedTuple):
    method: int
    momentum: float  # the share of `m` that a step keeps
    memory: float  # and of `v`
    epsilon: float

    @staticmethod
    def named(name: Name, momentum: float = 0.9, memory: float = 0.999, epsilon: float = 1e-8) -> "Optimiser":
        return Optimiser(get_args(Name).index(name), float(momentum), float(memory), float(epsilon))


@kernel
def update(
    optimiser: Optimiser, rate: float, n_steps: int, decay: float, values: Array, gradient: Array, m: Array, v: Array
) -> None:
    """Take step number `n_steps`, from 1, on `values`. All four arrays have one length and one float type.

    `m` and `v` start at zero. `decay * values` joins the gradient; AdamW subtracts it after the scaling instead.
    """
    real, method = values.dtype.type, optimiser.method
    step, coupled = real(rate), real(0.0 if method == _ADAMW else decay)
    shrink = real(1 - rate * decay if method == _ADAMW else 1.0)
    keep_m, take_m, keep_v, take_v, epsilon = real(0), real(1), real(1), real(1), real(optimiser.epsilon)
    if method in (_MOMENTUM, _NESTEROV):
        keep_m = real(optimiser.momentum)
    if method >= _RMSPROP:
        keep_v, take_v = real(optimiser.memory), real(1 - optimiser.memory)
    if method >= _ADAM:
        keep_m, take_m = real(optimiser.momentum), real(1 - optimiser.momentum)
        unbias = np.sqrt(1 - optimiser.memory ** float(n_steps))
        step = real(rate * unbias / (1 - optimiser.momentum ** float(n_steps)))
        epsilon = real(optimiser.epsilon * unbias)
    for i in range(len(values)):
        g = gradient[i] + coupled * values[i]
        mean = keep_m * m[i] + take_m * g
        m[i] = mean = real(0) if abs(mean) < real(_NEGLIGIBLE) else mean
        if method >= _ADAGRAD:
            v[i] = square = max(keep_v * v[i] + take_v * g * g, real(_NEGLIGIBLE))
            values[i] = shrink * values[i] - step * mean / (np.sqrt(square) + epsilon)
        else:
            values[i] -= step * (g + keep_m * mean if method == _NESTEROV else mean)
