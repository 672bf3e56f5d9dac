import asyncio
import json
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import log_loss

import whyfit
from tests.tables import customers, noisy_line
from whyfit import InputError
from whyfit.cli.app import main
from whyfit.diagnosis.drift import columns
from whyfit.serving.recorder import Recorder


@pytest.fixture(scope="module")
def model():
    return whyfit.train(customers(3000), "churn", drop="spend", model="linear", sensitive="plan")


@pytest.fixture(scope="module")
def line():
    return whyfit.train(noisy_line(4000), "y", model="linear")


def warnings_of(diagnosis):
    assert not [note for note in diagnosis.notes if note.startswith("Could not")]
    json.dumps(diagnosis.to_dict(), allow_nan=False)
    return [(each.kind, *each.columns) for each in diagnosis.findings if each.severity != "note"]


def with_more_churn(n_rows):
    rows = customers(n_rows, seed=1)
    return pl.concat([rows.filter(churn="yes"), rows.filter(churn="no")[::3]])


def test_unshifted_rows_raise_next_to_no_warning(model):
    samples = [customers(500, seed).drop(["churn"] * (seed % 2)) for seed in range(1, 31)]
    assert sum(bool(warnings_of(model.monitor(rows))) for rows in samples) <= 2
    repeated = model.monitor(customers(1500, seed=1).sample(30_000, with_replacement=True, seed=0))
    assert (warnings_of(repeated), repeated.verdict, repeated.advice[0].action) == ([], "good", "Do nothing.")


@pytest.mark.parametrize(
    ("name", "change", "fault"),
    [
        ("visits", pl.when(pl.int_range(500) % 5 == 0).then("visits"), "blank"),
        ("comment", pl.lit(""), "blank"),
        ("joined", pl.lit(None), "blank"),
        ("price", 100 * pl.col("price"), "units"),
        ("price", pl.col("price") / 100, "units"),
        ("price", pl.col("price") * (1 + 99 * (pl.int_range(500) < 100)), "units"),
        ("price", pl.lit(0), "stuck"),
        ("city", pl.col("city") + " City", "new_categories"),
        ("city", pl.col("city").replace("Oslo", "Christiania"), "new_categories"),
        ("price", pl.when(pl.int_range(500) < 200).then(0).otherwise("price"), "stuck"),
        ("price", pl.when(pl.int_range(500) < 50).then(-999).otherwise("price"), "stuck"),
        ("price", pl.col("price") - 20_000, "units"),
        ("joined", pl.date(1970, 1, 1), "out_of_range"),
        ("price", pl.col("city"), "unreadable"),
        ("price", None, "absent"),
    ],
)
def test_a_broken_column_is_named_and_nothing_else_is_blamed(model, name, change, fault):
    rows = customers(500, seed=1)
    diagnosis = model.monitor(rows.drop(name) if change is None else rows.with_columns(change.alias(name)))
    assert [each for each in warnings_of(diagnosis) if each[0] != "unfair"] == [("broken_input", name)]
    assert (diagnosis.findings[0].evidence["fault"], diagnosis.advice[0].how) == (fault, "fix the feed")


def test_shifts_are_ranked_by_their_effect_and_do_not_pass_for_drift(line):
    rows = noisy_line(2000, seed=1).with_columns(pl.col("x0", "y") + 0.4, pl.col("x1") + 1)
    diagnosis = line.monitor(rows)
    assert warnings_of(diagnosis) == [("covariate_shift", "x0"), ("covariate_shift", "x1")]
    assert diagnosis.findings[0].evidence["effect"] == pytest.approx(0.4, abs=0.1)
    oracle = stats.ks_2samp(rows["x1"], noisy_line(4000)["x1"]).statistic
    assert diagnosis.findings[1].evidence["size"] == pytest.approx(oracle, abs=0.01)
    assert (diagnosis.verdict, line.monitor(rows.drop("y")).verdict) == ("good", "cannot_tell")


def test_the_test_for_categories_is_pearsons(model):
    profile, place = model.profile, [column.name for column in model.encoder.columns].index("plan")
    line, before = int(np.flatnonzero(model.encoder.owners[profile.columns] == place)[0]), profile.expected()
    now = before.copy()
    now[line, :3] = 0.4, 0.35, 0.25
    oracle = stats.chi2_contingency([400 * now[line, :3], profile.n_rows * before[line, :3]]).pvalue
    assert columns.distances(profile, model.encoder, now, before, 400)[1][line] == pytest.approx(oracle)


