"""The oracle is the model's own reading of a table, which shares no path with that of a request's cells."""

import json

import numpy as np
import polars as pl
import pytest

import whyfit
from tests.tables import customers
from whyfit.core.actions import BadRequest
from whyfit.core.notes import Notes
from whyfit.serving.warming import warm


def ask(model, name, rows, **options):
    action, notes = model.actions[name], Notes(is_silent=True)
    return action.answer(action.request(rows=rows, **options), notes) | {"warnings": notes.messages}


@pytest.fixture(scope="module")
def plain():
    """Numbers and categories alone, which a few rows pass through without Polars."""
    return whyfit.train(customers(200), "churn", drop=["spend", "joined", "comment"], model="boosting")


@pytest.fixture(scope="module")
def styled():
    """Each cell moves its prediction, and each column has a style that a cell's neighbours could sway."""
    random = np.random.default_rng(0)
    euros, share, count, day, month = random.integers(1, [[3000], [99], [2000], [28], [12]], (5, 200))
    table = {
        "euros": [f"{each},50 €" for each in euros],
        "share": [f"{each}%" for each in share],
        "count": count,
        "day": [f"{d:02}/{m:02}/2024" for d, m in zip(day, month, strict=True)],
        "iso": [f"2024-{d % 12 + 1:02}-{m:02}" for d, m in zip(day, month, strict=True)],
        "code": [f"0{each % 3}" for each in count],
        "y": euros / 30 + share + count / 20 + day + 9 * month + random.normal(size=200),
    }
    return whyfit.train(table, "y", model="linear")


STYLED = {"euros": "12,50 €", "share": "40%", "count": 7, "day": "13/02/2024", "iso": "2024-03-04", "code": "01"}
SPELLINGS = {
    "euros": ["1.200,5", 1.234, "n/a", "(3,5)", 7, None, "0.5"],
    "share": [0.8, 91, "91", "7 %", " ", float("nan")],
    "count": ["7%", 500, "500", "1.2345", 1.234, "1,234.5", "1,5", True, 2**70, "1e3"],
    "day": ["01/02/2024", "2024-02-01", "2 Jan 2024", "1/2/24 1:00 pm", 20240131, "", "2024-01-02T14:00+01:00"],
    "iso": ["13/02/2024", "02/13/2024", "01.02.2024", "2024-01-02 03:04:05", "2024-01-02T03:04", 45000],
    "code": [1, 1.0, "1", " 02", True, "unseen", 1e-7],
}


@pytest.mark.parametrize("kind", ["classes", "portfolio", "numbers", "mlp", "knn", "plain"])
@pytest.mark.parametrize("n_rows", [1, 80])
def test_answers_equal_the_models_own(kind, n_rows, saved, plain, rows):
    model, rows = plain if kind == "plain" else whyfit.load(saved(kind)), rows[-n_rows:]
    table, answer = model.predict_table(rows), ask(model, "predict", rows)
    assert (answer["predictions"], answer["warnings"]) == (table["prediction"].to_list(), [])
    if model.target.labels:
        assert answer["probabilities"] == table.drop("prediction").to_numpy().tolist()
        assert [*answer["classes"]] == [*model.classes_]
    else:
        assert (answer["low"], answer["high"]) == (table["low"].to_list(), table["high"].to_list())
    rows, label = rows[:3], "no" if model.target.labels else None
    expected = model.explain(pl.DataFrame(rows), label=label).to_dicts()
    assert ask(model, "explain", rows, label=label)["explanations"] == expected


def test_a_row_scores_the_same_alone_among_strangers_and_as_a_table(styled):
    rows = [STYLED | {name: cell} for name, cells in SPELLINGS.items() for cell in cells]
    alone = [ask(styled, "predict", [row])["predictions"][0] for row in rows]
    assert alone == pytest.approx([styled.predict_table([row])["prediction"][0] for row in rows], rel=1e-12)
    for seed in range(3):
        order = np.random.default_rng(seed).integers(len(rows), size=100)
        assert ask(styled, "predict", [rows[i] for i in order])["predictions"] == [alone[i] for i in order]


@pytest.mark.parametrize(
    ("column", "cell", "why"),
    [
        *(("count", cell, "cannot be read as a number") for cell in ("many", "1,2,3", "12 kg")),
        *(("count", cell, "beyond") for cell in (float("inf"), 10**400, -1e300, "1e999", "inf")),
        *(("code", cell, "not a single value") for cell in ([1], {"a": 1}, {})),
        *(("day", cell, "cannot be read as a date") for cell in ("soon", "02/13/2024", True, 3)),
        *(("count", cell, "ambiguous") for cell in ("1,234", "1.234")),
        ("iso", "01/02/2024", "ambiguous"),
        ("iso", "2023-02-29", "calendar"),
        ("code", "\ud83d", "surrogate"),
        pytest.param("code", "é" * 600_000, "longer than", id="long"),
        ("extra", json.loads("[" * 50 + "]" * 50), "nested"),
    ],
)
def test_a_bad_cell_is_refused_by_row_and_column(styled, column, cell, why):
    with pytest.raises(BadRequest, match=why) as refusal:
        ask(styled, "predict", [STYLED] * 20 + [STYLED | {column: cell}, STYLED])
    assert [(fault.row, fault.column) for fault in refusal.value.faults] == [(20, column)]


@pytest.mark.parametrize("row", [{}, {"other": 1}, {"euros": "n/a", "code": " ", "day": None}])
def test_a_row_with_nothing_usable_is_not_scored(styled, row):
    with pytest.raises(BadRequest, match=r"rows\[1\]: There is no value"):
        ask(styled, "explain", [STYLED, row])


def test_absent_keys_extra_keys_and_new_categories_are_scored_with_a_warning(plain, rows):
    whole = rows[1] | {"plan": "gold", "visits": None}
    row = {key.upper(): cell for key, cell in whole.items() if key in ("price", "plan", "city", "zip")}
    answer = ask(plain, "predict", [row | {"colour": [1], "\ud83d": 1, "id": 4}])
    assert answer["probabilities"] == plain.predict_proba([whole]).tolist()
    absent, extra, unseen = answer["warnings"]
    assert ("'visits'" in absent, "2 keys" in extra, "'plan'" in unseen) == (True, True, True)


def test_several_targets_answer_by_target(saved, rows):
    model, rows = whyfit.train(customers(120), ["churn", "spend"], model="boosting"), rows[:4]
    table, answer = model.predict_table(rows), ask(model, "predict", rows)
    assert answer["predictions"] == [{"churn": churn, "spend": spend} for churn, spend in model.predict(rows)]
    assert [own["churn"][1] for own in answer["probabilities"]] == table["probability_churn_yes"].to_list()
    assert answer["high"] == [{"spend": high} for high in table["high_spend"]]
    assert ask(model, "explain", rows, label="no")["explanations"] == model.explain(rows, label="no").to_dicts()
    read = model.actions["predict"].labels.read
    assert read([{"churn": "YES"}, {"spend": "12.5", "churn": "no"}]) == [
        {"churn": "yes"},
        {"spend": 12.5, "churn": "no"},
    ]
    for label in ("yes", {}, {"other": 1}, {"churn": "maybe"}, {"spend": None}):
        with pytest.raises(BadRequest):
            read([label])
    assert warm(model).keys() == {"predict", "explain"}
