from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose

from whyfit.core import optimisers
from whyfit.core.optimisers import Optimiser, update
from whyfit.core.schedules import Schedule, find_learning_rate


def by_the_book(name, gradients, values, rate, decay):
    """Each rule as its paper states it."""
    m = v = 0.0
    for t, g in enumerate(gradients, 1):
        g = g if name == "adamw" else g + decay * values
        m = 0.9 * m + (0.1 if "adam" in name else 1) * g
        v = v + g**2 if name == "adagrad" else 0.999 * v + 0.001 * g**2
        adam = m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        steps = {"plain": g, "momentum": m, "nesterov": g + 0.9 * m, "adam": adam, "adamw": adam + decay * values}
        values = values - rate * steps.get(name, g / (np.sqrt(v) + 1e-8))
    return values


@pytest.mark.parametrize("name", get_args(optimisers.Name))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_rule_is_its_papers(name, dtype):
    start, *gradients = np.random.default_rng(0).normal(size=(12, 37)).astype(dtype)
    values, (m, v) = start.copy(), np.zeros((2, 37), dtype)
    for t, gradient in enumerate(gradients, 1):
        update(Optimiser.named(name), 0.01, t, 0.2, values, gradient, m, v)
    assert_allclose(values, by_the_book(name, gradients, start, 0.01, 0.2), atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("name", "rates"),
    [
        ("constant", [1, 1, 1]),
        ("step", [1, 0.5, 0.25]),
        ("exponential", [1, 0.01**0.25, 0.1]),
        ("power", [1, 5**-0.5, 1 / 3]),
        ("cosine", [1, (1 + 0.5**0.5) / 2, 0.5]),
        ("cyclical", [0.1, 1, 0.1]),
    ],
)
def test_schedules_at_the_start_a_quarter_and_half_way(name, rates):
    assert_allclose([Schedule(name, 1.0, 16).rates(epoch, 3)[0] for epoch in (0, 4, 8)], rates)


@pytest.mark.parametrize("curvature", [0.5, 300.0])
def test_the_suggested_rate_is_stable_and_not_timid(curvature):
    position = [1.0]

    def step(rate):
        position[0] -= rate * curvature * position[0]
        return 1 + position[0] ** 2

    assert 0.02 < curvature * find_learning_rate(step, highest=1e3).suggested < 2
