import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import f1_score, log_loss, precision_score, recall_score

import whyfit
from tests.tables import customers, noisy_line
from whyfit.cli.app import main
from whyfit.core import clock
from whyfit.diagnosis.truth import Truth
from whyfit.tabular.portfolio import contest, learners, run, voting


def skewed(n_rows, seed=0):
    table = noisy_line(n_rows, seed, noise=0.7)
    return table.with_columns(pl.col("y") > 1.6)


def rmse(model, table):
    return np.sqrt(np.mean((model.predict(table) - table["y"].to_numpy()) ** 2))


def test_the_leaderboard_has_several_families_and_the_vote_beats_boosting(classifier):
    board, new = classifier.leaderboard, customers(3000, seed=1)
    assert {"quick boosting", "linear", "words and characters"} <= set(board["candidate"])
    assert board["loss"].is_sorted()
    assert board["weight"].sum() == pytest.approx(1)
    booster = whyfit.train(customers(), "churn", drop="spend", model="boosting")
    assert log_loss(new["churn"], classifier.predict_proba(new)) < log_loss(new["churn"], booster.predict_proba(new))


def test_test_rows_take_no_part_in_any_choice():
    first, second = (whyfit.train(noisy_line(300), "y", test=noisy_line(100, seed)) for seed in (1, 2))
    assert_array_equal(first.predict(noisy_line(50, 3)), second.predict(noisy_line(50, 3)))


@pytest.mark.parametrize("trap", ["none", "copies", "levels"])
def test_noise_scores_at_chance(trap):
    random = np.random.default_rng(0)
    table = noisy_line(1500).with_columns(y=random.random(1500) < 0.5)
    table = pl.concat([table] * 3) if trap == "copies" else table
    table = (
        table.with_columns(code=pl.Series(random.integers(500, size=1500)).cast(pl.String) + "k")
        if trap == "levels"
        else table
    )
    assert whyfit.train(table, "y").diagnosis.score.value == pytest.approx(np.log(2), abs=0.015)


def test_a_cross_of_categories_is_found():
    random = np.random.default_rng(0)
    (shop, item), effects = random.integers(25, size=(2, 12_000)), random.normal(size=(25, 25))
    table = pl.DataFrame({"shop": [f"s{k}" for k in shop], "item": [f"i{k}" for k in item], "y": effects[shop, item]})
    table = table.with_columns(pl.col("y") + random.normal(0, 0.5, len(table)), x=random.normal(size=len(table)))
    assert rmse(whyfit.train(table[:8000], "y"), table[8000:]) < 0.58


def test_a_table_of_only_text_learns_from_parts_of_words():
    random = np.random.default_rng(0)

    def texts(n_rows):
        labels = random.choice(["ing", "est", "ous"], n_rows)
        stems = ["".join(letters) for letters in random.choice(list("bcdfklmpr"), (n_rows, 6))]
        return pl.DataFrame(
            {"text": [f"it is {s}{e} again today" for s, e in zip(stems, labels, strict=True)], "y": labels}
        )

    model, new = whyfit.train(texts(300), "y"), texts(100)
    assert (model.predict(new) == new["y"].to_numpy()).all()


def test_low_and_high_hold_the_share_asked_for():
    new = noisy_line(4000, seed=1)
    bands = whyfit.train(noisy_line(1500), "y", coverage=0.7).predict_table(new)
    assert new["y"].is_between(bands["low"], bands["high"]).mean() == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        ({"min_recall": 0.9}, lambda y, said, _: 0.84 < recall_score(y, said) < 0.95),
        ({"min_precision": 0.75}, lambda y, said, _: 0.65 < precision_score(y, said) < 0.87),
        ({"metric": "f1"}, lambda y, said, usual: f1_score(y, said) > f1_score(y, usual)),
        ({"miss_cost": 9}, lambda y, said, usual: np.dot(y != said, 1 + 8 * y) < 0.7 * np.dot(y != usual, 1 + 8 * y)),
    ],
)
def test_the_threshold_serves_its_aim_on_new_rows_and_is_stored(options, holds, tmp_path):
    whyfit.train(skewed(3000), "y", model="linear", **options).save(tmp_path / "model")
    model, new = whyfit.load(tmp_path / "model"), skewed(10_000, seed=1)
    said, y = model.predict(new), new["y"].to_numpy()
    assert holds(y, said, model.predict_proba(new)[:, 1] > 0.5)
    assert model.evaluate(new).metrics["recall"].value == pytest.approx(recall_score(y, said))


