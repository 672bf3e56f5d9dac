from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import whyfit
from tests.fixtures.make import MODELS
from tests.tables import customers, noisy_line
from tests.tabular.test_families import CHOICES, NEW
from tests.tabular.test_model_file import FIXTURES
from whyfit import InputError
from whyfit.core.notes import Notes
from whyfit.data import schema
from whyfit.data.reading import read_cells
from whyfit.features.arithmetic import Arithmetic
from whyfit.features.samples import Inputs
from whyfit.features.views import View
from whyfit.learners.calibration import Calibration, Rescaling
from whyfit.learners.linear.model import Linear
from whyfit.tabular.background import Background
from whyfit.tabular.ensemble import Ensemble, Learned, Part
from whyfit.tabular.warps import Warp

SHAP = cs.starts_with("shap_")


def checked(model, rows, label=None):
    """The explanation, which must add up to the model's prediction, and must have done so but for rounding."""
    table = model.explain(rows, label=label)
    assert table["prediction"].to_list() == model.predict(rows).tolist()
    predicted = model.predict_proba(rows) if model.target.labels else model.predict(rows)[:, None]
    outputs = [model.target.labels.index(each) for each in table["label"]] if model.target.labels else 0
    totals, rounding = predicted[np.arange(len(table)), outputs], np.abs(predicted).max()
    assert_allclose(table["base"] + table.select(SHAP).sum_horizontal(), totals, rtol=0, atol=1e-13 * rounding)
    typed = schema.apply(model.encoder.columns, read_cells(rows, {}, Notes()), {}, Notes())
    (batch,) = model._explainer._batches(typed, Notes())
    base, values = model._explainer._attribute(batch)
    assert_allclose(base + values.sum(axis=0).T, predicted, rtol=0, atol=1e-5 * rounding)
    return table


def strongest(table):
    return max(table.select(SHAP), key=lambda column: column.abs().mean()).name


