from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from pydantic import with_config

from whyfit.core import modelfile
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data.reading import read_cells
from whyfit.recommend.columns import Columns

ROWS = range(60)
GENRES = [
    [genre for bit, genre in enumerate(["Sci-Fi", "Film Noir", "War"]) if (row % 7 + 1) >> bit & 1] for row in ROWS
]
FILMS = {
    "film": [*ROWS],
    "title": [f"{['Red', 'Cold'][row % 2]} w{row} ({1950 + row})" for row in ROWS],
    "genres": ["|".join(genres) for genres in GENRES],
    "minutes": [80.5 + row % 9 for row in ROWS],
    "studio": [["Oslo", "Rome"][row % 2] for row in ROWS],
    "code": [f"tt{row}" for row in ROWS],
}


@with_config(arbitrary_types_allowed=True)
@dataclass(frozen=True)
class Model:
    columns: Columns


def cells_of(table):
    return read_cells(pl.DataFrame(table), {}, Notes(is_silent=True))


def fit(**table):
    return Columns.fit(cells_of({"film": [*ROWS]} | table), "film", {}, Notes(is_silent=True))


def apply(columns, table):
    return columns.apply(cells_of(table), {}, Notes(is_silent=True))


def test_the_same_rows_get_the_same_numbers_from_a_file(tmp_path):
    columns, X = fit(**FILMS)
    modelfile.save(tmp_path / "model", "columns", Model(columns))
    loaded = modelfile.load(tmp_path / "model", {"columns": f"{__name__}:Model"}).columns
    assert loaded.names == ("title", "genres", "minutes", "studio")
    assert X.shape == (60, loaded.width)
    assert_array_equal(apply(loaded, FILMS), X)
    assert_array_equal(apply(loaded, {name.upper(): values[5:6] for name, values in FILMS.items()}), X[5:6])


@pytest.mark.parametrize("write", ["|".join, ", ".join, ";".join, str, list])
def test_each_tag_gets_a_flag(write):
    columns, X = fit(genres=[write(genres) for genres in GENRES])
    (tags,) = columns.tags
    assert sorted(tags.levels) == ["film noir", "sci-fi", "war"]
    assert_array_equal(X > 0, [[level in map(str.lower, genres) for level in tags.levels] for genres in GENRES])
    assert_array_equal(apply(columns, {"genres": [write(GENRES[2])]}), X[2:3])


@pytest.mark.parametrize(
    "values",
    [
        [f"{row % 8},{row % 7}" for row in ROWS],
        [f"Jan {row % 9 + 1}, {2000 + row % 7}" for row in ROWS],
        [["Paris, France", "Rome, Italy"][row % 2] for row in ROWS],
        [f"Well, a{row} was {['good', 'bad'][row % 2]}, I think" for row in ROWS],
    ],
)
def test_other_commas_make_no_tags(values):
    columns, _ = fit(other=values)
    assert (columns.names, columns.tags) == (("other",), ())


def test_a_title_gives_its_year_and_its_frequent_words():
    columns, X = fit(title=FILMS["title"])
    assert columns.space.names(columns.encoder) == ["the year in title", 'title has "cold"', 'title has "red"']
    assert np.corrcoef(X[:, 0], ROWS)[0, 1] == pytest.approx(1)


def test_blank_and_unseen_cells_are_taken():
    columns, _ = fit(**FILMS)
    X = apply(
        columns, {"title": [None, "1984"], "genres": [None, "Opera"], "minutes": [None, 1e9], "studio": [None, "?"]}
    )
    assert np.abs(X).max() < 5
    assert not X[:, -3:].any()
    assert not apply(columns, {name: [None] for name in columns.names})[:, -3:].any()


def test_a_column_that_gives_nothing_is_not_asked_for():
    columns, _ = fit(minutes=FILMS["minutes"], title=[f"a{row} b{row} c{row}" for row in ROWS])
    assert columns.names == ("minutes",)
    assert apply(columns, {"minutes": [90]}).shape == (1, 1)


def test_an_absent_column_is_named():
    with pytest.raises(InputError, match="lacks 'genres'"):
        apply(fit(**FILMS)[0], {name: values for name, values in FILMS.items() if name != "genres"})


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({}, "'film': the id"),
        ({"code": FILMS["code"], "kind": ["film"] * 60}, "'code': an identifier; 'kind': constant"),
        ({"title": [f"a{row} b{row} c{row}" for row in ROWS]}, "no value or word recurs in 'title'"),
    ],
)
def test_a_table_with_nothing_to_learn_from_says_why(table, cause):
    with pytest.raises(InputError, match=cause):
        fit(**table)