def test_label_shift_is_measured_without_labels_and_corrected(model):
    rows = with_more_churn(4000)
    for diagnosis in (model.monitor(rows), model.monitor(rows.drop("churn"))):
        assert [each for each in warnings_of(diagnosis) if each[0] != "unfair"] == [("label_shift",)]
        shift = next(each for each in diagnosis.findings if each.kind == "label_shift")
        assert shift.evidence["now"]["yes"] == pytest.approx((rows["churn"] == "yes").mean(), abs=0.03)
        assert diagnosis.score.low < log_loss(rows["churn"], model.predict_proba(rows)) < diagnosis.score.high
    corrected = model.predict_corrected(rows.drop("churn"))["probability_yes"]
    assert log_loss(rows["churn"], corrected) < 0.9 * log_loss(rows["churn"], model.predict_proba(rows))


def test_a_class_that_training_barely_had_keeps_its_share():
    table = noisy_line(600).with_columns(y=pl.when(pl.int_range(600) < 3).then(2).otherwise(pl.col("y") > 0))
    corrected = whyfit.train(table, "y", model="gaussian_nb").predict_corrected(noisy_line(500, seed=1))
    assert corrected["probability_2"].mean() < 0.02


def test_changed_targets_are_drift_which_no_estimate_can_see(model, line):
    rows = noisy_line(500, seed=1).with_columns(pl.col("y") + 2 * pl.col("x1"))
    assert (warnings_of(drifted := line.monitor(rows)), drifted.advice[0].how) == ([("concept_drift",)], "whyfit train")
    assert drifted.score == line.evaluate(rows).score
    blind = line.monitor(rows.drop("y"))
    assert (warnings_of(blind), blind.score.value) == ([], pytest.approx(1, abs=0.05))
    assert "blind to a change" in str(blind)
    assert "Label about 190 rows" in str(blind) or "Label about 200 rows" in str(blind)  # (1.96 * 2**0.5 / 0.2) ** 2
    rows = customers(500, seed=1)
    assert ("concept_drift",) in warnings_of(model.monitor(rows.with_columns(rows["churn"].shuffle(0))))


def test_the_estimate_follows_harder_rows():
    model = whyfit.train(
        noisy_line(4000, noise=0.5).with_columns(pl.col("y") > 0), "y", model="linear", metric="accuracy"
    )
    hard = noisy_line(9000, 1, 0.5).filter(pl.col("x0").abs() < 0.4).with_columns(pl.col("y") > 0)
    assert model.monitor(hard.drop("y")).score.value == pytest.approx(model.evaluate(hard).score.value, abs=0.03)


def test_the_plots_follow_the_time_column_and_the_groups_are_compared_again(model):
    rows = customers(1000, seed=1)
    late = pl.col("joined") > rows["joined"].quantile(0.7)
    diagnosis = model.monitor(rows.with_columns(visits=pl.when(~late).then("visits")).drop("churn"), time="joined")
    blanks = next(plot for each in diagnosis.sections for plot in each.plots if plot.title == "Blank cells").lines[0].y
    assert max(blanks[:6]) < min(blanks[-3:]) / 3
    assert {each["group"] for each in diagnosis.groups["plan"] if "selection_rate" in each} == {*rows["plan"]}
    assert "<svg" in diagnosis.to_html()


def test_a_gap_that_has_opened_since_training_is_a_warning(model):
    rows = customers(3000, seed=1)
    rows = pl.concat([rows.filter(plan="basic").filter(pl.col("price") < 1500), rows.filter(pl.col("plan") != "basic")])
    assert ("unfair", "plan") in warnings_of(model.monitor(rows.drop("churn")))


def test_an_outage_that_has_just_begun_is_found(model):
    rows = customers(3000, seed=1).with_columns(
        price=pl.when(pl.int_range(3000) < 2850).then("price"), at=pl.int_range(3000)
    )
    assert (
        model.monitor(rows.reverse(), time="at")
        .findings[0]
        .message.startswith("In the latest 150 rows, price is blank")
    )


def test_labels_for_one_class_alone_are_not_believed(model):
    diagnosis = model.monitor(customers(2000, seed=1).with_columns(pl.col("churn").replace("no", None)))
    assert (warnings_of(diagnosis), diagnosis.verdict) == ([("chosen_labels",)], "cannot_tell")


def test_a_stuck_category_brings_the_advice_to_check_it(model):
    assert (
        "Check the feed of plan" in model.monitor(customers(seed=1).with_columns(plan=pl.lit("pro"))).advice[0].action
    )


