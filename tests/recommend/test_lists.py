"""What a trained recommender answers."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

import whyfit
from tests.recommend.shops import N_ITEMS, N_NEW, N_USERS, shop

ROWS = shop()


def genres(hits):
    return np.array([hit.item % 4 for hit in hits])


@pytest.mark.parametrize("k", [0, 1, 10, 10**9])
def test_a_list_is_sorted_and_has_no_seen_item_and_no_padding(model, k):
    for user in ("u0", "u7", "u239"):
        hits, seen = model.recommend(user, k), set(ROWS.filter(who=user)["film"])
        items, scores = [hit.item for hit in hits], [hit.score for hit in hits]
        assert len({*items} - seen) == len(items) == min(k, len(model.items) - len(seen))
        assert scores == sorted(scores, reverse=True)
        assert all(type(hit.item) is int and hit.basis == "history" for hit in hits)


def test_lists_follow_each_users_taste(model):
    assert np.mean([genres(model.recommend(f"u{n}")) == n % 4 for n in range(40)]) > 0.95
    assert np.mean([genres(model.similar(n)) == n % 4 for n in range(40)]) > 0.95
    assert 3 not in [hit.item for hit in model.similar(3, 10**9)]


def test_a_new_user_gets_the_popular_items_marked_as_such(clicked):
    hits = clicked.recommend("nobody", 5)
    counts = dict(ROWS["film"].value_counts().iter_rows())
    assert [counts[hit.item] for hit in hits] == sorted(counts.values(), reverse=True)[:5]
    assert {hit.basis for hit in hits} == {"popular"}


def test_a_new_user_is_folded_in(model):
    hits = model.recommend(history={2: 5, 6: 4, "10": 5, 999: 5})
    assert np.mean(genres(hits) == 2) >= 0.9
    assert not {2, 6, 10} & {hit.item for hit in hits}


def test_more_history_joins_a_known_users(model):
    before = model.recommend("u1", 3)
    after = model.recommend("u1", 1_000, history=[before[0].item])
    assert not {before[0].item, *ROWS.filter(who="u1")["film"]} & {hit.item for hit in after}


def test_a_user_who_has_seen_everything_gets_nothing(model):
    assert model.recommend(history=range(N_ITEMS + N_NEW)) == []


def test_new_items_and_users_are_placed_by_their_columns(rated):
    new = N_ITEMS + 1
    assert np.all(genres(rated.similar(new)) == 1)
    assert np.all(genres(rated.similar({"genre": "horror"})) == 2)
    liked, other = rated.predict([{"who": "u1", "film": new}, {"who": "u2", "film": new}])
    assert liked > other + 1
    for hits in (rated.recommend(f"u{N_USERS + 3}"), rated.recommend(columns={"club": "nature club"})):
        assert np.mean(genres(hits) == 3) >= 0.9
        assert (hits[0].basis, hits[0].title) == ("columns", f"=F{hits[0].item}")


def test_unknown_ids_get_a_defined_result(model):
    assert model.similar("no such film") == []
    predicted = model.predict([{"who": "nobody", "film": 1}, {"who": "u1", "film": -5}, {"who": None, "film": None}])
    assert np.all((predicted >= 0) & (predicted <= 5))
    assert len(model.predict([])) == 0


def test_an_id_is_found_however_it_is_written(model):
    assert model.similar(7) == model.similar("7") == model.similar(7.0) == model.similar(np.int32(7))
    pairs = [{"who": " u1", "film": "7.0"}, {"who": "u1", "film": "7"}]
    assert np.ptp([*model.predict(pairs), *model.predict([{"who": "u1", "film": 7}])]) == 0


def test_evaluate_agrees_with_scikit_learn(rated):
    later = shop(seed=1).join(ROWS, ["who", "film"], "anti")
    found, liked = rated.evaluate(later).metrics, later.filter(pl.col("stars") >= round(ROWS["stars"].mean()))
    users = sorted(set(liked["who"]))
    truth, scores = np.zeros((2, len(users), N_ITEMS + N_NEW))
    for row, user in enumerate(users):
        truth[row, liked.filter(who=user)["film"]] = 1
        scores[row, [hit.item for hit in rated.recommend(user)]] = np.arange(10, 0, -1)
    assert found["ndcg"].value == pytest.approx(ndcg_score(truth, scores, k=10))
    errors = rated.predict(later) - later["stars"].to_numpy()
    assert found["rmse"].value == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert found["rmse"].value < 0.75


def test_the_chance_of_a_click_ranks_and_adds_up(clicked):
    pairs = (
        ROWS.select("who")
        .unique()
        .join(pl.DataFrame({"film": range(N_ITEMS)}), how="cross")
        .join(ROWS, ["who", "film"], "anti")
    )
    chances = clicked.predict(pairs)
    assert roc_auc_score(pairs["who"].str.slice(1).cast(int) % 4 == pairs["film"] % 4, chances) > 0.95
    assert 1 < chances.sum() / N_USERS < 4  # two items of each user were held out to learn it from


def test_a_saved_model_answers_alike_without_scikit_learn(model, tmp_path):
    model.save(path := tmp_path / "m.whyfit")
    loaded = whyfit.load(path)
    assert (loaded.recommend("u5"), loaded.similar(5)) == (model.recommend("u5"), model.similar(5))
    assert np.array_equal(loaded.predict(ROWS), model.predict(ROWS))
    assert loaded.diagnosis.to_dict() == model.diagnosis.to_dict()
    code = f"import sys, whyfit; whyfit.load({str(path)!r}).recommend('u5'); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("part", ["item_side", "followers", "ratings"])
def test_a_file_that_lacks_a_part_is_refused(rated, part, tmp_path):
    rated.save(tmp_path / "m.whyfit")
    with zipfile.ZipFile(tmp_path / "m.whyfit") as old, zipfile.ZipFile(tmp_path / "bad.whyfit", "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        (manifest["model"] if part == "item_side" else manifest["model"]["sources"])[part] = None
        new.writestr("manifest.json", json.dumps(manifest))
        new.writestr("arrays.safetensors", old.read("arrays.safetensors"))
    with pytest.raises(whyfit.InputError, match="damaged"):
        whyfit.load(tmp_path / "bad.whyfit")


def test_the_monitor_sees_changed_tastes_and_changed_ids(model):
    def kinds(rows):
        return [finding.kind for finding in model.monitor(rows).findings]

    later = shop(seed=1)
    assert kinds(later) == []
    assert kinds(later.with_columns(pl.col("film") + 1))[0] == "concept_drift"
    assert model.monitor(ROWS).verdict == "cannot_tell"
    assert "broken_input" in kinds(later.with_columns(who="x" + pl.col("who")))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"k": -1}, "k must be"),
        ({"history": "abc"}, "A history is a list"),
        ({"history": pd.Series({3: 5})}, "A history is a list"),
        ({"history": {1: 9}}, "from 1 to 5"),
        ({"columns": {"x": 1}}, "some of 'club'"),
    ],
)
def test_a_bad_request_is_named(rated, options, words):
    with pytest.raises(whyfit.InputError, match=words):
        rated.recommend("u1", **options)


def test_a_model_from_an_earlier_version_answers_as_it_did():
    folder = Path(__file__).parents[1] / "fixtures"
    model, expected = whyfit.load(folder / "recommender.whyfit"), pl.read_csv(folder / "recommender.csv")
    np.testing.assert_allclose(model.predict(expected), expected["prediction"], rtol=1e-5)
    assert np.all(genres(model.recommend("u1", 5)) == 1)
