"""The oracle is whyfit's own prediction, or NumPy and Polars; the graph runs in a session of the test's own."""

import json
import math
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import get_args

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import whyfit
from tests.tables import customers
from whyfit.cli.app import main
from whyfit.core import losses
from whyfit.data.converting import Style
from whyfit.data.schema import Column
from whyfit.features.encoding import Feature
from whyfit.features.samples import Inputs, Kinds, Sample
from whyfit.features.views import Plan, View
from whyfit.learners.boosting.booster import Settings, fit_booster
from whyfit.learners.calibration import Calibration, Rescaling
from whyfit.learners.forests.model import Forest
from whyfit.learners.linear.model import Linear
from whyfit.learners.network.activations import Activation
from whyfit.learners.network.architecture import Architecture
from whyfit.learners.network.perceptron import Perceptron
from whyfit.learners.trees.binning import bin_table
from whyfit.learners.trees.grower import TreeRules
from whyfit.tabular.ensemble import Ensemble, Learned, Part
from whyfit.tabular.export import checking, columns, hashing, outputs, rows, trees, views
from whyfit.tabular.export.graph import Graph, Value
from whyfit.tabular.export.learners import PREDICTIONS
from whyfit.tabular.warps import Warp

IS_CATEGORY = np.array([False, False, False, True, True])
TERMS = (("*", 0, 1), ("/", 0, 1), ("-", 0, 2), ("+", 1, 2), ("log", 2, 2), ("root", 0, 0))


def shop(n_rows=300, seed=0):
    return customers(n_rows, seed).drop("id", "comment", "country")


def computed(build, X):
    """What the graph that `build` makes of an array gives for `X`."""
    names = [f"x{i}" for i in range(X.shape[1])]
    graph = Graph(names)
    result = build(Value.beside(*(graph.input(name, np.float64, "") for name in names)))
    model = onnx.load_from_string(graph.serialised(""))
    model.graph.output.add(name=result.name)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, dict(zip(names, X.T.copy(), strict=True)))[0]


def predicted(path, table):
    """As a user would run the file."""
    session = onnxruntime.InferenceSession(path)
    table = table.with_columns(pl.col(pl.String).fill_null(""), pl.col(pl.Date).dt.epoch("s"))
    table = table.with_columns((~pl.selectors.string()).cast(pl.Float64))
    results = session.run(None, {each.name: table[each.name].to_numpy() for each in session.get_inputs()})
    return dict(zip((each.name for each in session.get_outputs()), results, strict=True))


def assert_exports(model, table, path):
    whyfit.export_onnx(model, path, table)
    onnx.checker.check_model(path, full_check=True)
    for node in (each for each in onnx.load(path).graph.node if each.op_type == "TreeEnsemble"):
        ints = {each.name: np.array(each.ints) for each in node.attribute}
        is_misread = (ints["nodes_truenodeids"] == ints["nodes_falsenodeids"])[ints["tree_roots"]]
        assert not is_misread.any(), "ONNX Runtime 1.23 takes such a root for a leaf"
    found, wanted = predicted(path, table), model.predict_table(table)
    assert [name.rstrip("_") for name in found] == wanted.columns
    for own, column in zip(found.values(), wanted, strict=True):
        if column.dtype.is_float():
            assert_allclose(own, column, rtol=1e-10, atol=1e-10)
        else:
            assert_array_equal(own, column)


def mixed(n_rows, seed, n_levels=600):
    """Numbers that float32 would merge, whole ones and tiny ones; few categories and many; and holes in all."""
    random = np.random.default_rng(seed)
    X = random.integers([-40, -3, 0, -1, -1], [40, 4, 5, 5, n_levels], (n_rows, 5)).astype(np.float64)
    y = np.sin(X[:, 0] / 9) + X[:, 1] * X[:, 2] / 9 + X[:, 3] % 2 + np.sin(X[:, 4] ** 2)
    X[:, 0], X[:, 2] = 1 + X[:, 0] * 2.0**-52, X[:, 2] * 1e-13
    is_missing = random.random(X.shape) < 0.08
    return np.where(is_missing, np.nan, X), y + is_missing @ [1, -1, 0, 2, 0]