@pytest.mark.parametrize("method", ["weights", "over", "under", "smote", "adasyn", "enn"])
def test_probabilities_are_corrected_after_resampling(method):
    new = skewed(10_000, seed=1)
    chances = whyfit.train(skewed(1200), "y", resample=method).predict_proba(new)[:, 1]
    assert chances.mean() == pytest.approx(new["y"].mean(), abs=0.025)
    assert log_loss(new["y"], chances) < 0.21


@pytest.mark.parametrize("method", ["forward", "backward", "rfe", "l1"])
def test_selection_keeps_the_columns_that_matter(method):
    table = noisy_line(1500, noise=0.3, n_columns=12).with_columns(pl.col("y") + pl.col("x7"))
    model = whyfit.train(table, "y", select=method, model="linear")
    assert set(model.diagnosis.columns) == {"x0", "x7"}
    assert model.diagnosis.left_out["x3"] == "not selected"
    assert model.diagnosis.learning_curves["columns"].x[-1] == 12
    assert len(model.predict(table["x0", "x7"])) == len(table)


def test_self_training_is_tried_and_kept_only_where_it_wins():
    model = whyfit.train(skewed(300), "y", unlabelled=skewed(1000, seed=1).drop("y"))
    taught = model.leaderboard.filter(pl.col("candidate").str.ends_with("self-trained"))
    assert len(taught) == 1
    assert any(note.endswith("was left out.") for note in model.diagnosis.notes)
    assert taught["weight"][0] == 0


def test_several_targets(tmp_path):
    table = noisy_line(300, noise=0.2).select("x0", "x1", up=pl.col("y") > 0, left=pl.col("x1") + pl.col("x2") / 5 < 0)
    whyfit.train(table, ["up", "left"]).save(tmp_path / "model")
    model = whyfit.load(tmp_path / "model")
    assert (model.predict(table["x0", "x1"]) == table["up", "left"].to_numpy()).mean() > 0.9
    assert_allclose(model.predict_proba(table)[:, 1], model.predict_table(table)["probability_left_True"])
    assert list(model.evaluate(table)) == ["up", "left"]
    assert "up: Against what?" in model.diagnosis.to_html()


@pytest.fixture
def ticks(monkeypatch):
    """A clock that moves a thousandth of a second whenever it is read."""
    readings = iter(range(10**9))
    monkeypatch.setattr(clock.time, "perf_counter", lambda: next(readings) / 1000)
    monkeypatch.setattr(clock, "compile_seconds", lambda: 0.0)


@pytest.mark.parametrize("search", ["bayes", "random", "grid", "evolution"])
def test_spare_time_goes_to_tuning_and_the_deadline_holds(search, ticks):
    started = clock.now()
    model = whyfit.train(noisy_line(200), "y", budget=20, search=search)
    assert clock.now() - started < 22
    assert model.leaderboard["candidate"].str.contains(r"\(").sum() >= 3


def test_a_budget_that_is_already_spent_still_gives_a_model():
    assert rmse(whyfit.train(noisy_line(500), "y", budget=1e-6), noisy_line(500, 1)) < 1.15


def test_a_candidate_that_fails_or_is_too_large_is_skipped_with_a_note(monkeypatch):
    def fail(self, rows):
        raise MemoryError

    monkeypatch.setattr(learners.Line, "__call__", fail)
    assert "Skipped the candidate 'linear': the memory ran out." in whyfit.train(noisy_line(200), "y").diagnosis.notes
    monkeypatch.setattr(contest, "_MOST_BYTES", 0)
    assert whyfit.train(noisy_line(200), "y").leaderboard["loss"].count() == 1


