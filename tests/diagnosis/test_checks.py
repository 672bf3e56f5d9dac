from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris, load_wine, make_regression
from sklearn.metrics import log_loss, recall_score

import whyfit
from tests.tables import customers, noisy_line
from whyfit import InputError
from whyfit.tabular import examining


def diagnosed(table, **options):
    diagnosis = whyfit.train(table, "y", **{"model": "boosting"} | options).diagnosis
    assert not [note for note in diagnosis.notes if note.startswith("Could not")]
    return diagnosis


def found(diagnosis, kind):
    return [finding for finding in diagnosis.findings if finding.kind == kind]


def classes(n_rows, noise=0.5, seed=0):
    return noisy_line(n_rows, seed, noise).with_columns(y=pl.col("y") + pl.col("x1") > 0)


def test_parts_that_add_up_to_the_target_are_named_and_the_option_removes_them():
    part = np.random.default_rng(1).normal(0, 9, 800)
    table = noisy_line(800).with_columns(a=part, b=pl.col("y") - part)
    diagnosis = diagnosed(table)
    assert (diagnosis.verdict, set(diagnosis.findings[0].columns)) == ("suspect", {"a", "b"})
    assert sorted(diagnosis.advice[0].how.split()) == ["--drop", "--drop", "a", "b"]
    clean = diagnosed(table, drop=["a", "b"])
    assert clean.verdict != "suspect"
    assert diagnosis.findings[0].evidence["score_without"] == pytest.approx(clean.score.value, rel=0.1)


def test_blurred_copies_are_leaks_even_where_one_hides_the_other():
    flips = np.random.default_rng(1).random((2, 1500)) < 0.03
    table = classes(1500, 1.5).with_columns(a=pl.col("y") ^ flips[0], b=pl.col("y") ^ flips[1])
    (leak,) = found(diagnosed(table), "leak")
    assert set(leak.columns) == {"a", "b"}
    assert leak.evidence["score_with"] < leak.evidence["score_without"] / 3


