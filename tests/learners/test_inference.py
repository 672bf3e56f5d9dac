import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats import diagnostic, outliers_influence, stattools

from tests.learners.samples import sample
from whyfit.learners import LinearRegression, LogisticRegression


def with_ones(X):
    return sm.add_constant(X, prepend=False)


def assert_same_table(table, oracle):
    for ours, theirs in [("coef", "params"), ("std_error", "bse"), ("statistic", "tvalues"), ("p_value", "pvalues")]:
        assert_allclose(table[ours], getattr(oracle, theirs).T.ravel(), rtol=1e-4, atol=1e-8)
    assert_allclose(table["low", "high"].to_numpy(), oracle.conf_int().reshape(-1, 2), rtol=1e-4)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("offset", [0, 2000])
def test_least_squares(robust, offset):
    X, y, _ = sample()
    X[:, 0] += offset
    oracle = sm.OLS(y, with_ones(X)).fit(cov_type="HC1" if robust else "nonrobust", use_t=True)
    assert_same_table(LinearRegression().fit(X, y).inference(X, y, robust=robust), oracle)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_regression(robust, n_classes):
    X, y, _ = sample(400, n_classes=n_classes)
    table = LogisticRegression(C=np.inf, tol=1e-8).fit(X, y).inference(X, y, robust=robust)
    assert_same_table(table, sm.MNLogit(y, with_ones(X)).fit(disp=0, cov_type="HC0" if robust else "nonrobust"))
    assert_allclose(table["odds_ratio"], np.exp(table["coef"]))


def test_a_penalised_fit_is_refused_and_a_collinear_column_has_no_error():
    X, y, _ = sample(n_classes=2)
    with pytest.raises(ValueError, match=r"C=np\.inf"):
        LogisticRegression().fit(X, y).inference(X, y)
    X = np.column_stack([X, X[:, 0] + X[:, 1]])
    errors = LinearRegression().fit(X, y).inference(X, y)["std_error"].to_numpy()
    assert np.flatnonzero(np.isnan(errors)).tolist() == [0, 1, 8]


def test_the_residual_statistics():
    X, y, _ = sample()
    oracle = sm.OLS(y, with_ones(X)).fit()
    expected = [
        diagnostic.linear_reset(oracle, power=3, use_f=True).statistic,
        diagnostic.het_breuschpagan(oracle.resid, with_ones(X))[0],
        len(y) * sm.OLS(oracle.resid, np.column_stack([with_ones(X), np.append(0, oracle.resid[:-1])])).fit().rsquared,
        stattools.jarque_bera(oracle.resid)[0],
        max(outliers_influence.variance_inflation_factor(with_ones(X), column) for column in range(8)),
    ]
    assert_allclose(LinearRegression().fit(X, y).check_residuals(X, y)["statistic"], expected, rtol=1e-6)


@pytest.mark.parametrize("fault", ["linearity", "equal variance", "independence", "normality", "no collinearity", None])
def test_a_planted_fault_is_found(fault):
    random = np.random.default_rng(1)
    X, noise = random.uniform(size=(600, 3)), random.normal(size=600)
    X[:, 2] = X[:, 1] + X[:, 2] / 20 if fault == "no collinearity" else X[:, 2]
    planted = {
        "linearity": noise + 5 * X[:, 0] ** 2,
        "equal variance": noise * (1 + X[:, 0]),
        "independence": noise + np.roll(noise, 1),
        "normality": random.uniform(-2, 2, 600),
    }
    y = 5 * X[:, 0] + planted.get(fault, noise)
    checks = LinearRegression().fit(X, y).check_residuals(X, y)
    assert checks.filter(~checks["holds"])["check"].to_list() == [fault] * bool(fault)
