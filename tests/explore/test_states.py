import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score
from typer.testing import CliRunner

from whyfit.api import load
from whyfit.cli.app import app
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.explore.states.chain import scores_of
from whyfit.explore.states.finding import states
from whyfit.explore.states.order import Steps
from whyfit.learners.markov.emissions import Emissions
from whyfit.learners.mixture.normals import Normals


def path_of(rng, k, n_rows, staying=0.95):
    return np.cumsum((rng.random(n_rows) > staying) * rng.integers(1, k, n_rows)) % k


def planted(seed, k=3, n_rows=1_500, staying=0.95):
    rng = np.random.default_rng(seed)
    path = path_of(rng, k, n_rows, staying)
    x, y = 2.5 * np.array([path % 2, path // 2]) + rng.normal(size=(2, n_rows))
    return pl.DataFrame({"x": x, "y": y}), path


def dated(table):
    return table.with_columns(when=pl.Series([datetime(2020, 1, 1) + timedelta(hours=i) for i in range(len(table))]))


def kinds_of(diagnosis):
    return {finding.kind for finding in diagnosis.findings}


@pytest.fixture(scope="module")
def model():
    return states(dated(planted(0, n_rows=4_000)[0]))


def test_chooses_the_planted_number_of_states():
    found = [states(planted(seed, 2 + seed % 4)[0]) for seed in range(10)]
    assert sum(own.k == 2 + seed % 4 for seed, own in enumerate(found)) >= 9
    assert sum(own.diagnosis.verdict == "good" for own in found) >= 9


@pytest.mark.parametrize(
    "draw",
    [
        lambda r: r.normal(size=900),
        lambda r: r.lognormal(size=900),
        lambda r: r.poisson(3, 900),
        lambda r: r.choice([*"abc"], 900),
    ],
)
def test_independent_rows_have_no_regimes(draw):
    found = states(pl.DataFrame({"x": draw(np.random.default_rng(0))}))
    assert (found.k, found.diagnosis.verdict) == (1, "no_signal")


def test_a_random_walk_is_not_sold_as_regimes():
    diagnosis = states(pl.DataFrame({"x": np.random.default_rng(0).normal(size=1_000).cumsum()})).diagnosis
    assert (diagnosis.verdict, kinds_of(diagnosis)) == ("high_bias", {"smooth_drift"})


def test_volatility_is_told_as_spread():
    rng = np.random.default_rng(0)
    found = states(pl.DataFrame({"gain": rng.normal(size=3_000) * (1 + 2 * path_of(rng, 2, 3_000, 0.98))}))
    assert (found.k, found.diagnosis.verdict) == (2, "good")
    assert "differs by spread alone: volatile gain" in str(found.diagnosis)


def test_a_loaded_die_is_found():
    rng = np.random.default_rng(0)
    path = path_of(rng, 2, 3_000, 0.98)
    table = pl.DataFrame({"roll": np.where(path * rng.random(3_000) > 0.4, 6, rng.integers(1, 7, 3_000))})
    found = states(table)
    assert (found.k, found.diagnosis.verdict) == (2, "good")
    assert adjusted_rand_score(path, found.predict(table)) > 0.6


def test_mixed_sequences_with_blanks_in_any_order():
    (table, path), rng = planted(1), np.random.default_rng(0)
    table = table.with_columns(
        x=pl.Series(np.where(rng.random(1_500) < 0.1, np.nan, table["x"])),
        colour=pl.Series(np.where(rng.random(1_500) < 0.3 + 0.2 * path, "red", "blue")),
        unit=pl.Series(np.arange(1_500) // 100),
        t=pl.Series(np.arange(1_500) % 100),
    )
    order = rng.permutation(1_500)
    found = states(table[order], time="t", group="unit")
    assert (found.k, found.diagnosis.verdict) == (3, "good")
    assert "held-out sequences" in str(found.diagnosis)
    assert adjusted_rand_score(path, found.predict(table)) > 0.85
    assert found.predict_table(table[order]).equals(found.predict_table(table)[order])
    assert np.array_equal(found.predict(table[100:200]), found.predict(table)[100:200])
    action = found.actions["predict"]
    rows = table[order[:50]].fill_nan(None)
    answer = action.answer(action.request(rows=rows.to_dicts()), Notes())
    assert answer["predictions"] == found.predict(rows).tolist()


def test_newest_first_gives_the_same_model(model):
    other = states(dated(planted(0, n_rows=4_000)[0]).reverse())
    assert other.diagnosis.score.value == pytest.approx(model.diagnosis.score.value)
    assert other.diagnosis.details["latest"]["state"] == model.diagnosis.details["latest"]["state"]
    assert "sorted by 'when'" in other.diagnosis.notes[0]


def test_clocks_are_left_out_unless_typed():
    table = planted(0, 2, 600)[0].with_columns(hour=pl.int_range(600) % 24, second=pl.int_range(600) / 2)
    assert states(table).diagnosis.left_out == {"hour": "a clock", "second": "a clock"}
    assert "hour" in states(table, k=2, type={"hour": "number"}).diagnosis.columns


def test_blanks_are_integrated_out_of_a_full_covariance():
    means, spread = np.array([[1.0, 2.0, 3.0]]), np.eye(3) + 0.5
    scores = scores_of(Emissions(Normals("full", means, spread[None])), np.array([[0, np.nan, 1], [np.nan] * 3]))
    assert scores[:, 0] == pytest.approx([stats.multivariate_normal([1, 3], spread[:2, :2]).logpdf([0, 1]), 0])


def test_stretches_keep_neighbours_together():
    some = Steps.plain(10_000).at_most(400)
    assert np.array_equal(np.diff(some.rows) > 1, some.is_first[1:])
    assert (len(some), some.rows[-1]) == (400, 9_999)


def test_a_wide_table_goes_by_principal_components():
    rng = np.random.default_rng(0)
    path = path_of(rng, 2, 800)
    table = pl.DataFrame(np.outer(path, rng.normal(size=60)) + rng.normal(size=(800, 60)))
    found = states(table)
    assert found.signals.projection
    assert adjusted_rand_score(path, found.predict(table)) > 0.95


def test_monitor_is_quiet_on_the_same_process(model):
    for seed in range(1, 9):
        assert not model.monitor(dated(planted(seed, n_rows=150 * seed)[0]).reverse()).findings


def test_monitor_catches_a_new_regime(model):
    table = dated(planted(1)[0]).with_columns(pl.col("x", "y") - 3.0 * (pl.int_range(1_500) > 1_200))
    assert "poor_fit" in kinds_of(model.monitor(table))


def test_evaluate_agrees_with_the_held_out_score(model):
    assert model.evaluate(dated(planted(1)[0])).score.value == pytest.approx(model.diagnosis.score.value, abs=0.15)


def test_requests_are_sorted_by_time(model):
    table, action = dated(planted(2, n_rows=80)[0]).reverse(), model.actions["predict"]
    rows = table.with_columns(pl.col("when").dt.to_string("%Y-%m-%d %H:%M")).to_dicts()
    answer = action.answer(action.request(rows=rows), Notes())
    assert np.allclose(answer["probabilities"], model.predict_table(table).drop("prediction").to_numpy())
    assert all(action.answer(action.request(**example), Notes())["predictions"] for example in action.examples)


def test_the_command_writes_a_model_without_rows(tmp_path):
    table = dated(planted(0, n_rows=600)[0])
    table.write_csv(tmp_path / "a.csv")
    result = CliRunner().invoke(app, ["states", f"{tmp_path}/a.csv", "--out", f"{tmp_path}/a.whyfit", "--json"])
    assert json.loads(result.stdout)["details"]["k"] == 3
    loaded = load(tmp_path / "a.whyfit")
    assert np.array_equal(loaded.predict(table), states(table).predict(table))
    assert loaded.predict_table(table[:0]).columns == ["prediction", *(f"probability_{state}" for state in range(3))]
    assert table["x"].to_numpy()[7].tobytes() not in (tmp_path / "a.whyfit").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, "--k"),
        ({"k": 20}, "at least 60"),
        ({"group": "x"}, "no sequences"),
        ({"time": "word"}, "dates or numbers"),
        ({"time": "x", "group": "x"}, "both name"),
        ({"drop": ["x", "y", "word"]}, "no column of numbers"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        states(dated(planted(0, n_rows=40)[0]).with_columns(word=pl.Series([*"ab"] * 20)), **options)


def test_states_may_take_turns():
    rng = np.random.default_rng(0)
    path = path_of(rng, 2, 1_000, staying=0.1)
    table = pl.DataFrame({"letter": np.where(path, rng.choice([*"aeiou"], 1_000), rng.choice([*"bcdklmst"], 1_000))})
    assert adjusted_rand_score(path, states(table).predict(table)) > 0.95


def test_too_many_states_are_called_so():
    assert states(planted(0, n_rows=600)[0], k=5).diagnosis.verdict == "high_variance"


def test_a_file_of_bare_symbols_gets_a_hint(tmp_path):
    (tmp_path / "a.txt").write_text("H\nH\nT\nH\nT\nT\nT\n" * 10)
    assert any("--no-header" in note for note in states(tmp_path / "a.txt").diagnosis.notes)
    assert states(tmp_path / "a.txt", header=False).diagnosis.rows["used"] == 70
