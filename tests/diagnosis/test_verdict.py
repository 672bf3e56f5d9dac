from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import whyfit
from tests.tables import customers, noisy_line
from whyfit.core.intervals import Estimate
from whyfit.diagnosis.verdict import Evidence, judge

LARGE, NONE, UNSURE = Estimate(0.3, 0.2, 0.4), Estimate(0.0, -0.01, 0.01), Estimate(0.05, -0.2, 0.3)
USUAL = Evidence(500, 500, LARGE, LARGE, NONE, NONE, NONE)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, "at_limit"),
        ({"from_rows": LARGE}, "high_variance"),
        ({"from_capacity": LARGE}, "high_bias"),
        ({"from_rows": LARGE, "from_capacity": LARGE}, "both"),
        ({"from_rows": UNSURE}, "cannot_tell"),
        ({"n_test": 8}, "cannot_tell"),
        ({"n_test_units": 2}, "cannot_tell"),
        ({"from_restraint": LARGE}, "high_variance"),
        ({"from_other": LARGE}, "high_bias"),
        ({"from_other": LARGE, "underfits": False}, "high_variance"),
        ({"from_capacity": LARGE, "from_rows": Estimate(0.03, 0.01, 0.05)}, "high_bias"),
        ({"from_rows": LARGE, "meets_baseline": True}, "good"),
        ({"from_moved_constant": LARGE}, "cannot_tell"),
        ({"over_constant": NONE, "over_constant_in_validation": NONE}, "no_signal"),
        ({"over_constant": UNSURE, "over_constant_in_validation": UNSURE}, "cannot_tell"),
        ({"has_leak": True, "meets_baseline": True}, "suspect"),
    ],
)
def test_the_rule(change, verdict):
    assert judge(replace(USUAL, **change)).verdict == verdict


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


def test_an_oversampled_class_does_not_score_on_its_copies():
    table = noisy_line(520, n_columns=5).with_columns(y=np.arange(520) >= 500)
    diagnosis = whyfit.train(pl.concat([table[:500]] + [table[500:]] * 25), "y").diagnosis
    assert diagnosis.metrics["roc_auc"].low < 0.6
    assert diagnosis.verdict in ("no_signal", "cannot_tell")


@pytest.mark.parametrize("n_rows", [300, 3000])
def test_a_copy_of_a_skewed_target_is_named(n_rows):
    table = noisy_line(n_rows).with_columns(pl.col("y").exp()).with_columns(copy="y")
    assert whyfit.train(table, "y").diagnosis.findings[0].columns == ("copy",)


def test_a_trend_is_not_called_a_limit():
    table = noisy_line(1000).with_columns(when=np.arange(1000), y=pl.col("y") + np.arange(1000) / 30)
    diagnosis = whyfit.train(table, "y", time="when").diagnosis
    assert (diagnosis.verdict, diagnosis.findings[0].kind) == ("cannot_tell", "label_shift")


def test_one_test_group_is_too_few():
    diagnosis = whyfit.train(noisy_line(500).with_columns(site=np.arange(500) % 5), "y", group="site").diagnosis
    assert (diagnosis.verdict, diagnosis.findings[0].kind) == ("cannot_tell", "small_test")


def test_a_simple_rule_under_noise_is_at_its_limit():
    assert whyfit.train(noisy_line(6000), "y").diagnosis.verdict == "at_limit"


def test_a_rich_rule_on_few_rows_wants_more():
    table = noisy_line(800, n_columns=8).with_columns(y=pl.sum_horizontal(pl.exclude("y").sin()))
    assert whyfit.train(table, "y", model="boosting").diagnosis.verdict == "high_variance"
