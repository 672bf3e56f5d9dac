from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import whyfit
from tests.tables import customers, noisy_line
from whyfit.core.intervals import Estimate
from whyfit.diagnosis.verdict import Evidence, decide

LARGE, NONE, UNSURE = Estimate(0.3, 0.2, 0.4), Estimate(0.0, -0.01, 0.01), Estimate(0.05, -0.2, 0.3)
USUAL = Evidence(500, LARGE, LARGE, "x", LARGE, NONE, NONE)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "at_limit"),
        ({"from_rows": LARGE}, "high_variance"),
        ({"from_capacity": LARGE}, "high_bias"),
        ({"from_rows": LARGE, "from_capacity": LARGE}, "both"),
        ({"from_rows": UNSURE}, "cannot_tell"),
        ({"n_test": 8}, "cannot_tell"),
        ({"over_constant": NONE, "over_constant_in_validation": NONE}, "no_signal"),
        ({"over_constant": UNSURE, "over_constant_in_validation": UNSURE}, "cannot_tell"),
        ({"column_over_constant": Estimate(0.99, 0.98, 1.0)}, "suspect"),
    ],
)
def test_the_rule(change, verdict):
    assert decide(replace(USUAL, **change)) == verdict


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("seed", range(2))
def test_noise_has_no_signal_even_with_copies(copies, seed):
    table = noisy_line(1200, seed, n_columns=6).with_columns(y=np.random.default_rng(seed + 9).integers(2, size=1200))
    diagnosis = whyfit.train(pl.concat([table] * copies), "y").diagnosis
    assert diagnosis.verdict == "no_signal"
    assert diagnosis.score.value > 0.68
    assert [finding.kind for finding in diagnosis.findings] == ["duplicates"] * (copies > 1)


def test_a_column_that_gives_the_target_away_is_named():
    table = customers().with_columns((pl.col("churn") == "yes").alias("left on"))
    diagnosis = whyfit.train(table, "churn").diagnosis
    assert (diagnosis.verdict, diagnosis.findings[0].columns) == ("suspect", ("left on",))
    assert diagnosis.advice[0].how == "--drop 'left on'"


def test_a_simple_rule_under_noise_is_at_its_limit():
    assert whyfit.train(noisy_line(6000), "y").diagnosis.verdict == "at_limit"


def test_a_rich_rule_on_few_rows_wants_more():
    table = noisy_line(800, n_columns=8).with_columns(y=pl.sum_horizontal(pl.exclude("y").sin()))
    assert whyfit.train(table, "y").diagnosis.verdict == "high_variance"
