import json
from dataclasses import fields, is_dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from whyfit.api import load
from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.explore.anomalies.detecting import anomalies
from whyfit.explore.anomalies.labelled import best_threshold
from whyfit.explore.anomalies.panel import METHODS

TYPICAL = {
    "height": 170.0,
    "reach": 170.0,
    "income": 22_000.0,
    "age": 45.0,
    "city": "Oslo",
    "ordered": datetime(2024, 6, 5, 12),
    "shipped": datetime(2024, 6, 8, 12),
    "remark": "parcel came late today again",
}


def people(n_rows=1500, seed=0):
    random = np.random.default_rng(seed)
    height, words = random.normal(170, 10, n_rows), [*TYPICAL["remark"].split(), "fine", "box", "torn", "quick"]
    days, hours, waits = (random.integers(*ends, n_rows).tolist() for ends in [(0, 365), (8, 18), (1, 6)])
    ordered = [datetime(2024, 1, 1) + timedelta(day, hours=hour) for day, hour in zip(days, hours, strict=True)]
    return pl.DataFrame(
        {
            "height": height,
            "reach": np.where(random.random(n_rows) < 0.1, np.nan, height + random.normal(0, 2, n_rows)),
            "income": random.lognormal(10, 1, n_rows),
            "age": random.uniform(20, 70, n_rows),
            "city": random.choice(["Oslo", "Lima", "Pune"], n_rows),
            "ordered": ordered,
            "shipped": [start + timedelta(wait) for start, wait in zip(ordered, waits, strict=True)],
            "remark": [" ".join(random.choice(words, 6)) for _ in range(n_rows)],
        }
    )


def table(X, **more):
    return pl.DataFrame(X, orient="row").with_columns(**{name: pl.Series(own) for name, own in more.items()})


def planted(n_rows=1000, n_strange=50, seed=0):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(n_rows, 5)), np.arange(n_rows) < n_strange
    X[y, random.integers(5, size=n_strange)] = random.choice([-7, 7], n_strange) + random.normal(size=n_strange)
    return X, y


@pytest.fixture(scope="module")
def model():
    return anomalies(people())


def answer(model, **cells):
    return model.predict_table([TYPICAL | cells]).row(0, named=True)


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ({"age": 300.0}, {"age"}),
        ({"height": 290.0}, {"height"}),
        ({"income": 1e9}, {"income"}),
        ({"height": 186.0, "reach": 154.0}, {"height", "reach"}),
        ({"city": "Atlantis"}, {"city"}),
        ({"age": None}, {"age"}),
        ({"shipped": datetime(2024, 4, 8, 12)}, {"shipped"}),
        ({"ordered": datetime(2024, 6, 5, 3), "shipped": datetime(2024, 6, 8, 3)}, {"ordered", "shipped"}),
        ({"ordered": datetime(1970, 1, 1, 12), "shipped": datetime(1970, 1, 4, 12)}, {"ordered", "shipped"}),
        ({"remark": "parcel came late today again " * 30}, {"remark"}),
    ],
)
def test_a_planted_anomaly_is_flagged_and_its_columns_are_named(model, cells, named):
    found = answer(model, **cells)
    assert found["prediction"] == 1
    assert set(found["columns"].split(", ")) == named


@pytest.mark.parametrize(
    "cells", [{}, {"income": 120_000.0}, {"height": 185.0, "reach": 185.0}, {"height": 185.0, "reach": None}]
)
def test_a_long_tail_a_kept_relation_and_a_common_blank_are_not_strange(model, cells):
    assert (answer(model, **cells)["prediction"], answer(model, **cells)["columns"]) == (0, "")


def test_a_later_date_changes_nothing(model):
    later = {name: TYPICAL[name] + timedelta(weeks=500) for name in ("ordered", "shipped")}
    assert answer(model, **later) == answer(model)


@pytest.mark.parametrize("method", [None, *METHODS, "neighbors"])
def test_each_method_finds_outliers_and_its_score_keeps_rising(method):
    X, y = planted()
    model = anomalies(table(X), method=method)
    assert roc_auc_score(y, model.predict_table(table(X))["score"]) > 0.97
    scores = model.predict_table(table(np.outer([20, 50, 1e3, 1e6, 1e12, 1e90], np.eye(5)[0])))["score"].to_numpy()
    assert np.all(np.diff(scores) > 0)
    assert np.isfinite(model.predict_table(table(np.outer([1e308, -np.inf], np.ones(5))))["score"].to_numpy()).all()