def test_ctrl_c_saves_the_best_so_far_beside_an_existing_model(monkeypatch, tmp_path, capsys):
    def interrupt(contest):
        if len(contest.entries) >= 3:
            raise KeyboardInterrupt
        return next_offer(contest)

    next_offer = run._next_offer
    monkeypatch.setattr(run, "_next_offer", interrupt)
    monkeypatch.chdir(tmp_path)
    noisy_line(300).write_csv("rows.csv")
    (tmp_path / "rows.whyfit").write_text("an earlier model")
    with pytest.raises(SystemExit) as ending:
        main(["train", "rows.csv", "--target", "y", "--json"])
    assert not ending.value.code
    assert "Interrupted" in json.loads(capsys.readouterr().out)["notes"][-1]
    assert (tmp_path / "rows.whyfit").read_text() == "an earlier model"
    assert len(whyfit.load("rows.interrupted.whyfit").leaderboard) == 3


def test_dicts_predict_as_a_table_does():
    table = customers().drop("comment", "joined")
    model = whyfit.train(table, "churn")
    odd = [
        {"price": "12.5"},
        {"price": "1,200.5"},
        {"visits": " "},
        {"zip": 1234},
        {"city": " oslo"},
        {"city": None},
        {"plan": 3.5},
    ]
    rows = [row | change for row, change in zip(table.to_dicts(), [{}, *odd], strict=False)]
    assert [model.encoder.plainly([row]) is not None for row in rows] == [
        True,
        True,
        False,
        True,
        False,
        False,
        True,
        False,
    ]
    for row in rows:
        assert_allclose(model.predict_proba([row]), model.predict_proba((row,)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": -1}, "budget"),
        ({"budget": 5, "model": "mlp"}, "--budget is for the portfolio"),
        ({"min_recall": 2}, "up to 1"),
        ({"min_recall": 0.5, "miss_cost": 3}, "one aim"),
        ({"min_recall": 0.5}, "two classes"),
        ({"resample": "over"}, "holds numbers"),
        ({"select": "foward"}, "Did you mean 'forward'"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(whyfit.InputError, match=message):
        whyfit.train(noisy_line(100), "y", **options)


def test_the_vote_weighs_independent_errors_and_prunes_what_adds_nothing():
    y, small, large, other = np.random.default_rng(0).normal(size=(4, 5000))
    truth = Truth(y, np.ones(5000), np.arange(5000), (), 1, "rmse")
    weights = voting.greedy([y + small, y + 2 * large, y + 1.01 * small, other * 30], truth, 40)
    assert_allclose(weights, [0.8, 0.2, 0, 0], atol=0.03)
    halves = [small + large / 10, other]
    assert voting.decide(halves, replace(truth, y=small + other)).is_stacked
    assert not voting.decide([y + small / 99, y + large / 99], truth).is_stacked


@pytest.mark.parametrize("seed", range(4))
def test_a_threshold_falls_between_kinds_of_row_and_may_flag_none(seed):
    random = np.random.default_rng(seed)
    kind = random.choice(["u", "v"], 1000)
    table = pl.DataFrame({"kind": kind, "y": random.random(1000) < np.where(kind == "u", 0.2, 0.1)})
    assert recall_score(table["y"], whyfit.train(table, "y", min_recall=0.5).predict(table)) > 0.5
    assert not whyfit.train(table, "y", alarm_cost=100, model="linear").predict(table).any()


def test_selection_keeps_all_that_a_linear_rule_needs():
    table = noisy_line(300, n_columns=25).with_columns(y=pl.sum_horizontal(pl.exclude("y")) + pl.col("y") / 10)
    assert len(whyfit.train(table, "y", select="rfe", model="linear").diagnosis.columns) == 25


def test_a_target_that_is_never_negative_is_never_predicted_so():
    table = noisy_line(400).with_columns(pl.col("y").clip(0))
    assert whyfit.train(table, "y", model="linear").predict_table(table)["prediction", "low"].to_numpy().min() == 0


def test_one_candidate_or_one_test_class_gives_no_confident_verdict():
    hurried = whyfit.train(noisy_line(6000), "y", budget=1e-6).diagnosis
    assert (hurried.verdict, hurried.advice[0].how) == ("cannot_tell", "--budget")
    lopsided = whyfit.train(noisy_line(200).with_columns(y=pl.int_range(200) < 2), "y").diagnosis
    assert (lopsided.verdict, lopsided.findings[0].kind) == ("cannot_tell", "small_test")
