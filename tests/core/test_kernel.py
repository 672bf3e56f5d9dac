import os
import subprocess
import sys

import numpy as np
import pytest

from whyfit.core.elementary import exp, random_bits
from whyfit.core.kernel import kernel
from whyfit.core.quantiles import weighted_quantile


@pytest.fixture
def package(tmp_path):
    """A kernel that calls a helper in a second file, which reads a constant in a third."""
    folder = tmp_path / "sample"
    folder.mkdir()
    (folder / "__init__.py").touch()
    (folder / "constants.py").write_text("STEP = 1\n")
    (folder / "shared.py").write_text(
        "from whyfit.core.kernel import helper\nfrom sample.constants import STEP\n"
        "@helper\ndef step(x):\n    return x + STEP\n"
    )
    (folder / "caller.py").write_text(
        "from whyfit.core.kernel import kernel\nfrom sample import (\n    shared,\n)\n"
        "@kernel\ndef run(x):\n    return shared.step(x)\n"
    )
    return folder


def run(package, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", "from sample.caller import run; print(run(1))"]
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True, check=True)
    return int(done.stdout), "Compiling" in done.stderr


def test_the_cache_is_reused_until_an_imported_file_changes(package):
    assert run(package) == (2, True)
    assert run(package) == (2, False)
    (package / "constants.py").write_text("STEP = 10\n")
    assert run(package) == (11, True)


def test_kernels_run_where_no_cache_can_be_written(package):
    blocked = package / "__pycache__"
    blocked.touch()  # a file where the folder belongs stops even root
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (2, True)


def test_a_helper_refuses_a_call_from_python():
    with pytest.raises(TypeError, match="call it from a kernel"):
        exp(1.0)


@kernel
def _apply(x, powers, bits):
    for i in range(len(x)):
        powers[i], bits[i] = exp(x[i]), random_bits(7, i)


def test_exp_agrees_with_numpy_and_random_bits_are_even():
    x = np.linspace(-700, 700, 100_001)
    powers, bits = np.empty_like(x), np.empty(len(x), np.uint32)
    _apply(x, powers, bits)
    np.testing.assert_allclose(powers, np.exp(x), rtol=1e-13)
    np.testing.assert_allclose((bits[:, None] >> np.arange(32) & 1).mean(axis=0), 0.5, atol=0.01)


@pytest.mark.parametrize("seed", range(30))
def test_weighted_quantile_agrees_with_numpy(seed):
    random = np.random.default_rng(seed)
    n_rows, level = random.integers(1, 200), random.random()
    values, weight = random.normal(size=n_rows).round(seed % 3), random.random(n_rows)
    assert weighted_quantile(values, weight, level) == np.quantile(values, level, weights=weight, method="inverted_cdf")