@pytest.mark.parametrize(
    ("column", "columns"),
    [
        ((pl.col("y") / pl.col("area")).round(2), {"extra", "area"}),
        (pl.when(pl.col("x2") > 0).then(0.06 * pl.col("y")), {"extra"}),
        (pl.format("band {}", pl.col("y").rank() // 250), {"extra"}),
    ],
    ids=["rate", "half filled", "band"],
)
def test_columns_made_from_a_number_are_leaks(column, columns):
    table = noisy_line(900).with_columns(area=(pl.col("x1").exp() * 99).round(), y=(pl.col("y") + 9) * 3e4)
    assert set(found(diagnosed(table.with_columns(extra=column)), "leak")[0].columns) == columns


def test_a_column_that_is_filled_only_for_one_class_is_a_leak():
    table = noisy_line(1200, noise=2).with_columns(pl.col("y") > 1)
    reason = pl.when(pl.col("y") & (pl.col("x2") > 0)).then(pl.lit("moved"))
    assert diagnosed(table.with_columns(why=reason)).verdict == "suspect"
    (doubt,) = found(diagnosed(table.with_columns(why=reason.otherwise(pl.lit("none")))), "leak")
    assert (doubt.severity, doubt.columns) == ("warning", ("why",))


@pytest.mark.parametrize("seed", range(4))
def test_easy_tables_are_not_suspect(seed):
    for X, y in (
        load_iris(return_X_y=True),
        load_wine(return_X_y=True),
        make_regression(400, 5, noise=1, random_state=seed),
    ):
        assert diagnosed({f"x{i}": x for i, x in enumerate(X.T)} | {"y": y}, seed=seed).verdict != "suspect"


@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_only_knows_its_patients_is_told_to_group_them(seed):
    random, patient = np.random.default_rng(seed), np.arange(100).repeat(8)
    X = random.normal(size=(4, 100))[:, patient] + 0.02 * random.normal(size=(4, 800))
    diagnosis = diagnosed(
        dict(zip("abcd", X, strict=True), patient_id=patient, y=random.integers(2, size=100)[patient])
    )
    assert (diagnosis.verdict, diagnosis.advice[0].how) == ("cannot_tell", "--group patient_id")


def test_a_price_index_is_no_id():
    month = np.arange(1000) // 40
    level = np.random.default_rng(0).normal(size=25)[month]
    assert not found(
        diagnosed(noisy_line(1000).with_columns(pl.col("y") + 3 * level, price_idx=level)), "group_overlap"
    )


def test_no_folder_reaches_the_diagnosis(tmp_path):
    (tmp_path / "t.csv").write_text("A title\n\n" + noisy_line(60).write_csv())
    diagnosis = diagnosed(tmp_path / "t.csv")
    assert "'t.csv'" in diagnosis.notes[0]
    assert tmp_path.name not in diagnosis.to_html()


def test_a_strong_cause_is_pointed_out_but_is_no_leak():
    diagnosis = diagnosed(noisy_line(2000, noise=0.25).with_columns(y=pl.col("y") + 0.3 * pl.col("x1")))
    assert diagnosis.verdict != "suspect"
    assert found(diagnosis, "dominant_column")[0].columns == ("x0",)


@pytest.mark.parametrize("model", [None, "boosting", "tree"])
def test_a_drifting_table_is_scored_on_later_rows_and_the_model_still_learns_them(model):
    days = np.arange(1200) // 4
    table = noisy_line(1200, noise=0.3).with_columns(
        day=pl.Series([date(2020, 1, 1) + timedelta(int(d)) for d in days])
    )
    table = table.with_columns(y=pl.col("y") + 3 * np.sin(days / 21))
    trained = whyfit.train(table, "y", model=model)
    (finding,) = found(trained.diagnosis, "time_order")
    assert finding.evidence["score_apart"] == trained.diagnosis.score.value > 2 * finding.evidence["score_shuffled"]
    assert "later rows" in str(trained.diagnosis)
    assert trained.evaluate(table[-200:]).score.value < 1


def test_a_date_that_does_not_matter_leaves_the_split_alone(classifier):
    assert not found(classifier.diagnosis, "time_order")
    assert "later rows by joined" in " ".join(classifier.diagnosis.sections[0].paragraphs)


@pytest.mark.parametrize("drop", [[], ["patient_id"]])
def test_repeating_ids_are_scored_as_unseen(drop):
    random, patient = np.random.default_rng(0), np.arange(150).repeat(8)
    table = {"patient_id": [f"p{each}" for each in patient], "height": random.random(150)[patient]}
    table["y"] = random.normal(size=150)[patient] + 0.2 * random.normal(size=1200)
    diagnosis = diagnosed(table | {"x": random.random(1200)}, drop=drop)
    assert found(diagnosis, "group_overlap")[0].columns == ("patient_id",)
    assert diagnosis.metrics["r2"].value < 0.1


def test_copies_are_counted_with_groups_too():
    table = noisy_line(400).with_columns(site=np.arange(400) // 4)
    (finding,) = found(diagnosed(pl.concat([table, table[:60]]), group="site"), "duplicates")
    assert (finding.severity, finding.evidence["rows"]) == ("warning", list(range(400, 460)))


def test_a_baseline_may_be_a_score():
    table = noisy_line(2000)
    assert diagnosed(table, baseline=1.2).verdict == "good"
    unmet = diagnosed(table, baseline="0.5")
    assert (unmet.baselines["given"].value, unmet.verdict == "good") == (0.5, False)
    mistaken = diagnosed(classes(300), baseline=0.95)
    assert (mistaken.verdict == "good", len(found(mistaken, "baseline"))) == (False, 1)


def test_a_baseline_may_be_a_column_of_chances_or_of_labels():
    table, test = (classes(600, seed=seed).with_columns(old=1 / (1 + (-pl.col("x0")).exp())) for seed in (0, 1))
    diagnosis = diagnosed(table, baseline="old", test=test)
    assert diagnosis.baselines["given"].value == pytest.approx(log_loss(test["y"], test["old"]))
    assert diagnosis.comparisons["given"].p_value < 0.001
    assert (diagnosis.verdict, diagnosis.left_out) == ("good", {"old": "the baseline"})
    table, test = (each.with_columns(pl.col("old") > 0.5) for each in (table, test))
    by_label = diagnosed(table, baseline="old", test=test, metric="accuracy")
    assert by_label.baselines["given"].value == pytest.approx((test["old"] == test["y"]).mean())
    assert 0.4 < diagnosed(table, baseline="old", test=test).baselines["given"].value < 0.69


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "price"}, "should hold labels such as 'no', 'yes', or the chances of 'yes'"),
        ({"baseline": "prise"}, "Did you mean 'price'"),
        ({"baseline": 95, "metric": "accuracy"}, "is a value of the --metric"),
        ({"baseline": float("nan")}, "finite number"),
        ({"sensitive": "churn"}, "is the target"),
    ],
)
def test_a_bad_baseline_or_group_is_named(options, message):
    with pytest.raises(InputError, match=message):
        whyfit.train(customers(), "churn", **options)


def test_flipped_labels_are_listed_by_their_place_in_the_input():
    is_flipped = np.random.default_rng(1).random(2000) < 0.1
    table = classes(2000, 0.1).with_columns(y=pl.when(pl.int_range(2000) >= 7).then(pl.col("y") ^ is_flipped))
    (finding,) = found(diagnosed(table), "label_noise")
    assert (finding.severity, finding.evidence["n_checked"]) == ("warning", 1993)
    assert is_flipped[finding.evidence["rows"][:150]].mean() > 0.95
    assert all(each.severity == "note" for each in found(diagnosed(classes(2000)), "label_noise"))


