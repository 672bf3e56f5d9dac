import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import whyfit
from tests.tables import customers, noisy_line
from whyfit import InputError

NEW = customers(150, seed=1).drop("churn", "spend")


@pytest.mark.parametrize(
    "respell",
    [
        lambda table: table.select(reversed(table.columns)),
        lambda table: table.rename(lambda name: f" {name.upper()} ").with_columns(extra=1),
        lambda table: table.cast(pl.String),
        lambda table: table.cast({"zip": pl.Int64, "visits": pl.Float32, "plan": pl.Categorical}),
        lambda table: table.cast({"zip": pl.Float64, "joined": pl.Datetime("ns", "UTC")}),
        lambda table: table.with_columns(pl.col("joined").cast(pl.Int64) + 25_569),
        lambda table: table.with_columns(pl.col("plan", "city", "comment").str.to_uppercase() + " "),
        lambda table: table.with_columns(pl.col("price").cast(pl.String).str.replace(".", ",", literal=True) + " €"),
        lambda table: table.to_pandas().convert_dtypes().astype({"city": "category", "visits": "category"}),
        lambda table: table.to_pandas(use_pyarrow_extension_array=True),
        pl.DataFrame.to_dicts,
    ],
)
def test_the_stored_kinds_apply_whatever_arrives(regressor, caplog, respell):
    assert_array_equal(regressor.predict(respell(NEW)), regressor.predict(NEW))
    assert not caplog.text


def test_a_row_predicts_the_same_alone(classifier):
    alone = [classifier.predict_proba([row])[0] for row in NEW.head(20).to_dicts()]
    assert_array_equal(alone, classifier.predict_proba(NEW)[:20])


def test_no_rows_give_no_predictions(classifier):
    assert classifier.predict_proba([]).shape == classifier.predict_proba(NEW.clear()).shape == (0, 2)


def test_unseen_blank_infinite_and_unreadable_cells_are_scored_and_counted(classifier, caplog):
    rows = NEW.to_dicts()
    rows[0] = dict.fromkeys(rows[0])
    rows[1] |= {"plan": "gold", "price": float("inf")}
    rows[2] |= {"plan": "silver", "price": "ask us", "joined": "soon"}
    probabilities = classifier.predict_proba(rows)
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities[3:], classifier.predict_proba(NEW)[3:])
    assert "2 cells with a category that was unseen" in caplog.text
    assert "'price' has 1 cell that cannot be read" in caplog.text


def test_a_missing_or_mostly_unreadable_column_is_refused(classifier):
    with pytest.raises(InputError, match=r"lacks 1 column .* 'price'. Is 'prize' meant"):
        classifier.predict(NEW.rename({"price": "prize"}))
    with pytest.raises(InputError, match="'price' should hold numbers, but 150 of"):
        classifier.predict(NEW.with_columns(price="plan"))


def test_the_stored_date_order_settles_new_rows():
    table = customers(200).select(pl.col("joined").dt.strftime("%d/%m/%Y"), y=pl.col("joined").dt.month() > 6)
    model = whyfit.train(table, "y")
    assert model.predict([{"joined": "02/10/2023"}, {"joined": "10/02/2023"}]).tolist() == [True, False]
    with pytest.raises(InputError, match="look month-first, but were day-first"):
        model.predict([{"joined": "02/10/2023"}, {"joined": "02/13/2023"}])


def test_a_libsvm_file_may_lack_its_last_columns(tmp_path):
    lines = [f"{y:.3f} 1:{a:.3f} 2:{b:.3f} 3:{c:.3f}\n" for a, b, c, y in noisy_line(100).rows()]
    (tmp_path / "train").write_text("".join(lines))
    (tmp_path / "new").write_text("0 1:0.5\n")
    model = whyfit.train(tmp_path / "train", "column 1")
    assert model.predict(tmp_path / "new") == model.predict([{"column 2": 0.5, "column 3": 0, "column 4": 0}])


def test_a_label_that_training_lacked_counts_as_wrong(classifier):
    table = customers(100, seed=1)
    table = table.with_columns(churn=pl.Series([*classifier.predict(table)[:90], *["maybe"] * 10]))
    assert classifier.evaluate(table).metrics["accuracy"].value == 0.9
    with pytest.raises(InputError, match="Most labels"):
        classifier.evaluate(table.with_columns(churn=pl.lit("1")))


def test_a_row_without_any_value_is_pointed_out(classifier, caplog):
    rows = customers(3)
    assert len(classifier.predict(pl.concat([rows, rows.clear(1)]))) == 4
    assert "Found 1 row without any value, first in row 4" in caplog.text
