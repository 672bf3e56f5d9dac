import numpy as np
import pytest
from numpy.testing import assert_allclose

from whyfit.tabular.warps import Warp, straightening_power

NORMAL = np.random.default_rng(0).normal(size=5000)


@pytest.mark.parametrize(("power", "y"), [("plain", NORMAL), ("root", (NORMAL + 3) ** 2), ("log", np.exp(NORMAL))])
def test_the_power_that_undoes_a_targets_skew_is_chosen_and_can_be_reversed(power, y):
    assert straightening_power(y) == power
    warp = Warp.fit(y, power)
    assert np.corrcoef(warp.forward(y), NORMAL)[0, 1] > 0.999
    assert_allclose(warp.back(warp.forward(y)), y, atol=1e-12)