@pytest.mark.parametrize("hidden", [[], ["user"]])
def test_new_groups_from_the_same_population_are_no_shift(hidden):
    def users(n_users, seed):
        return noisy_line(n_users, seed)[np.arange(n_users).repeat(20)].with_columns(
            user=np.arange(n_users).repeat(20) + 1000 * seed, x2=np.random.default_rng(seed).random(20 * n_users)
        )

    model = whyfit.train(users(150, 0), "y", group="user", model="linear")
    assert sum(bool(warnings_of(model.monitor(users(50, seed).drop("y", *hidden)))) for seed in range(1, 11)) <= 1


def test_a_mostly_blank_column_of_rare_categories_is_not_broken():
    def cabins(seed):
        codes = np.random.default_rng(seed).integers(250, size=600)
        return noisy_line(600, seed).with_columns(
            cabin=pl.when(pl.int_range(600) % 4 == 0).then(pl.format("c{}", pl.Series(codes)))
        )

    for seed in range(3):
        assert not warnings_of(whyfit.train(cabins(seed), "y", model="linear").monitor(cabins(seed + 9)))


def test_rows_without_weights_are_held_to_the_score_without_them():
    def weighted(seed):
        return noisy_line(3000, seed).with_columns(
            w=pl.when((pl.col("y") - pl.col("x0")).abs() < 0.3).then(99).otherwise(1)
        )

    model, rows = whyfit.train(weighted(0), "y", weight="w", model="linear"), weighted(1)
    some = rows.with_columns(w=pl.when(pl.col("x1") > 0).then("w"))
    for own, score in [(rows, 0.24), (rows.drop("w"), 1), (rows.drop("y"), 1), (some, 1)]:
        diagnosis = model.monitor(own)
        assert (diagnosis.score.value, diagnosis.baselines["training"].value) == pytest.approx((score, score), rel=0.12)


def test_a_log_is_read_as_the_server_read_it(model, tmp_path, capsys):
    rows = customers(400, seed=1).with_columns(pl.col("joined").cast(pl.String))
    sent = [{key.upper() if i % 2 else key: cell for key, cell in row.items()} for i, row in enumerate(rows.to_dicts())]

    async def record():
        with closing(Recorder(tmp_path / "log")) as recorder:
            ids = await recorder.add_rows(sent, [None] * 400, "1")
            await recorder.add_labels(ids[:300], rows["churn"][:300].to_list())

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, words), "--json"])
        return stop.value.code, json.loads(capsys.readouterr().out or "null")

    asyncio.run(record()), model.save(tmp_path / "m"), run("models", "add", tmp_path / "folder", tmp_path / "m")
    status, result = run("monitor", tmp_path / "folder", tmp_path / "log")
    assert (status, result["score"]["value"]) == (0, pytest.approx(model.evaluate(rows[:300]).score.value))
    table = pl.DataFrame(run("logged", tmp_path / "m", tmp_path / "log")[1])
    assert (table["price"].to_list(), table["churn"].count()) == (rows["price"].to_list(), 300)
    assert run("train", tmp_path / "log", "--target", "churn")[0] == 2


def test_few_rows_and_foreign_tables_are_told_so(line):
    assert line.monitor(noisy_line(5)).verdict == "cannot_tell"
    with pytest.raises(InputError, match="none of the model's columns"):
        line.monitor(customers())
    with pytest.raises(InputError, match="no probabilities to correct"):
        line.predict_corrected(noisy_line(50))


def test_several_targets_are_watched_together():
    model = whyfit.train(customers(), ["churn", "spend"], model="linear")
    assert ("broken_input", "price") in warnings_of(
        model.monitor(customers(seed=1).with_columns(pl.col("price") * 100))
    )


def test_the_command_exits_with_3_on_a_fault_and_writes_what_is_asked(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model.save("m"), with_more_churn(900).write_csv("a.csv"), customers().drop("city").write_csv("b.csv")
    for line, status in [("a.csv --report r.html --corrected c.csv --keep id --json", 0), ("b.csv --json", 3)]:
        with pytest.raises(SystemExit) as stop:
            main(["monitor", "m", *line.split()])
        assert (stop.value.code, "findings" in json.loads(capsys.readouterr().out)) == (status, True)
    assert pl.read_csv("c.csv").columns == ["id", "prediction", "probability_no", "probability_yes"]
    assert "What has changed?" in (tmp_path / "r.html").read_text()
