from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import whyfit
from tests.tables import customers
from whyfit import InputError
from whyfit.cli.app import main
from whyfit.features.components import Components
from whyfit.tabular.families import FAMILIES


def twins(n_rows=400, seed=0):
    """`a` and `b` are nearly one column, and `y` is their small difference."""
    common, gap, noise = np.random.default_rng(seed).normal(size=(3, n_rows))
    return pl.DataFrame({"a": common + gap / 20, "b": common - gap / 20, "y": gap + noise / 10})


def pca_of(model):
    (finding,) = (each for each in model.diagnosis.findings if each.kind == "pca")
    return finding.evidence


def test_the_components_are_scikit_learns():
    X = load_wine().data
    found = Components.fit(X, np.zeros(X.shape[1], bool), 0.9, as_flags=False)
    assert_allclose(found.apply(X), PCA(0.9).fit_transform(scale(X)), atol=1e-9)


@pytest.mark.parametrize("name", [None, "boosting", "linear"])
def test_what_pca_drops_is_lost_to_the_model_and_the_advice_says_so(name):
    model = whyfit.train(twins(), "y", model=name, pca=0.99)
    assert model.diagnosis.metrics["r2"].value < 0.1
    assert (pca_of(model)["components"], pca_of(model)["hurt"]) == (1, True)
    assert "Kept 1 component of 2" in dict(model.diagnosis.summary)["PCA"]
    assert model.diagnosis.verdict == "high_bias"
    assert model.diagnosis.advice[0].action.startswith("Leave out --pca")


def test_pca_helps_a_tree_with_a_slanted_border():
    model = whyfit.train(twins(), "y", model="tree", pca=50)
    assert (pca_of(model)["components"], pca_of(model)["helped"]) == (2, True)
    assert not any("--pca" in step.action for step in model.diagnosis.advice)


@pytest.mark.parametrize("name", ["boosting", "linear"])
def test_the_test_rows_have_no_part_in_the_components(name):
    tests = twins(seed=1), twins(seed=1).with_columns(b=-pl.col("b"))
    first, second = (whyfit.train(twins(), "y", model=name, pca=1, test=test) for test in tests)
    assert_array_equal(first.predict(twins()), second.predict(twins()))


@pytest.mark.parametrize("name", [None, "boosting", *FAMILIES])
def test_every_model_is_saved_explained_and_monitored(name, tmp_path):
    is_number = name and name != "boosting" and FAMILIES[name].task == "regression"
    target, other = ("spend", "churn") if is_number else ("churn", "spend")
    model, rows = whyfit.train(customers(150), target, drop=other, model=name, pca=4), customers(40, seed=1)
    assert all(len(view.preparation.projection.components) == 4 for view in model.predictor.views)
    model.save(tmp_path / "model.whyfit")
    loaded = whyfit.load(tmp_path / "model.whyfit")
    assert loaded.predict_table(rows).equals(model.predict_table(rows))
    explained = loaded.explain(rows[:3])
    total = explained["base"] + explained.select(pl.selectors.starts_with("shap_")).sum_horizontal()
    assert_allclose(total, explained["prediction" if is_number else "probability"])
    assert loaded.monitor(rows).rows["new"] == 40


@pytest.mark.parametrize("name", ["linear", "boosting"])
def test_explanations_credit_the_users_columns(name):
    rows = twins().with_columns(c=np.random.default_rng(5).normal(size=400))
    explained = whyfit.train(rows, "y", model=name, pca=3).explain(rows)
    assert (
        np.corrcoef(explained["shap_a"], rows["a"])[0, 1]
        > 0.5
        > -0.5
        > np.corrcoef(explained["shap_b"], rows["b"])[0, 1]
    )
    assert explained["shap_c"].std() < explained["shap_a"].std() / 4


def test_a_row_is_turned_alike_alone_and_among_others():
    X = np.random.default_rng(0).normal(size=(3000, 70))
    found = Components.fit(X, np.zeros(70, bool), 33, as_flags=False)
    assert_array_equal(found.apply(X)[1234], found.apply(X[1234:1235])[0])
    with pytest.raises(ValueError, match="not well formed"):
        replace(found, flags=found.scaled)


def test_the_command_takes_it_and_export_refuses_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    twins().write_csv("twins.csv")
    with pytest.raises(SystemExit, match="0"):
        main(["train", "twins.csv", "--target=y", "--model=linear", "--pca=2"])
    assert "Kept 2 components" in capsys.readouterr().out
    with pytest.raises(InputError, match="trained with --pca"):
        whyfit.export_onnx(whyfit.load("twins.whyfit"), "twins.onnx")


@pytest.mark.parametrize("pca", [0, -1, 1.5, True, "most", float("nan"), float("inf"), "200%"])
def test_a_bad_value_is_refused(pca):
    with pytest.raises(InputError, match="--pca takes"):
        whyfit.train(twins(), "y", pca=pca)
