"""From a table to a recommender and its diagnosis."""

import json

import numpy as np
import polars as pl
import pytest

import whyfit
from tests.recommend.shops import films, people, shop
from whyfit.learners.lists import Lists
from whyfit.recommend.splits import Split

ROWS = shop()


def train(rows=ROWS, **options):
    return whyfit.recommend.train(rows, **{"user": "who", "item": "film"} | options)


def test_the_diagnosis_has_each_metric_and_baseline(rated):
    found = json.loads(json.dumps(rated.diagnosis.to_dict(), allow_nan=False))
    assert found["metrics"].keys() == {"ndcg", "precision", "recall", "map", "mrr", "rmse", "mae"}
    assert found["score"]["low"] > found["baselines"]["popularity"]["high"]
    assert found["metrics"]["rmse"]["high"] < found["baselines"]["mean"]["low"]
    assert 0.5 < found["details"]["coverage"] <= 1
    reach = [each["reach"] for each in found["details"]["candidates"]]
    assert reach == sorted(reach)
    assert reach[-1] == 1
    assert all(title in rated.diagnosis.to_html() for title in ("Popularity bias", "Latency", "By the user"))


def test_random_clicks_are_not_called_better_than_popularity():
    assert train(shop(loyalty=0.25)).diagnosis.verdict in ("no_signal", "cannot_tell")


def test_the_latest_items_are_held_out():
    histories = Lists.of(np.repeat([0, 1, 2], [10, 1, 2]), np.arange(13), np.ones(13), 4, 13)
    split = Split.of(histories, 100, 0)
    assert split.after.members.tolist() == [8, 9, 12]
    assert split.before.sizes.tolist() == [8, 1, 1, 0]


def test_the_test_items_have_no_part_in_any_choice():
    rows = [
        pl.concat(
            [
                ROWS.filter(pl.col("when") < 11),
                ROWS.filter(pl.col("when") >= 11).with_columns(film=pl.col("when") + shift),
            ]
        )
        for shift in (109, 113)
    ]
    first, second = (train(own, time="when", items=films()) for own in rows)
    tried = [
        next(each for each in own.diagnosis.sections if each.title == "What was tried?") for own in (first, second)
    ]
    assert tried[0] == tried[1]


def test_with_a_time_the_trees_learn_what_comes_next():
    starts = np.random.default_rng(0).integers(200, size=500)
    rows = [(user, int(start + step) % 200, step) for user, start in enumerate(starts) for step in range(9)]
    model = train(pl.DataFrame(rows, ["who", "film", "when"], orient="row"), time="when")
    assert np.mean([(model.recommend(user, 1)[0].item - starts[user]) % 200 in (9, 10) for user in range(50)]) > 0.9


def test_the_order_of_the_rows_changes_nothing(clicked):
    assert train(ROWS.sample(fraction=1, shuffle=True, seed=1)).recommend("u3") == clicked.recommend("u3")


@pytest.mark.parametrize("words", [(True, False), ("Yes", "no"), (1, -1), ("like", "dislike")])
def test_two_values_are_likes_and_get_a_probability(words):
    rows = ROWS.with_columns(liked=pl.Series([words[stars < 4] for stars in ROWS["stars"]]))
    model = train(rows, rating="liked")
    own, other = model.predict([{"who": "u0", "film": film} for film in (4, 5)])
    assert 0 < other < 0.5 < own < 1
    assert model.diagnosis.metrics["log_loss"].value < model.diagnosis.baselines["mean"].value


@pytest.mark.parametrize("time", ["when", None])
def test_of_repeated_pairs_the_latest_counts(time):
    earlier = ROWS.with_columns(stars=6 - pl.col("stars"), when=pl.col("when") - 100)
    model = train(pl.concat([ROWS, earlier] if time else [earlier, ROWS]), rating="stars", time=time)
    assert any("3,360 rows with the user and item of another" in note for note in model.diagnosis.notes)
    assert np.corrcoef(model.predict(ROWS), ROWS["stars"])[0, 1] > 0.6
    assert [hit.item % 4 for hit in model.recommend("u2", 3)] == [2, 2, 2]


