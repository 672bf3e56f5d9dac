"""The algorithms, and every scikit-learn estimator over them in one namespace."""

from typing import TYPE_CHECKING

from whyfit.core.lazy import exports

if TYPE_CHECKING:
    from whyfit.learners.boosting.estimators import BoostingClassifier, BoostingRegressor
    from whyfit.learners.linear.classifiers import LinearSVC, LogisticRegression
    from whyfit.learners.linear.regressors import (
        ElasticNet,
        HuberRegressor,
        Lasso,
        LinearRegression,
        PenalizedRegression,
        Ridge,
    )

__all__ = [
    "BoostingClassifier",
    "BoostingRegressor",
    "ElasticNet",
    "HuberRegressor",
    "Lasso",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "PenalizedRegression",
    "Ridge",
]

_HOMES = {
    "boosting.estimators": ("BoostingClassifier", "BoostingRegressor"),
    "linear.classifiers": ("LinearSVC", "LogisticRegression"),
    "linear.regressors": ("ElasticNet", "HuberRegressor", "Lasso", "LinearRegression", "PenalizedRegression", "Ridge"),
}
__getattr__ = exports(__name__, {name: f"{__name__}.{home}" for home, names in _HOMES.items() for name in names})