def fitted_view(plan, n_classes=0):
    X, y = mixed(2000, 0, 30)
    y = np.floor(y) % n_classes if n_classes else y
    sample = Sample(Inputs(X), y, np.ones(len(y)), np.arange(len(y)))
    return View.fit(plan, sample, n_classes, Kinds(IS_CATEGORY, np.zeros(5, bool)))[0]


@pytest.fixture(scope="module")
def portfolio():
    return whyfit.train(shop().drop("spend"), "churn", miss_cost=4)


@pytest.fixture(scope="module")
def forest():
    return whyfit.train(shop(100).select("price", "plan", "spend"), "spend", model="extra_trees")


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "model.onnx")


def test_float_bits_are_numpys():
    powers = np.ldexp(1.0, np.arange(-1074, 1024))
    anything = np.random.default_rng(0).integers(2**63 - 2**52, size=20_000).view(np.float64)
    sizes = np.concatenate([powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), anything])
    sizes = np.append(sizes, [np.finfo(float).max, np.inf])
    values = np.append(sizes, -sizes)[:, None]
    assert_array_equal(computed(hashing.float_bits, values), (values + 0.0).view(np.uint64))


def test_dates_are_polars():
    days = pl.datetime_range(datetime(1599, 1, 1), datetime(2401, 1, 1), "23h7m5us", eager=True).append(
        pl.Series([datetime(1970, 1, 1), datetime(1969, 12, 31, 23, 59, 59, 999_999), None])
    )
    feature, wanted = Feature(Column("day", "date", "", Style())), np.empty((len(days), 4))
    feature.fill(days, wanted)
    assert_array_equal(computed(lambda X: columns.encoded(feature, X), wanted[:, :1]), wanted)


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("style", ["codes", "ordered", "scaled", "squashed", "pieces", "flags"])
def test_a_view_with_every_kind_of_made_column(style, n_classes):
    terms = TERMS[: 4 if style == "flags" else None]  # a logarithm's last digit is the runtime's own
    plan = Plan(style, True, ((0,), (1, 2), (1, 3, 4)), terms, imputation="mice" if n_classes else "median")
    view, X = fitted_view(plan, n_classes), mixed(1000, 1, 40)[0]
    X[:3, :3] = [[np.inf, 0, -np.inf], [-0.0, -0.0, 1e300], [-5, 1e-320, -2]]
    assert_allclose(computed(lambda X: views.seen(view, X), X), view.apply(Inputs(X)), rtol=1e-12, atol=1e-14)


def test_mice_is_exact_since_a_filled_value_may_be_hashed():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 1)) + random.normal(size=(300, 20))
    X[random.random(X.shape) < 0.2] = np.nan
    sample = Sample(Inputs(X), X[:, 0], np.ones(300), np.arange(300))
    view, wanted, _ = View.fit(Plan(imputation="mice"), sample, 0, Kinds(*np.zeros((2, 20), bool)))
    assert_array_equal(computed(lambda X: views.seen(view, X), X), wanted)


def test_a_statistic_that_kept_no_key():
    view, X = fitted_view(Plan(crosses=((0, 1, 2, 3, 4),))), np.zeros((2, 5))
    assert not len(view.statistics[0].keys)
    assert_array_equal(computed(lambda X: views.seen(view, X), X), view.apply(Inputs(X)))


@pytest.mark.parametrize(
    ("rules", "n_rounds", "n_classes"),
    [
        (TreeRules(max_leaves=40, min_rows=3), 30, 0),
        (TreeRules(is_random=True), 10, 3),
        (TreeRules(max_leaves=16, max_depth=4, is_symmetric=True), 10, 2),
        (TreeRules(min_rows=10**5), 2, 3),
        (TreeRules(), 0, 0),
    ],
    ids=["deep", "random", "symmetric", "no splits", "no trees"],
)
def test_a_booster_sends_every_row_to_its_leaf(rules, n_rounds, n_classes):
    X, y = mixed(12_000, 0)
    loss = losses.for_classes(n_classes) if n_classes else losses.SquaredError()
    table = bin_table(X, IS_CATEGORY & (not rules.is_symmetric))
    booster = fit_booster(table, np.floor(y) % n_classes if n_classes else y, loss, Settings(n_rounds, rules))
    assert n_rounds < 30 or booster.trees.splits["column"].max() >= 5, "no overflow column is split"
    X = mixed(3000, 1, 700)[0]
    X[:2, :3] = [[np.inf], [-np.inf]]
    assert_allclose(computed(lambda X: trees.booster_sums(booster, X), X), booster.raw(X).T, atol=1e-12)


