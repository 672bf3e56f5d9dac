import numpy as np
import pytest
from scipy import stats
from statsmodels.api import OLS
from statsmodels.stats.proportion import proportion_confint

from whyfit.core.intervals import Estimate, mean_of, share_of
from whyfit.diagnosis.comparison import against
from whyfit.diagnosis.forecast import Trend
from whyfit.diagnosis.formulas import find_formula
from whyfit.diagnosis.truth import Truth


def numbers(y, metric="rmse"):
    return Truth(y, np.ones(len(y)), np.arange(len(y)), (), 1, metric)


@pytest.mark.parametrize("n_set", [0, 3, 40])
def test_a_share_has_wilsons_interval(n_set):
    share = share_of(np.arange(40) < n_set, np.ones(40), np.arange(40))
    assert (share.low, share.high) == pytest.approx(proportion_confint(n_set, 40, method="wilson"), abs=1e-6)


def test_a_mean_has_the_clustered_interval():
    random = np.random.default_rng(0)
    units = random.integers(25, size=300)
    values = random.normal(size=25)[units] + random.normal(size=300)
    oracle = OLS(values, np.ones(300)).fit(cov_type="cluster", cov_kwds={"groups": units}, use_t=True).conf_int()[0]
    mean = mean_of(values, np.ones(300), units)
    assert (mean.low, mean.high) == pytest.approx(oracle)


def test_a_gains_interval_holds_the_true_gain_19_times_in_20():
    random, truth = np.random.default_rng(0), numbers(np.ones(300))
    errors = random.normal(size=(500, 2, 300))
    gains = [truth.gain(1 + shared + own, 1 + shared) for shared, own in errors]
    assert 0.92 < np.mean([gain.low < 1 - 0.5**0.5 < gain.high for gain in gains]) < 0.98


def test_a_leads_p_value_is_near_that_of_the_paired_t_test():
    random = np.random.default_rng(1)
    ours, theirs = np.abs(random.normal(size=(2, 400))) * [[1], [1.1]]
    comparison = against(numbers(np.zeros(400), "mae"), ours, {"rival": theirs})[1]["rival"]
    assert comparison.lead.value == pytest.approx((theirs - ours).mean())
    assert stats.norm.isf(comparison.p_value / 2) == pytest.approx(stats.ttest_rel(theirs, ours).statistic, rel=0.1)


@pytest.mark.parametrize(("floor", "power"), [(0.0, 0.6), (0.5, 0.4), (3.0, 0.4)])
def test_the_forecast_follows_a_curve_of_the_assumed_shape(floor, power):
    quarter, whole, quadruple = floor + np.array([0.25, 1, 4]) ** -power
    trend = Trend(4, Estimate(*[quarter / whole] * 3))
    assert trend.forecast(4, Estimate(whole, whole, whole), "rmse").score.value == pytest.approx(quadruple)
    accuracy = trend.forecast(4, Estimate(0.8, 0.75, 0.85), "accuracy").score
    assert accuracy.low < accuracy.value == pytest.approx(1 - 0.2 * quadruple / whole)


def test_formulas_are_found_among_many_columns_and_only_where_they_are():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(600, 40)), random.normal(size=600)
    assert find_formula(X, X[:, :3].sum(axis=1) + 0.2 * y, range(40)) is None
    assert find_formula(X, X[:, 5] * X[:, 9], range(40)).text == "{} * {}"
    X[:, 30] = y - 9 * X[:, 7] + X[:, 12]
    y[:6] += 50
    X[:40, 7] = np.nan
    formula = find_formula(X, y, range(40))
    assert (formula.columns, formula.text) == ((7, 12, 30), "9 * {} - {} + {}")
