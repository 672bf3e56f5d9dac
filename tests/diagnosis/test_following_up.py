import json
import shlex

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, log_loss

import whyfit
from tests.tables import customers, noisy_line
from whyfit import InputError
from whyfit.cli.app import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == 0, err
        return out

    return run


def test_mistakes_go_out_to_be_tagged_and_come_back(run):
    table = noisy_line(400, noise=0.2).with_columns(tag=pl.lit("=1+1"))
    table[[5, 77, 300], "y"] = 40.0
    table.write_csv("t.csv")
    run("train t.csv --target y --model linear")
    run("mistakes t.whyfit t.csv --out worst.csv")
    worst = pl.read_csv("worst.csv")
    assert (len(worst), set(worst["row"][:3]), worst["y"][0], worst["tag (input)"][0]) == (
        100,
        {6, 78, 301},
        40,
        "'=1+1",
    )
    worst.with_columns(tag=pl.Series(["typo; Odd", "Typo ", "typo"] + [None] * 97)).write_csv("worst.csv")
    summed = {each["tag"]: each for each in json.loads(run("tags worst.csv --json"))}
    assert {tag: each["rows"] for tag, each in summed.items()} == {"typo": 3, "Odd": 1, "(no tag)": 97}
    assert summed["typo"]["share_of_loss"] == pytest.approx(worst["share_of_loss"][:3].sum())
    assert "typo" in run("tags worst.csv").splitlines()[1]


def test_mistakes_on_another_table_are_predicted_afresh(regressor):
    fresh = customers(150, seed=3)
    errors = (regressor.predict(fresh) - fresh["spend"].to_numpy()) ** 2
    worst = whyfit.mistakes(regressor, fresh)
    assert worst["id"].to_list() == fresh["id"].gather(np.argsort(-errors)[:100]).to_list()
    assert worst["share_of_loss"][0] == pytest.approx(errors.max() / errors.sum())
    with pytest.raises(InputError, match="not the table that was diagnosed"):
        whyfit.mistakes(regressor.diagnosis, fresh)
    with pytest.raises(InputError, match="has a tag yet"):
        whyfit.tags(worst)


def test_a_diagnosis_lists_its_own_mistakes_and_a_model_its_doubtful_labels(classifier):
    assert len(whyfit.mistakes(whyfit.diagnose(Ridge(), noisy_line(200), "y"), noisy_line(200))) == 100
    rows = next(each.evidence["rows"] for each in classifier.diagnosis.findings if each.kind == "label_noise")
    assert whyfit.mistakes(classifier, customers(), labels=True)["id"].equals(customers()["id"].gather(rows))


def test_compare_agrees_with_scikit_learn_and_names_the_better(run, classifier):
    poor, fresh = whyfit.train(customers().select("plan", "churn"), "churn", model="linear"), customers(600, seed=2)
    poor.save("a"), classifier.save("b"), fresh.write_csv("new.csv")
    result = json.loads(run("compare a b new.csv --json"))
    losses = [log_loss(fresh["churn"], model.predict_proba(fresh)) for model in (poor, classifier)]
    assert (result["better"], result["b_over_a"]["log_loss"]["p_value"] < 0.001) == ("b", True)
    assert result["b_over_a"]["log_loss"]["lead"]["value"] == pytest.approx(losses[0] - losses[1])
    assert run("compare b a new.csv --metric accuracy").startswith("A is better in accuracy")
    assert run("compare b b new.csv").startswith("Neither")


def test_compare_aligns_classes_and_refuses_other_targets(classifier, regressor, caplog):
    fewer = whyfit.train(customers().filter(pl.col("plan") != "basic"), "plan", model="linear")
    every, rows = whyfit.train(customers(), "plan", model="linear"), customers()
    duel = whyfit.compare(fewer, every, rows)
    for scores, model in [(duel.a, fewer), (duel.b, every)]:
        assert scores["accuracy"].value == pytest.approx(accuracy_score(rows["plan"], model.predict(rows)))
    assert "B was trained on these very rows" in caplog.text
    with pytest.raises(InputError, match="A predicts 'churn' as classes, and B 'spend' as a number"):
        whyfit.compare(classifier, regressor, rows)


def test_the_rows_worth_labelling_lie_along_the_boundary_and_apart(run):
    labelled, pool = noisy_line(200, noise=0.1).with_columns(pl.col("y") > 0), noisy_line(3000, seed=1).drop("y")
    whyfit.train(labelled, "y", model="linear").save("m")
    pl.concat([pool, pool, labelled], how="diagonal").write_csv("pool.csv")
    chosen = pl.DataFrame(json.loads(run("to-label m pool.csv --count 30 --json")))
    assert (chosen["row"].n_unique(), chosen["row"].max() <= 3000) == (30, True)
    assert chosen["x0"].cast(pl.Float64).abs().max() < 0.3
    assert chosen["x1"].cast(pl.Float64).std() > 0.8


def test_a_regression_asks_for_rows_where_its_range_is_wide():
    table = noisy_line(2000, noise=0).with_columns(
        pl.col("y") + (pl.col("x0") > 1) * np.random.default_rng(1).normal(size=2000)
    )
    model = whyfit.train(table, "y", model="linear")
    assert whyfit.worth_labelling(model, noisy_line(2000, 2).drop("y"), 20)["x0"].min() > 0.8


def test_the_reports_command_repeats_the_run(run):
    customers(150).rename({"spend": "it's spent"}).write_csv("my table.csv")
    options = (
        '--drop "it\'s spent" --type zip=category --sensitive city --baseline 0.6 --seed 3 --model linear --header'
    )
    first = run(f"train 'my table.csv' --target churn {options} --json")
    command = whyfit.load("my table.whyfit").diagnosis.sections[-1].code
    assert run(command.removeprefix("whyfit ") + " --json") == first
