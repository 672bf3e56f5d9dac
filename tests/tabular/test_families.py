import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import whyfit
from tests.tables import customers, noisy_line
from whyfit.learners.calibration import Calibration
from whyfit.tabular.families import FAMILIES

TARGETS = {"classification": ("churn", "spend"), "regression": ("spend", "churn")}
CHOICES = [
    (name, *TARGETS[task]) for name, family in FAMILIES.items() for task in TARGETS if family.task in (None, task)
]
NEW = customers(60, seed=1).with_columns(pl.col("city").replace("Oslo", "Bergen"))


@pytest.mark.parametrize(("name", "target", "other"), CHOICES)
def test_each_model_learns_and_predicts_the_same_from_its_file(name, target, other, tmp_path):
    model = whyfit.train(customers(), target, drop=other, model=name)
    assert model.diagnosis.score.value < 0.9 * model.diagnosis.baselines["constant"].value
    model.save(tmp_path / "model")
    loaded, whole = whyfit.load(tmp_path / "model"), model.predict_table(NEW)
    assert loaded.predict_table(NEW).equals(whole)
    assert_allclose(loaded.predict_table(NEW[7])[:, 1:].to_numpy(), whole[7, 1:].to_numpy(), rtol=1e-9)


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.task != "regression"])
def test_rare_classes_infinities_and_weights(name):
    table = customers(40).with_columns(
        pl.Series("churn", ["rare", "odd", "odd"] + ["usual"] * 37),
        pl.Series("price", [np.inf, -np.inf, 1e300, *range(37)], pl.Float64),
        weight=1e6 ** (pl.int_range(40) % 2),
    )
    probabilities = whyfit.train(table, "churn", weight="weight", model=name).predict_proba(table)
    assert_allclose(probabilities.sum(axis=1), 1)


def test_a_model_that_boosting_outdoes_is_not_at_the_limit_of_the_columns():
    table = noisy_line(1500, noise=0.3).with_columns(pl.col("y") + pl.col("x1") ** 2)
    diagnosis = whyfit.train(table, "y", model="linear").diagnosis
    assert (diagnosis.verdict, diagnosis.advice[0].how) == ("high_bias", "--model boosting")
    assert diagnosis.advice[0].gain.low > 0.5
    assert whyfit.train(noisy_line(1500), "y", model="linear").diagnosis.verdict == "at_limit"


def test_a_model_for_another_task_is_refused_and_kept_rows_are_mentioned():
    with pytest.raises(whyfit.InputError, match="lda is for classification"):
        whyfit.train(noisy_line(100), "y", model="lda")
    with pytest.raises(whyfit.InputError, match="Did you mean 'random_forest'"):
        whyfit.train(noisy_line(100), "y", model="RandomForest")
    assert "holds training rows" in whyfit.train(noisy_line(100), "y", model="knn").diagnosis.notes[0]


def test_no_saved_model_needs_scikit_learn(request):
    script = (
        "import pathlib, sys, whyfit; models = [*map(whyfit.load, pathlib.Path().glob('*.whyfit'))];"
        "tables = [own for own in models if hasattr(own, 'encoder')];"
        "[own.predict('table_rows.csv') for own in tables];"
        "print(len(tables), 'sklearn' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=request.path.parents[1] / "fixtures")
    assert printed.split() == [b"16", b"False"]


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    truth = random.dirichlet([2, 2, 2], 20_000)
    y = (random.random((20_000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    too_sure = truth**3 * [1, 2, 3] / (truth**3 * [1, 2, 3]).sum(axis=1, keepdims=True)
    mended = Calibration.fit(too_sure, y, np.ones(len(y))).apply(too_sure)
    assert np.abs(mended - truth).mean() < 0.01