def test_a_blank_rating_is_seen_but_not_rated_and_a_blank_id_is_left_out():
    rows = ROWS.with_columns(
        stars=pl.when(pl.col("when") != 3).then("stars"), who=pl.when(pl.col("when") != 4).then("who")
    )
    model = train(rows, rating="stars")
    assert [note[:26] for note in model.diagnosis.notes] == ["Left out 240 rows without ", "Found 240 rows without a r"]
    assert ROWS.filter(who="u0", when=3)["film"][0] not in [hit.item for hit in model.recommend("u0", 1_000)]


@pytest.mark.parametrize(("spelled", "kind"), [("{}", int), ("{}.0", int), ("{:04}", str), ("Film {}", str)])
def test_ids_from_a_file_are_the_users_own(spelled, kind, tmp_path):
    ROWS.with_columns(film=pl.Series([*map(spelled.format, ROWS["film"])])).write_csv(tmp_path / "r.csv")
    item = train(tmp_path / "r.csv").recommend("u1")[0].item
    assert type(item) is kind
    assert (item if kind is str else spelled.format(item)) in map(spelled.format, range(1, 120, 4))


def test_ids_that_are_text_stay_text_and_keep_their_case():
    names = [f"{'aA'[film % 2]}{film // 2}" for film in ROWS["film"]]
    model = train(ROWS.with_columns(film=pl.Series(names), who=pl.col("who").str.slice(1)))
    assert (len(model.items), type(model.users[[0]][0])) == (120, str)
    assert model.recommend(7) == model.recommend("7")


def test_long_whole_ids_and_those_among_words_are_found():
    long = ROWS.with_columns(pl.col("film") + 9_000_000_000_000_000_000)
    mixed = pl.Series(["guest" if film == 0 else f"{film}{'.0' * (row % 2)}" for row, film in enumerate(ROWS["film"])])
    for rows, film in [(long, 9_000_000_000_000_000_007), (ROWS.with_columns(film=mixed), 7)]:
        model = train(rows)
        assert (len(model.items), len(model.similar(film))) == (120, 10)


def test_where_only_the_ratings_show_taste_they_say_what_is_similar():
    model = train(shop(n_each=30, loyalty=0.25), rating="stars")
    assert np.mean([[hit.item % 4 == film % 4 for hit in model.similar(film)] for film in range(40)]) > 0.9


def test_a_stray_rating_counts_as_blank():
    model = train(ROWS.with_columns(ROWS["stars"].clone().scatter(5, 999)), rating="stars")
    assert "1 rating far outside 1 to 5, first in row 6" in model.diagnosis.notes[0]
    assert model.predict(ROWS).max() <= 5
    with pytest.raises(whyfit.InputError, match="another scale"):
        model.evaluate(shop(seed=1).with_columns(pl.col("stars") * 20))


def test_a_table_of_users_alone_places_a_new_user():
    hits = train(users=people()).recommend(columns={"club": "farce club"})
    assert np.mean([hit.item % 4 == 1 for hit in hits]) >= 0.8


@pytest.mark.parametrize("n_users", [3, 8, 30])
@pytest.mark.parametrize("rating", ["stars", None])
def test_a_few_users_get_a_model_and_no_claim(n_users, rating):
    model = train(ROWS[: 14 * n_users], rating=rating, time="when", items=films())
    assert len(model.recommend("u0")) == 10
    assert n_users > 20 or model.diagnosis.verdict == "cannot_tell"
    assert json.dumps(model.diagnosis.to_dict(), allow_nan=False)


def test_a_model_that_could_not_be_saved_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("whyfit.recommend.training.MAX_ARRAY_BYTES", 100_000)
    with pytest.raises(whyfit.InputError, match="The model could take"):
        train()


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (ROWS, {"item": "flim"}, "Did you mean 'film'"),
        (ROWS, {"item": "who"}, "different columns"),
        (ROWS[:0], {}, "has no rows"),
        (ROWS.unique("who"), {}, "Too little to learn from"),
        (ROWS.with_columns(stars="s" + pl.col("stars").cast(str) + " fine"), {"rating": "stars"}, "needs numbers"),
        (ROWS, {"items": films().drop("film")}, "needs a column 'film'"),
        (ROWS, {"items": films().with_columns(pl.col("film") + 1_000)}, "same kind of id"),
        (ROWS, {"k": 0}, "--k must be"),
    ],
)
def test_bad_input_names_its_cause(rows, options, words):
    with pytest.raises(whyfit.InputError, match=words):
        train(rows, **options)