def test_a_tight_group_of_anomalies_does_not_hide_itself():
    X, y = np.random.default_rng(0).normal(size=(1000, 6)), np.arange(1000) < 80
    X[y] = 2.5 + X[y] / 50
    assert roc_auc_score(y, anomalies(table(X)).predict_table(table(X))["score"]) > 0.99


def test_one_wild_value_does_not_blind_its_column():
    X = np.random.default_rng(0).normal(size=(1000, 4))
    X[:2, 0] = 1e12, 9
    found = anomalies(table(X)).diagnosis.details["strangest"][:2]
    assert [(own["row"], own["columns"]) for own in found] == [(0, ["column_0"]), (1, ["column_0"])]


@pytest.mark.parametrize("n_columns", [5, 150])
def test_a_row_depends_on_neither_its_neighbours_nor_the_threads(n_columns):
    X = np.random.default_rng(0).normal(size=(400, n_columns))
    X[7, 3] = 30
    together = anomalies(rows := table(X), rate=0.1).predict_table(rows)
    with threads.limit(1):
        model = anomalies(rows, rate=0.1)
    assert pl.concat([model.predict_table([row]) for row in rows.head(40).to_dicts()]).equals(together.head(40))
    assert together["columns"][7] == "column_3"
    assert model.predict_table(rows.clear()).schema == together.schema


def arrays_in(value):
    if is_dataclass(value):
        for field in fields(value):
            yield from arrays_in(getattr(value, field.name))
    elif isinstance(value, np.ndarray) and value.dtype == np.float64:
        yield value


def test_the_model_holds_no_row_not_even_a_lone_one():
    X, _ = planted(300, 6)
    X[0] = 500 + X[0]
    model = anomalies(table(X, known=np.arange(300) >= 290), labels="known")
    points = model.scorer.axes.apply(X)
    kept = np.vstack([own.reshape(-1, 5) for own in arrays_in(model.scorer) if own.ndim > 1 and own.shape[-1] == 5])
    kept = np.array([row for row in kept if not (row == model.scorer.panel.isolation.edges).all(axis=1).any()])
    assert np.linalg.norm(points[:, None] - kept, axis=2).min() > 0.05


def test_the_file_gives_the_same_answers_and_a_damaged_part_is_refused(model, tmp_path):
    model.save(tmp_path / "m.whyfit")
    rows = people(200, seed=1)
    assert load(tmp_path / "m.whyfit").predict_table(rows).equals(model.predict_table(rows))
    json.dumps(model.diagnosis.to_dict(), allow_nan=False)
    with pytest.raises(ValueError, match="not well formed"):
        replace(model.scorer.rarity, surprises=model.scorer.rarity.surprises[:-1])
    with pytest.raises(ValueError, match="fit together"):
        replace(model, scorer=anomalies(table(planted()[0])).scorer)


def test_the_rate_sets_the_share_and_the_summary_gives_lines(tmp_path):
    X, y = planted()
    table(X).write_csv(tmp_path / "t.csv")
    model = anomalies(tmp_path / "t.csv", rate=0.05)
    flags, first = model.predict(tmp_path / "t.csv"), model.diagnosis.details["strangest"][0]
    assert flags.sum() == 50
    assert f1_score(y, flags) > 0.9
    assert first["line"] == first["row"] + 2
    assert f"line {first['line']}," in str(model.diagnosis)
    assert "Nobody can tell" in str(model.diagnosis)
    assert (model.diagnosis.verdict, model.diagnosis.to_html().count("<svg")) == ("good", 3)


@pytest.mark.parametrize("noise", ["normal", "uniform"])
def test_nothing_stands_out_in_noise(noise):
    X = getattr(np.random.default_rng(0), noise)(size=(2000, 6))
    assert anomalies(table(X)).diagnosis.verdict == "no_signal"


@pytest.mark.parametrize(
    "X", [np.arange(10.0)[:, None] ** 2, np.eye(12, 200), np.eye(300, 2), np.tile(np.eye(2), (100, 1))]
)
def test_small_wide_and_repetitive_tables_get_a_report(X):
    model = anomalies(table(X))
    assert np.isfinite(model.predict_table(table(X))["score"].to_numpy()).all()
    assert model.predict(table(X)).mean() <= 0.5
    assert "<svg" in model.diagnosis.to_html()


