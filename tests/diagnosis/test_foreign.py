import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import whyfit
from tests.tables import customers, noisy_line
from whyfit import InputError

SCOPE = [CalibratedClassifierCV, TransformedTargetRegressor, make_pipeline, PolynomialFeatures, StandardScaler]


def built(how, estimator):
    return eval(how, {each.__name__: each for each in SCOPE} | {"np": np, "estimator": clone(estimator)})


def fresh_loss(estimator, make):
    table, fresh = make(0), make(1)
    return root_mean_squared_error(fresh["y"], estimator.fit(table.drop("y"), table["y"]).predict(fresh.drop("y")))


def line(seed):
    return noisy_line(500, seed, 0.7)


def product(seed):
    return line(seed).with_columns(pl.col("y") + 2 * pl.col("x1") * pl.col("x2"))


@pytest.mark.parametrize(
    ("estimator", "make", "verdict", "remedy"),
    [
        (DecisionTreeRegressor(max_depth=1), line, "high_bias", "more capacity"),
        (DecisionTreeRegressor(), line, "high_variance", "less capacity"),
        (make_pipeline(StandardScaler(), KNeighborsRegressor(1)), line, "high_variance", "less capacity"),
        (Lasso(1e4), line, "high_bias", "less regularisation"),
        (LinearRegression(), product, "high_bias", "products"),
        (MLPRegressor(hidden_layer_sizes=(2,), max_iter=3, random_state=0), line, "high_bias", "more capacity"),
    ],
    ids=["stump", "unpruned", "neighbour", "penalty", "line", "network"],
)
def test_the_verdict_is_right_and_the_remedy_works_as_written(estimator, make, verdict, remedy):
    diagnosis = whyfit.diagnose(estimator, make(0), "y")
    assert diagnosis.verdict == verdict
    how = next(each.how for each in diagnosis.trials if each.remedy == remedy)
    assert how in [each.how for each in diagnosis.advice]
    assert fresh_loss(built(how, estimator), make) < 0.95 * fresh_loss(clone(estimator), make)
    gains = [each.gain.value for each in diagnosis.advice[:2]]
    assert gains == sorted(gains, reverse=True)


def test_more_rows_are_not_expected_to_help_a_stump():
    table = noisy_line(300, 3, noise=1.5).with_columns(pl.col("y") > 0.8)
    diagnosis = whyfit.diagnose(DecisionTreeClassifier(max_depth=1), table, "y")
    curve = diagnosis.learning_curves["rows"]
    assert diagnosis.forecast[1].score.value >= diagnosis.score.value * curve.training[-1] / curve.validation[-1]


def test_the_right_model_is_at_its_limit_and_is_left_as_it_was():
    estimator = make_pipeline(StandardScaler(), LinearRegression()).fit([[0.0], [1.0]], [0.0, 1.0])
    before = pickle.dumps(estimator)
    diagnosis = whyfit.diagnose(estimator, noisy_line(3000), "y")
    assert pickle.dumps(estimator) == before
    assert diagnosis.verdict == "at_limit"
    assert diagnosis.score.low < 1 < diagnosis.score.high
    assert not any(each.confirmed for each in diagnosis.trials)


def test_a_tree_on_a_shuffled_target_has_no_signal_and_a_run_repeats():
    table = noisy_line(1000).with_columns(y=np.random.default_rng(5).choice(["a", "b"], 1000))
    first, second = (whyfit.diagnose(DecisionTreeClassifier(max_features=1), table, "y") for _ in range(2))
    assert first.verdict == "no_signal"
    assert first.to_dict() == second.to_dict()


def test_a_pipeline_gets_the_users_own_frame_and_labels():
    steps = ("drop", ["id"]), (OneHotEncoder(), ["plan"]), (StandardScaler(), ["price"])
    estimator = make_pipeline(make_column_transformer(*steps), LogisticRegression(class_weight={"no": 1, "yes": 30}))
    diagnosis = whyfit.diagnose(estimator, customers().to_pandas(), "churn", drop="spend")
    assert not diagnosis.notes
    assert diagnosis.importances["city"].value == 0 < diagnosis.importances["price"].low
    assert "estimator.set_params(logisticregression__class_weight=None)" in [each.how for each in diagnosis.advice]


def test_a_leaks_advice_works_for_a_pipeline_that_names_the_column():
    def pipeline(*names):
        return make_pipeline(make_column_transformer(("passthrough", list(names))), LinearRegression())

    table = line(0).with_columns(late="y").to_pandas()
    assert whyfit.diagnose(pipeline("x0", "late"), table, "y").advice[0].how == "drop=['late']"
    assert whyfit.diagnose(pipeline("x0", "late"), table, "y", drop=["late"]).score.value > 0.6
    assert whyfit.diagnose(pipeline("x0"), table, "y").verdict != "suspect"


def test_weights_reach_the_last_step_of_a_search():
    y = np.arange(400) % 2
    search = GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {"logisticregression__C": [1]}, cv=2)
    table = {"x": np.random.default_rng(0).random(400), "w": 1 + 8 * y, "y": y}
    assert whyfit.diagnose(search, table, "y", weight="w", budget=0.01).score.value == pytest.approx(0.325, abs=0.02)


def test_a_bare_estimator_gets_numbers_and_margins_become_chances():
    diagnosis = whyfit.diagnose(LinearSVC(), customers(), "churn", drop="spend")
    assert ["no chances" in diagnosis.notes[0], "standardised numbers" in diagnosis.notes[1]] == [True, True]
    assert diagnosis.score.value < 0.8 * diagnosis.baselines["constant"].value


def test_a_text_pipeline_gets_its_one_column():
    table = customers().select("comment", y=pl.col("comment").str.contains("late") ^ (pl.col("price") < 400))
    diagnosis = whyfit.diagnose(make_pipeline(TfidfVectorizer(), LogisticRegression()), table, "y")
    assert not diagnosis.notes
    assert diagnosis.metrics["accuracy"].value > 0.8


def test_overconfidence_is_found():
    table = noisy_line(1500).with_columns(
        pl.col("y") > 0, **{f"c{i}": pl.col("x0") + i * pl.col("x1") / 99 for i in range(6)}
    )
    diagnosis = whyfit.diagnose(GaussianNB(), table, "y")
    assert "miscalibrated" in [finding.kind for finding in diagnosis.findings]
    assert "CalibratedClassifierCV(estimator, cv=3)" in [each.how for each in diagnosis.advice]


def test_what_the_time_or_the_rows_do_not_allow_is_said():
    diagnosis = whyfit.diagnose(KNeighborsRegressor(100), line(0), "y", budget=1e-6)
    assert "The learning curve is a booster's" in diagnosis.notes[0]
    assert "the time ran out" in diagnosis.to_html()


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KMeans(), "neither classes nor numbers"),
        ("a.csv", "takes a scikit-learn"),
        (Lasso(-1), "cannot be fitted.*alpha"),
    ],
)
def test_what_is_no_estimator_is_refused(estimator, message):
    with pytest.raises(InputError, match=message):
        whyfit.diagnose(estimator, line(0), "y")
