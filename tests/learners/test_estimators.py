"""What holds for every estimator."""

import inspect
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import all_estimators
from sklearn.utils._test_common.instance_generator import PER_ESTIMATOR_XFAIL_CHECKS
from sklearn.utils.estimator_checks import parametrize_with_checks

from whyfit import learners

UNLABELLED = [  # their own tests run scikit-learn's checks
    "DBSCAN",
    "GaussianAnomaly",
    "GaussianMixture",
    "HiddenMarkovModel",
    "IsolationForest",
    "KMeans",
    "MiniBatchKMeans",
    "PCA",
]
NAMES = [name for name in learners.__all__ if name[0].isupper() and name not in UNLABELLED]
THEIRS = dict(all_estimators())
EXACT = {"tol": 1e-10}  # the checks compare weighted rows with repeated ones to seven digits
FOR_CHECKS = {
    **dict.fromkeys(["Lasso", "ElasticNet", "HuberRegressor", "LogisticRegression"], EXACT),
    **{name: {"n_estimators": 5} for name in NAMES if re.match("RandomForest|ExtraTrees", name)},
    **{name: {"max_iter": 100} for name in NAMES if name.startswith("MLP")},
}
FOR_SEARCH = {"MLPRegressor": {"learning_rate_init": 0.03}, "BernoulliNB": {"binarize": 0.5}}
FOR_SEARCH |= {"MLPClassifier": FOR_SEARCH["MLPRegressor"], "Lasso": {"alpha": 0.01}, "ElasticNet": {"alpha": 0.01}}


@pytest.fixture(autouse=True)
def short_fits_may_warn():
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield


def excuses(estimator):
    """Those of scikit-learn's own estimator of that name."""
    return PER_ESTIMATOR_XFAIL_CHECKS.get(THEIRS.get(type(estimator).__name__), {})


@parametrize_with_checks(
    [getattr(learners, name)(**FOR_CHECKS.get(name, {})) for name in NAMES], expected_failed_checks=excuses
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def sample(model):
    X = np.random.default_rng(0).uniform(size=(240, 3))
    y = 3 * (X[:, 0] - X[:, 1])
    return X, np.where(y > 0, "up", "down") if is_classifier(model) else y


@pytest.mark.parametrize("name", NAMES)
def test_pipeline_grid_search_and_pickle(name):
    model = getattr(learners, name)(**FOR_SEARCH.get(name, {}))
    X, y = sample(model)
    search = GridSearchCV(make_pipeline(MinMaxScaler(), model), {"minmaxscaler__clip": [True]}, cv=2).fit(X, y)
    assert search.best_score_ > 0.7
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize("name", NAMES)
def test_bad_input_is_a_value_error_that_names_the_cause(name):
    model = getattr(learners, name)()
    X, y = sample(model)
    with pytest.raises(ValueError, match=r"2 features.*expecting 3"):
        model.fit(X, y).predict(X[:, :2])
    with pytest.raises(ValueError, match=r"240 rows|inconsistent"):
        model.fit(X, y[:100])
    for parameter in model.get_params(deep=False):
        with pytest.raises(ValueError, match=parameter):
            clone(model).set_params(**{parameter: "nonsense"}).fit(X, y)
    if not model.__sklearn_tags__().input_tags.allow_nan:
        holed = np.where(X > 0.99, [0, 0, np.nan], X)
        for use in (clone(model).fit(X, y).predict, lambda rows: model.fit(rows, y)):
            with pytest.raises(ValueError, match=r"NaN, first in column 2.*SimpleImputer"):
                use(holed)


@pytest.mark.parametrize("name", [name for name in NAMES if name in THEIRS])
def test_parameters_that_we_lack_are_refused_and_listed(name):
    ours = getattr(learners, name)
    lacking = inspect.signature(THEIRS[name]).parameters.keys() - ours().get_params().keys()
    page = (Path(__file__).parents[2] / "docs" / "estimators.md").read_text().split("## Not taken")[1]
    listed = [row.split("|")[2] for row in page.splitlines() if re.match(rf"\|[^|]*`{name}`", row)]
    assert set(re.findall(r"`(\w+)`", "".join(listed))) == lacking
    for parameter in lacking:
        with pytest.raises(TypeError, match=parameter):
            ours(**{parameter: 1})