@pytest.mark.parametrize(("name", "target", "other"), CHOICES)
def test_each_model_is_explained_by_the_column_that_matters_most(name, target, other):
    model = whyfit.train(customers(), target, drop=other, model=name)
    table = checked(model, NEW)
    assert strongest(table) == "shap_price"
    assert np.corrcoef(table["shap_price"], NEW["price"])[0, 1] > 0.7
    assert table["base"].n_unique() == 1
    assert_frame_equal(model.explain(NEW[7]), table[7], rel_tol=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_is_explained(name):
    checked(whyfit.load(FIXTURES / f"{name}.whyfit"), FIXTURES / "table_rows.csv")


def test_the_portfolio_s_values_do_not_depend_on_the_other_rows_or_the_file(
    classifier, regressor, tmp_path, monkeypatch
):
    for model in classifier, regressor:
        table = checked(model, NEW)
        assert model.explain(NEW[7]).equals(table[7])
        assert model.explain(NEW.clear()).schema == table.schema
        model.save(tmp_path / "model")
        with monkeypatch.context() as patch:
            patch.setattr("whyfit.tabular.explaining._CELLS_AT_ONCE", 500)
            assert whyfit.load(tmp_path / "model").explain(NEW).equals(table)
    names = [f"shap_{column.name}" for column in classifier.encoder.columns]
    assert classifier.explain(NEW, "id").columns == ["id", "prediction", "label", "probability", "base", *names]


@pytest.fixture(scope="module")
def line():
    return whyfit.train(noisy_line(320, n_columns=4), "y", model="linear")


def test_a_line_s_values_are_its_slopes_times_the_distances_from_the_means(line):
    rows, usual = noisy_line(20, seed=1, n_columns=4).drop("y"), line.background.X.mean(axis=0)
    slopes = np.diff(line.predict(pl.DataFrame(np.tri(5, 4, -1), rows.columns)))
    assert_allclose(line.explain(rows).select(SHAP), (rows.to_numpy() - usual) * slopes, atol=1e-12)
    assert line.explain(rows.to_dicts()).equals(line.explain(rows))


def test_made_columns_are_shared_and_an_unused_one_gets_nothing_through_warps_and_clipping(line):
    view = View(4, np.array([0]), None, Arithmetic((("*", 1, 2),)), (), None, None)
    learner, rows = Linear(np.array([[1.0, 2.0]]), np.zeros(1), "identity"), noisy_line(200, n_columns=4)
    warps = Warp("log", 1, 0, 1, 2), Warp("root", 0, 0.5, 1, 3), Warp()
    parts = [Part([(view, Learned(learner, (), warp))], Rescaling(1.1, -0.1), 0.3) for warp in warps]
    table = checked(replace(line, predictor=replace(Ensemble.of(parts, 0), is_positive=True)), rows)
    assert table["shap_x1"].equals(table["shap_x2"])
    assert table["shap_x1"].abs().mean() > 0.1
    assert not table["shap_x3"].to_numpy().any()
    assert (table["prediction"] == 0).any()


@pytest.mark.parametrize("pools_logarithms", [False, True])
def test_classes_through_votes_and_calibration(pools_logarithms):
    rows = noisy_line(300).with_columns(
        y=pl.col("y").clip(-1, 1).round().replace_strict([-1, 0, 1], ["low", "mid", "top"])
    )
    models = [whyfit.train(rows, "y", model=name) for name in ("boosting", "extra_trees", "linear_svm", "mlp")]
    parts = [
        Part(
            [(each.views[view], fit) for view, fit in zip(voter.views, voter.fits, strict=True)], voter.adjustment, 0.2
        )
        for each in (model.predictor for model in models)
        for voter in each.voters
    ]
    of_two = Learned(Linear(np.ones((1, 3)), np.zeros(1), "logit"), (0, 2))
    parts.append(Part([(parts[0].fits[0][0], of_two)], None, 0.2))
    model = replace(
        models[0], predictor=Ensemble.of(parts, 3, pools_logarithms, Calibration(0.01, 1.3, np.arange(3.0)))
    )
    assert checked(model, rows)["label"].to_list() == model.predict(rows).tolist()
    low, mid, top = (checked(model, rows, label) for label in ("low", "MID", "top"))
    assert_allclose(low.select(SHAP) + mid.select(SHAP) + top.select(SHAP), 0, atol=1e-6)
    assert np.corrcoef(low["shap_x0"], rows["x0"])[0, 1] < -0.8
    with pytest.raises(InputError, match="Did you mean 'top'"):
        model.explain(rows, label="tpo")


def test_terms_are_credited_to_the_text_that_holds_them():
    random = np.random.default_rng(0)
    words = [f"w{number}" for number in range(900)]
    texts = {name: [" ".join(random.choice(words, 12)) for _ in range(700)] for name in ("title", "body", "footer")}
    rows = pl.DataFrame(texts).with_columns(y=pl.col("body").str.count_matches(r"w[1-4]") + random.normal(0, 0.1, 700))
    model = whyfit.train(rows, "y")
    assert model.predictor.reads_terms
    table = checked(model, rows[:80])
    assert table["shap_body"].std() > 2 * max(table["shap_title"].std(), table["shap_footer"].std())
    assert abs(table["base"][0] - rows["y"].mean()) < 0.2 * rows["y"].std()
    assert model.explain(rows[5]).equals(table[5])


def test_several_targets():
    model = whyfit.train(customers(150), ["churn", "spend"], model="boosting")
    table, (churn, spend) = model.explain(NEW, "id", label="no"), model.models
    assert table["shap_churn_price"].equals(churn.explain(NEW, label="no")["shap_price"])
    assert table["base_spend"].equals(spend.explain(NEW)["base"])
    with pytest.raises(InputError, match="None of the targets"):
        model.explain(NEW, label="maybe")
    with pytest.raises(InputError, match="is a number"):
        spend.explain(NEW, label="no")


@pytest.mark.parametrize("n_rows", [12, 80, 3000])
def test_the_background_is_like_the_table_and_holds_none_of_its_numbers(line, n_rows):
    X = np.random.default_rng(0).lognormal(size=(n_rows, 4))
    X[:, 1], X[::4, 2], X[:2, 3] = 3 * X[:, 0], np.nan, [np.inf, -np.inf]
    rows = Background.fit(Inputs(X), line.encoder, line.predictor, 0).X
    assert not np.isin(rows, X).any()
    assert_allclose(rows[:, 1], 3 * rows[:, 0])
    assert_allclose(rows[:, 0].mean(), X[:, 0].mean(), rtol=0.05)
    assert n_rows < 80 or np.isnan(rows[:, 2]).mean() == 0.25