def test_a_slice_is_found_by_its_conditions_and_even_noise_has_none():
    random = np.random.default_rng(1)
    table = noisy_line(3000, noise=0.3).with_columns(shop=random.choice([*"abcd"], 3000))
    assert not found(diagnosed(table), "weak_slice")
    is_in = (pl.col("shop") == "c") & (pl.col("x2") > 0)
    finding = found(diagnosed(table.with_columns(pl.col("y") + is_in * random.normal(0, 2, 3000))), "weak_slice")[0]
    assert set(finding.columns) == {"shop", "x2"}
    assert finding.evidence["share_of_rows"] == pytest.approx(1 / 8, abs=0.03)
    assert finding.evidence["share_of_loss"] > 0.7


def test_a_slice_of_text_is_a_word():
    table, noise = customers(900), np.random.default_rng(1).normal(0, 400, 900)
    table = table.with_columns(y=pl.col("spend") + pl.col("comment").str.contains("great") * noise)
    finding = found(diagnosed(table, drop=["spend", "churn"]), "weak_slice")[0]
    assert 'comment has the word "great"' in finding.evidence["conditions"]


def test_rare_and_confused_classes_are_named():
    assert found(diagnosed(noisy_line(1500).with_columns(pl.col("y") > 2.4)), "skew")[0].evidence["share"] < 0.06
    coin = np.random.default_rng(1).choice(["b", "c"], 600)
    diagnosis = diagnosed(noisy_line(600).with_columns(y=pl.when(pl.col("x0") > 0).then(pl.lit("a")).otherwise(coin)))
    assert found(diagnosis, "confused_classes")[0].evidence["pairs"][0]["labels"] == ["b", "c"]


def test_groups_get_their_rates_and_a_dropped_column_its_proxy():
    random = np.random.default_rng(1)
    table = classes(3000).with_columns(
        sex=pl.Series(np.where(random.random(3000) < 0.5, "f", "m")), coin=random.random(3000) < 0.5
    )
    table = table.with_columns(
        pl.col("x0") - (pl.col("sex") == "f"), height=(pl.col("sex") == "m") + random.normal(0, 0.9, 3000)
    )
    table = table.with_columns(y=pl.col("x0") + random.normal(0, 0.5, 3000) > 0)
    model = whyfit.train(table, "y", model="linear", drop="sex", sensitive=["sex", "coin", "x2"])
    diagnosis, women = model.diagnosis, table.filter(sex="f")
    assert [finding.columns for finding in found(diagnosis, "unfair")] == [("sex",)]
    assert set(found(diagnosis, "proxy")[0].columns) == {"height", "x0"}
    group = next(each for each in diagnosis.groups["sex"] if each["group"] == "f")
    assert group["n_rows"] == len(women)
    assert group["recall"]["value"] == pytest.approx(recall_score(women["y"], model.predict(women)), abs=0.03)
    assert [each["n_rows"] for each in diagnosis.groups["x2"]] == pytest.approx([750] * 4, abs=1)


def test_importance_and_dependence_follow_the_known_rule():
    diagnosis = diagnosed(noisy_line(3000), model="linear")
    assert diagnosis.importances["x0"].value == pytest.approx(3**0.5 - 1, abs=0.1)
    assert abs(diagnosis.importances["x1"].value) < 0.01
    (line,) = next(plot for section in diagnosis.sections for plot in section.plots if plot.title == "By x0").lines
    assert line.y == pytest.approx(line.x, abs=0.15)


def test_the_portfolio_lists_its_trials_but_advises_only_what_the_user_can_do(classifier, regressor):
    for diagnosis, own in [(classifier.diagnosis, {"class weights"}), (regressor.diagnosis, set())]:
        tried = {outcome.remedy for outcome in diagnosis.trials}
        assert tried >= {"more capacity", "less capacity", "more regularisation", "fewer columns", "products"} | own
        assert not {each.how for each in diagnosis.advice} & {each.how for each in diagnosis.trials}
        assert [each.factor for each in diagnosis.forecast] == [2, 4]


def test_a_check_that_fails_says_so_and_stops_no_other(monkeypatch):
    monkeypatch.setattr(examining, "weak_slices", lambda *_: 1 / 0)
    diagnosis = whyfit.train(classes(300), "y", model="linear").diagnosis
    assert diagnosis.notes == ("Could not check for weak slices: ZeroDivisionError: division by zero.",)
    assert diagnosis.importances