@pytest.mark.parametrize("activation", get_args(Activation))
def test_a_perceptron_with_each_activation(activation):
    architecture, none = Architecture(4, (9, 5, 3), activation), np.empty(0)
    network = Perceptron(architecture, 2 * architecture.initial_parameters(), "softmax", none, none)
    X = np.random.default_rng(0).normal(size=(200, 4)) * np.geomspace(1e-3, 1e3, 200)[:, None]
    assert_allclose(computed(lambda X: PREDICTIONS[Perceptron](network, X), X), network.predict(X), atol=1e-9)


@pytest.mark.parametrize("pools_logarithms", [False, True])
def test_a_vote_of_calibrated_members_that_lack_a_class(pools_logarithms):
    random, view, X = np.random.default_rng(0), fitted_view(Plan("squashed")), mixed(300, 1)[0]

    def member(classes, link, n_outputs, is_one_vs_rest=False):
        coef = random.normal(size=(n_outputs, view.width))
        return view, Learned(Linear(coef, np.ones(n_outputs), link, is_one_vs_rest), classes)

    calibration = Calibration(1e-13, 0.7, np.array([0.1, 0.0, -0.4]))
    first = Part([member((0, 2), "logit", 1), member((0, 1, 2), "softmax", 3)], calibration, 0.3)
    second = Part([member((0, 1, 2), "softmax", 3, True)], None, 0.7)
    ensemble = Ensemble.of([first, second], 3, pools_logarithms, calibration)
    assert_allclose(computed(lambda X: outputs.voted(ensemble, X), X), ensemble.predict(Inputs(X)), atol=1e-12)


@pytest.mark.parametrize(("power", "link"), [("plain", "log"), ("root", "identity"), ("log", "identity")])
def test_a_number_is_unwarped_rescaled_and_clipped(power, link):
    view, X = fitted_view(Plan("squashed")), mixed(300, 1)[0]
    linear = Linear(np.random.default_rng(0).normal(size=(1, view.width)), np.zeros(1), link)
    part = Part([(view, Learned(linear, (), Warp(power, 0.5, 1.0, 2.0, 3.0)))], Rescaling(1.1, -2.0))
    ensemble = replace(Ensemble.of([part], 0), is_positive=True)
    assert_allclose(computed(lambda X: outputs.voted(ensemble, X), X)[:, 0], ensemble.predict(Inputs(X)), atol=1e-12)


def test_the_portfolio_with_its_threshold(portfolio, path):
    assert portfolio.threshold is not None
    table = shop(seed=1).with_columns(pl.col("city").replace({"Oslo": "OSLO", "NA": None, "Zürich": "Bern"}))
    assert_exports(portfolio, table, path)
    assert [len(each) for each in predicted(path, table.clear()).values()] == [0, 0, 0]


@pytest.mark.parametrize(
    ("model", "target"),
    [
        *((model, "plan") for model in ("extra_trees", "adaboost", "gaussian_nb", "linear_svm")),
        *((model, "spend") for model in (None, "tree", "boosting")),
    ],
)
def test_each_family(model, target, path):
    assert_exports(whyfit.train(shop(100), target, model=model), shop(seed=1), path)


def test_several_targets_keep_their_labels_types(path):
    table = shop(150).with_columns(pl.col("churn") == "yes", plan=pl.col("plan").str.len_chars().cast(pl.Int16))
    assert_exports(whyfit.train(table, ["churn", "plan", "spend"], model="linear"), table, path)
    types = [own.dtype for name, own in predicted(path, table).items() if name.startswith("prediction")]
    assert types == [bool, np.int16, np.float64]


def test_percentages_and_names_that_onnx_needs_for_itself(path):
    table = shop(150).rename({"price": "low", "city": "~0", "plan": "prediction"})
    model = whyfit.train(table.with_columns(pl.format("{}%", "visits").alias("visits")), "spend", model="linear")
    assert_exports(model, table, path)
    assert [*predicted(path, table)] == ["prediction_", "low_", "high"]