def test_a_column_that_varies_only_outside_the_sample_still_counts():
    X = np.random.default_rng(0).normal(size=(60_000, 6))
    X[:, 2:] = np.eye(60_000, 4) * 5.5
    diagnosis = anomalies(table(X)).diagnosis
    assert "a sample of 20,000 rows" in diagnosis.subject
    assert {own["row"] for own in diagnosis.details["strangest"][:6]} >= {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("normal", "anomaly"), [(0, 1), (0.0, 1.0), (False, True), ("No", "yes"), (1, -1), (-1, 1), ("fine", "broken")]
)
def test_labels_in_any_spelling_with_blanks(normal, anomaly):
    X, y = planted(400, 40)
    marks = [None if row % 10 == 0 else anomaly if own else normal for row, own in enumerate(y)]
    diagnosis = anomalies(table(X, mark=marks), labels="mark").diagnosis
    assert "marks 36 of 360" in str(diagnosis)
    assert diagnosis.score.low < diagnosis.score.value > 0.85
    assert set(diagnosis.baselines) >= set(METHODS)


def test_the_threshold_has_the_best_f1():
    random = np.random.default_rng(0)
    y, weight = random.integers(2, size=80), random.random(80)
    scores = (y + random.normal(size=80)).round(1)
    best = max(f1_score(y, scores >= cut, sample_weight=weight) for cut in scores)
    assert f1_score(y, scores > best_threshold(y, scores, weight), sample_weight=weight) == pytest.approx(best)


def test_train_is_advised_only_where_a_booster_wins():
    X, y = planted(2000, 100)
    assert anomalies(table(X, mark=y), labels="mark").diagnosis.verdict == "good"
    is_inside = np.abs(X[:, 0] - 0.5) < 0.1
    diagnosis = anomalies(table(X, **{"is bad": is_inside}), labels="is bad", drop="column_4").diagnosis
    assert diagnosis.advice[0].how == "whyfit train FILE --target 'is bad' --drop column_4"


@pytest.mark.parametrize("options", [{"labels": "anomaly"}, {"drop": "anomaly", "rate": 0.03}])
def test_evaluate_agrees_with_scikit_learn_where_there_are_labels(options):
    (X, y), (new, truth) = planted(), planted(seed=1)
    model, new = anomalies(table(X, anomaly=y.astype(int)), **options), new / np.where(truth, 2, 1)[:, None]
    found, metrics = model.predict_table(table(new)), model.evaluate(table(new, anomaly=truth)).metrics
    assert metrics["f1"].value == pytest.approx(f1_score(truth, found["prediction"]))
    assert metrics["roc_auc"].value == pytest.approx(roc_auc_score(truth, found["score"]))
    assert metrics["average_precision"].value == pytest.approx(average_precision_score(truth, found["score"]))
    assert model.evaluate(table(new)).score.value == found["prediction"].mean()


def test_labels_that_were_left_in_get_a_warning():
    X, y = planted()
    (finding,) = anomalies(table(X, is_fraud=y)).diagnosis.findings
    assert (finding.kind, finding.columns) == ("labels_left_in", ("is_fraud",))


def test_monitor_is_quiet_on_like_rows_and_sees_strange_ones(model):
    rows = people(1000, seed=2)
    assert not model.monitor(rows).findings
    assert "poor_fit" in {own.kind for own in model.monitor(rows.with_columns(pl.col("reach").reverse())).findings}


def test_the_served_answer_is_that_of_predict(model):
    rows = people(20, seed=3).with_columns(age=pl.col("age") * 3)
    served = json.loads(json.dumps(model.served(model.encoded(rows, {}))))
    assert_array_equal(served["predictions"], model.predict(rows))
    assert served["columns"] == model.predict_table(rows)["columns"].to_list()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "isolaton"}, "Did you mean 'isolation'"),
        ({"rate": 5}, "such as 0.05"),
        ({"rate": float("nan")}, "such as 0.05"),
        ({"rate": 0.1, "labels": "few"}, "not both"),
        ({"labels": "column_0"}, "two values"),
        ({"labels": "only"}, "mark the normal rows"),
        ({"labels": "few"}, "Label more"),
        ({"drop": ["column_0", "few", "only"]}, "only dates"),
    ],
)
def test_bad_options_name_the_mend(options, message):
    days = [datetime(2024, 1, 1) + timedelta(day) for day in range(100)]
    rows = table(planted(100, 0)[0][:, :1], few=np.arange(100) < 2, only=["x"] * 9 + [None] * 91, day=days)
    with pytest.raises(InputError, match=message):
        anomalies(rows, **options)
