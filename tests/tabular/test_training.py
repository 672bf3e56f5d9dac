import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import whyfit
from tests.tables import customers, noisy_line
from whyfit import InputError
from whyfit.core import threads


def test_the_model_uses_every_kind_and_lists_what_it_leaves_out(classifier):
    diagnosis = classifier.diagnosis
    assert set(diagnosis.columns.values()) == {"number", "category", "date", "text"}
    assert diagnosis.left_out == {"spend": "dropped", "id": "an identifier", "country": "constant"}
    assert diagnosis.score.value < diagnosis.baselines["one_column"].value < diagnosis.baselines["constant"].value
    assert set(diagnosis.learning_curves) == {"rows", "candidates", "leaves", "penalty"}


def test_the_interval_holds_the_score_on_fresh_rows(classifier, regressor):
    for model in (classifier, regressor):
        score = model.diagnosis.score
        assert score.low < model.evaluate(customers(4000, seed=1)).score.value < score.high


def test_low_to_high_covers_nine_in_ten():
    fresh = noisy_line(5000, seed=1)
    scored = whyfit.train(noisy_line(2000), "y").predict_table(fresh)
    assert 0.88 < fresh["y"].is_between(scored["low"], scored["high"]).mean() < 0.93


def test_the_file_is_the_same_on_one_thread_and_on_three(tmp_path):
    for n_threads in (1, 3):
        with threads.limit(n_threads):
            whyfit.train(customers(300), "churn").save(tmp_path / str(n_threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_a_path_and_its_typed_table_give_one_model(classifier, tmp_path):
    customers().write_csv(tmp_path / "table.csv")
    for data in (tmp_path / "table.csv", whyfit.read_table(tmp_path / "table.csv"), customers().to_pandas()):
        model = whyfit.train(data, "churn", drop=["spend"])
        assert_array_equal(model.predict_proba(customers()), classifier.predict_proba(customers()))


def test_the_test_rows_take_no_part_in_any_choice():
    table = (
        noisy_line(500)
        .with_row_index("when", offset=100)
        .with_columns(kind="k" + pl.col("when").mod(3).cast(pl.String))
    )
    is_test = pl.col("when") >= 500
    spoiled = table.with_columns(
        pl.when(is_test).then(-50 * pl.col(name)).otherwise(name).alias(name) for name in ("x0", "y")
    )
    spoiled = spoiled.with_columns(kind=pl.when(is_test).then(pl.lit("new")).otherwise("kind"))
    first, second = (whyfit.train(data, "y", time="when") for data in (table, spoiled))
    assert first.leaderboard.equals(second.leaderboard)  # the test rows join its model once the choices are made
    first, second = (whyfit.train(data, "y", time="when", model="boosting") for data in (table, spoiled))
    assert_array_equal(first.predict(table), second.predict(table))
    assert second.diagnosis.score.value > 10 * first.diagnosis.score.value


def test_a_test_file_is_scored_and_its_overlap_is_pointed_out():
    table, test = customers(200), pl.concat([customers(100, seed=1), customers(200).head(7)])
    model = whyfit.train(table, "churn", test=test)
    assert model.diagnosis.rows == {"training": 200, "test": 107, "without_target": 0}
    assert model.diagnosis.score.value == model.evaluate(test).score.value
    assert "Warning   The training table has copies of 7 test rows" in str(model.diagnosis)


def test_groups_are_scored_as_unseen():
    random = np.random.default_rng(0)
    patient = np.arange(60).repeat(25)
    table = {"patient": patient, "height": random.random(60)[patient], "x": random.random(1500)}
    table["y"] = random.normal(size=60)[patient] + 0.1 * random.normal(size=1500)
    assert whyfit.train({name: table[name] for name in ("height", "x", "y")}, "y").diagnosis.metrics["r2"].value > 0.9
    assert whyfit.train(table, "y", group="patient").diagnosis.metrics["r2"].value < 0.1


@pytest.mark.parametrize("role", ["time", "group"])
def test_rows_that_are_equal_by_chance_tie_nothing_together(role):
    a, b, y = np.random.default_rng(0).integers([[20], [20], [2]], size=(3, 1000))
    table = {"a": a, "b": b, "y": y, "time": np.arange(1000), "group": np.arange(1000) // 10}
    model = whyfit.train(table, "y", drop={"time": "group", "group": "time"}[role], **{role: role})
    assert model.diagnosis.rows["training"] + model.diagnosis.rows["test"] == 1000
    assert 150 < model.diagnosis.rows["test"] < 250


def test_a_test_file_of_known_groups_and_earlier_times_is_pointed_out():
    table = noisy_line(400).with_columns(site=np.arange(400) // 5, when=np.arange(400.0) / 2)
    model = whyfit.train(table, "y", group="site", time="when", test=table[:30].with_columns(pl.col("x0") + 1))
    assert "The groups of 30 test rows are in training too" in str(model.diagnosis)
    assert "30 test rows from before the end of training" in str(model.diagnosis)


@pytest.mark.parametrize(
    ("labels", "classes", "positive"), [("10% 20%", ["10%", "20%"], 1), ("Yes no", ["Yes", "no"], 0)]
)
def test_labels_in_a_file_stay_as_written(labels, classes, positive, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{i * i},{y}\n" for i, y in enumerate(labels.split() * 20)))
    model = whyfit.train(tmp_path / "t.csv", "y")
    assert (model.classes_.tolist(), model.target.positive) == (classes, positive)
    assert model.evaluate(tmp_path / "t.csv").n_rows == 40


def test_weights_move_the_prediction():
    y = np.arange(400) % 2
    table = {"x": np.random.default_rng(0).random(400), "w": 1 + 8 * y, "y": y}
    assert whyfit.train(table, "y", weight="w").predict_proba(table)[:, 1].mean() == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1, 1]),
        np.array([3, 7, 200], np.uint8),
        np.array([0.5, 1.5], np.float32),
        np.array(["0", "1"], object),
        np.array(["01", "02", "=x"], object),
    ],
    ids=str,
)
def test_labels_come_back_in_their_own_values_and_type(labels, tmp_path):
    x = np.random.default_rng(0).random(90)
    frame = pd.DataFrame({"x": x, "y": labels[(x * len(labels)).astype(int)]})
    whyfit.train(frame, "y").save(tmp_path / "model")
    model = whyfit.load(tmp_path / "model")
    assert_array_equal(model.classes_, labels, strict=True)
    assert_array_equal(model.predict([{"x": 0.01}, {"x": 0.99}]), labels[[0, -1]], strict=True)
    assert model.evaluate(frame).metrics["accuracy"].value > 0.9


def test_ratings_are_classes_unless_asked_and_the_reason_is_given():
    table = noisy_line(200).with_columns(pl.col("y").round().clip(-2, 2).cast(pl.Int64) + 3)
    model = whyfit.train(table, "y")
    assert model.classes_.tolist() == [1, 2, 3, 4, 5]
    assert "only 5 whole numbers" in model.diagnosis.subject
    assert whyfit.train(table, "y", task="regression", metric="mae").diagnosis.metric == "mae"


def test_rows_without_a_target_are_counted_and_a_class_may_have_one_row(caplog):
    labels = ["a", "b"] * 30 + ["rare", None, " "]
    model = whyfit.train({"x": np.random.default_rng(0).random(63), "y": labels}, "y")
    assert model.classes_.tolist() == ["a", "b", "rare"]
    assert model.diagnosis.rows["without_target"] == 2
    assert "Left out 2 rows without a target, first in row 62" in caplog.text


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"target": "chrun"}, "Did you mean 'churn'"),
        (None, {"target": "country"}, "only one class"),
        (None, {"target": "id"}, "too many for classes"),
        (None, {"target": "joined"}, "holds dates"),
        (lambda table: table.head(12), {}, "Too few rows"),
        (lambda table: table.select("id", "churn"), {}, "no column to predict"),
        (None, {"task": "regression"}, "should hold numbers"),
        (None, {"metric": "rmse"}, "no metric for classes"),
        (None, {"metric": "acuracy"}, "Did you mean 'accuracy'"),
        (None, {"drop": ["churn"]}, "is the target"),
        (None, {"type": {"zip": "numbr"}}, "Did you mean 'number'"),
        (None, {"weight": "visits"}, "row 1, is missing"),
        (None, {"time": "plan"}, "needs dates or numbers"),
        (None, {"group": "country"}, "too few groups"),
        (None, {"budgit": 3}, "no option 'budgit'"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(InputError, match=message):
        whyfit.train(change(customers()) if change else customers(), **{"target": "churn"} | options)


def test_the_order_of_the_columns_does_not_change_the_model():
    table = customers(150)
    first, second = (whyfit.train(rows, "churn") for rows in (table, table[:, ::-1]))
    assert first.predict_table(table).equals(second.predict_table(table))