def test_made_up_rows_reach_holes_unknown_categories_and_both_sides_of_each_split():
    model = whyfit.train(shop(150).select("price", "plan", "spend"), "spend", model="tree")
    plan, price = model.encoder.transform(rows.made_up([model])).T
    (tree,) = model.predictor.voters[0].fits[0].learner.trees
    edges = tree.nodes["threshold"][tree.splits][tree.nodes["column"][tree.splits] >> 1 == 1]
    assert len(edges) and np.isin([edges, np.nextafter(edges, np.inf)], price).all()
    assert np.isnan(price).any() and np.isnan(plan).any() and -1 in plan


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X.cast(np.float32).cast(np.float64),
        lambda X: X.filled(0.0),
        lambda X: (X < 0.0).where(math.nan, X),
    ],
    ids=["float32", "no missing values", "no unknown categories"],
)
def test_a_wrong_graph_is_refused_and_the_old_file_stays(spoil, forest, path, monkeypatch):
    monkeypatch.setitem(PREDICTIONS, Forest, lambda learner, X: trees.forest_mean(learner, spoil(X)))
    Path(path).write_text("old")
    with pytest.raises(whyfit.InputError, match=r"differs from whyfit's by .* on a made-up row"):
        whyfit.export_onnx(forest, path)
    assert Path(path).read_text() == "old"


def test_a_wrong_label_is_refused(portfolio, path, monkeypatch):
    monkeypatch.setattr(
        "whyfit.tabular.export.translation.outputs", lambda model, X: outputs.outputs(replace(model, threshold=None), X)
    )
    with pytest.raises(whyfit.InputError, match="'prediction' differs"):
        whyfit.export_onnx(portfolio, path)


def test_spellings_that_only_whyfit_knows_are_noted(portfolio, path, caplog):
    whyfit.export_onnx(portfolio, path, shop(4).with_columns(city=pl.Series([" Oslo", "oSLO", "oslo", " "])))
    assert "3 cells in 'city'" in caplog.text


def test_what_cannot_be_expressed_is_refused_by_name(classifier, portfolio, path, monkeypatch):
    with pytest.raises(whyfit.InputError, match=r"text in 'comment'.*--drop 'comment'"):
        whyfit.export_onnx(classifier, path)
    for model, title in [("knn", "nearest neighbours"), ("svm", "support vector machine")]:
        with pytest.raises(whyfit.InputError, match=f"{title}.*without --model"):
            whyfit.export_onnx(whyfit.train(shop(100), "churn", model=model), path)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(whyfit.InputError, match=r"pip install 'whyfit\[onnx\]'"):
        whyfit.export_onnx(portfolio, path)
    assert not Path(path).exists()


def test_the_command(portfolio, tmp_path, monkeypatch, capsys):
    def run(options, status=0):
        with pytest.raises(SystemExit) as stop:
            main(f"export shop.whyfit {options}".split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    monkeypatch.chdir(tmp_path)
    portfolio.save("shop.whyfit")
    shop(50).write_csv("new.csv")
    shop(50).drop("price").write_csv("short.csv")
    result = json.loads(run("--onnx --data new.csv --json"))
    assert (result["given_rows"], result["bytes"]) == (50, Path("shop.onnx").stat().st_size)
    assert result["largest_gap"] < 1e-10 < result["tolerance"] == checking.TOLERANCE
    assert "Wrote other.onnx" in run("--onnx --out other.onnx")
    assert Path("other.onnx").read_bytes() == Path("shop.onnx").read_bytes()
    assert "--onnx" in run("", 2)
    assert "'price'" in run("--onnx --data short.csv", 2)
    for options in ("--out shop.whyfit", "--data new.csv --out new.csv"):
        assert "would replace an input" in run(f"--onnx {options}", 2)


def test_the_graph_knows_a_category_as_training_wrote_it(tmp_path):
    rows = [{"k": ["WD ", "New"][i % 2], "x": i % 7, "y": 10 * (i % 2) + i % 7 + i % 3} for i in range(300)]
    model = whyfit.train(rows, "y", model="linear")
    whyfit.export_onnx(model, tmp_path / "m.onnx")
    feed = {"k": np.array(["WD "], object), "x": np.array([1.0])}
    predicted = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["prediction"], feed)[0]
    assert predicted == pytest.approx(model.predict([{"k": "WD ", "x": 1}]))
