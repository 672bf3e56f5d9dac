import json
import zipfile

import numpy as np
import polars as pl
import pytest
from sklearn import datasets, metrics
from sklearn.cluster import DBSCAN, AgglomerativeClustering

import whyfit
from benchmarks import planted
from whyfit.core.notes import Notes
from whyfit.explore.clusters import measures

METHODS = ["kmeans", "mixture", "dbscan", "hierarchical"]


def customers(n_rows=900, seed=0, shares=(0.5, 0.3, 0.2)):
    random = np.random.default_rng(seed)
    kind = random.choice(3, n_rows, p=shares)
    return kind, pl.DataFrame(
        {
            "id": [f"C{row:06}" for row in range(n_rows)],
            "age": np.array([25, 45, 70])[kind] + random.normal(0, 2.5, n_rows),
            "spend": np.array([900, 5_000, 2_000])[kind] + random.normal(0, 150, n_rows),
            "plan": np.array(["basic", "gold", "basic"])[kind],
        }
    )


@pytest.fixture(scope="module", params=METHODS)
def model(request):
    return whyfit.cluster(customers()[1], method=request.param)


def test_the_measures_equal_scikit_learns():
    random = np.random.default_rng(0)
    X, a, b = random.normal(1e6, 1, (200, 4)), random.integers(4, size=200), random.integers(3, size=200)
    a[0] = 4
    found = measures.silhouettes(measures.distances_of(X), a)
    np.testing.assert_allclose(found, metrics.silhouette_samples(X - 1e6, a), atol=1e-5)
    for other in (b, np.where(b == 0, -1, a)):
        assert measures.agreement(a, other) == pytest.approx(metrics.adjusted_rand_score(a, other))


@pytest.mark.parametrize("kind", planted.KINDS)
def test_k_is_chosen_right(kind):
    table, labels = planted.mixture(kind, seed=6)
    model = whyfit.cluster(table)
    assert (model.k, model.diagnosis.verdict) == (labels.max() + 1, "good")
    assert metrics.adjusted_rand_score(labels, model.predict(table)) > 0.9


@pytest.mark.parametrize("kind", planted.CLOUDS)
def test_one_cloud_has_no_clusters(kind):
    diagnosis = whyfit.cluster(planted.cloud(kind, seed=1)).diagnosis
    assert (diagnosis.verdict, diagnosis.findings[0].kind) == ("no_signal", "no_clusters")
    assert "has no clusters" in str(diagnosis)


@pytest.mark.parametrize("method", METHODS)
def test_copies_of_noise_are_no_clusters(method):
    X = np.repeat(np.random.default_rng(0).random((150, 3)), 8, axis=0)
    assert whyfit.cluster(planted.as_table(X), method=method).diagnosis.verdict == "no_signal"


def test_each_method_finds_the_groups_and_numbers_them_by_size(model):
    kind, table = customers(seed=1)
    assert np.mean(model.predict(table) == kind) > 0.93
    assert (model.k, model.diagnosis.verdict) == (3, "good")


def test_clusters_are_described_in_the_users_units(model):
    gold = model.diagnosis.to_dict()["details"]["clusters"][1]
    assert gold["typical"] == {"age": pytest.approx(45, 0.02), "plan": "gold", "spend": pytest.approx(5_000, 0.02)}
    assert gold["traits"][0].startswith("plan = gold (100% against")
    page = model.diagnosis.to_html()
    assert all(title in page for title in ("The elbow", "Silhouette", "Stability under resampling", "The rows, by"))


def test_a_saved_model_gives_each_row_the_same_alone_and_in_company(model, tmp_path):
    model.save(tmp_path / "m.whyfit")
    loaded, table = whyfit.load(tmp_path / "m.whyfit"), customers(80, seed=2)[1]
    whole = model.predict_table(table, keep="id")
    assert loaded.predict_table(table, keep="id").equals(whole)
    assert pl.concat([loaded.predict_table([row], keep="id") for row in table[:5].to_dicts()]).equals(whole[:5])
    action = loaded.actions["predict"]
    answer = action.answer(action.request(rows=table.to_dicts()), Notes())
    assert answer["predictions"] == whole["prediction"].to_list()
    assert answer.keys() == action.answer_schemas.keys()


def test_only_models_that_say_so_hold_rows(model, tmp_path):
    model.save(tmp_path / "m.whyfit")
    n_bytes = zipfile.ZipFile(tmp_path / "m.whyfit").getinfo("arrays.safetensors").file_size
    assert (n_bytes > 900 * 8) == any("holds training rows" in note for note in model.diagnosis.notes)


def test_a_damaged_file_is_refused(model, tmp_path):
    model.save(tmp_path / "m.whyfit")
    with zipfile.ZipFile(tmp_path / "m.whyfit") as old, zipfile.ZipFile(tmp_path / "bad.whyfit", "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        manifest["model"]["encoder"]["features"].pop()
        new.writestr("manifest.json", json.dumps(manifest))
        new.writestr("arrays.safetensors", old.read("arrays.safetensors"))
    with pytest.raises(whyfit.InputError, match="damaged"):
        whyfit.load(tmp_path / "bad.whyfit")


def test_the_monitor_tells_fresh_rows_from_changed_ones(model):
    def kinds(table):
        return {finding.kind for finding in model.monitor(table).findings}

    fresh = customers(seed=3)[1]
    assert not kinds(fresh)
    assert kinds(fresh.with_columns(pl.col("spend") * 100)) == {"broken_input"}
    assert kinds(fresh.with_columns(pl.col("age").shuffle(0))) >= {"poor_fit"}
    assert kinds(customers(seed=3, shares=(0.2, 0.3, 0.5))[1]) == {"label_shift", "covariate_shift"}


def test_evaluate_gives_scikit_learns_silhouette():
    X = datasets.make_blobs(300, 3, random_state=0)[0]
    table = planted.as_table(X)
    model = whyfit.cluster(table)
    oracle = metrics.silhouette_score((X - X.mean(axis=0)) / X.std(axis=0), model.predict(table))
    assert model.evaluate(table).score.value == pytest.approx(oracle, abs=1e-4)


@pytest.mark.parametrize("n_far", [30, 50, 100])
def test_a_small_far_cluster_is_not_taken_for_skew(n_far):
    X = np.random.default_rng(n_far).normal(size=(1_000, 3))
    X[:n_far, 0] += 12
    model = whyfit.cluster(table := planted.as_table(X))
    assert np.array_equal(model.predict(table), np.arange(1_000) < n_far)
    assert model.diagnosis.verdict == "good"


@pytest.mark.parametrize("share", [0.02, 0.2])
@pytest.mark.parametrize("gap", [0, 7])
def test_blanks_make_no_clusters_of_their_own(share, gap):
    random = np.random.default_rng(0)
    labels = random.integers(3, size=1_200)
    X = gap * np.eye(3)[labels] + random.normal(size=(1_200, 3))
    X[random.random(X.shape) < share] = np.nan
    model, is_telling = whyfit.cluster(table := planted.as_table(X)), np.isnan(X).sum(axis=1) < 2
    assert model.diagnosis.details["groups"] == (3 if gap else 1)
    assert not gap or metrics.adjusted_rand_score(labels[is_telling], model.predict(table)[is_telling]) > 0.97


def test_a_cluster_of_one_row_is_said_to_give_it_away():
    model = whyfit.cluster({"x": [*np.linspace(0, 1, 14), 90.5], "y": [*np.linspace(0, 1, 14) ** 2, -7.5]}, k=2)
    assert any("may give them away" in note for note in model.diagnosis.notes)


@pytest.mark.parametrize("scale", [1e-310, 1e160])
def test_a_column_beyond_the_floats_range_does_no_harm(scale):
    table = customers()[1].with_columns(odd=np.random.default_rng(0).normal(size=900) * scale)
    assert whyfit.cluster(table).k == 3


def test_bent_groups_lead_to_dbscan():
    X, y = datasets.make_moons(800, noise=0.05, random_state=0)
    table = planted.as_table(X)
    assert whyfit.cluster(table).diagnosis.advice[0].how == "--method dbscan"
    assert metrics.adjusted_rand_score(y, whyfit.cluster(table, method="dbscan").predict(table)) > 0.97


def test_given_settings_give_scikit_learns_clusters():
    X = datasets.make_moons(400, noise=0.08, random_state=0)[0]
    table, scaled = planted.as_table(X), (X - X.mean(axis=0)) / X.std(axis=0)
    for options, oracle in [
        ({"method": "dbscan", "eps": 0.2, "min_rows": 6}, DBSCAN(0.2, min_samples=6)),
        ({"method": "hierarchical", "k": 5}, AgglomerativeClustering(5)),
    ]:
        assert (
            metrics.adjusted_rand_score(whyfit.cluster(table, **options).predict(table), oracle.fit_predict(scaled))
            > 0.97
        )


@pytest.mark.parametrize(("k", "verdict"), [(2, "high_bias"), (5, "high_variance")])
def test_a_wrong_k_is_kept_and_the_right_one_is_advised(k, verdict):
    model = whyfit.cluster(customers()[1], k=k)
    assert (model.k, model.diagnosis.verdict, model.diagnosis.advice[0].how) == (k, verdict, "--k 3")


def test_units_and_the_order_of_columns_change_nothing():
    table = customers()[1]
    other = table.select("plan", pl.col("spend") / 1e6 + 1e3, pl.col("age") * 1e9)
    assert np.array_equal(whyfit.cluster(table).predict(table), whyfit.cluster(other).predict(other))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_rows", [3, 4, 9, 30])
def test_a_few_rows_get_a_result_but_no_claim(method, n_rows):
    table = planted.as_table(np.random.default_rng(0).normal(size=(n_rows, 2)))
    diagnosis = whyfit.cluster(table, method=method).diagnosis
    assert diagnosis.verdict == "cannot_tell"
    assert json.dumps(diagnosis.to_dict(), allow_nan=False)


@pytest.mark.parametrize("method", ["kmeans", "hierarchical"])
def test_as_many_clusters_as_distinct_rows(method):
    table = {"x": [0.5, 1.5, 7.5, 20.5] * 50 + [90.5], "y": [1.5, 0.5, 3.5, 9.5] * 50 + [-40.5]}
    assert len(set(whyfit.cluster(table, k=5, method=method).predict(table))) == 5


def test_wards_linkage_states_its_sample():
    model = whyfit.cluster(customers(20_000)[1], method="hierarchical", k=3)
    assert any("of the 20,000 rows, drawn at random" in note for note in model.diagnosis.notes)


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        ({"x": [1.5, 2.5, 3.5] * 20}, {"k": 4}, "4 clusters of 3 distinct rows"),
        ({"id": [f"C{n:05}" for n in range(99)], "same": [1] * 99}, {}, "no column to find clusters in"),
        ({"x": [1.5, 2.5]}, {}, "Too few rows"),
        (None, {"k": 1}, "--k must be a whole number from 2"),
        (None, {"method": "kmean"}, "Did you mean 'kmeans'"),
        (None, {"eps": 0.5}, "for --method dbscan"),
        (None, {"method": "dbscan", "eps": 1e-9}, "Raise --eps"),
    ],
)
def test_bad_input_names_the_way_out(table, options, words):
    with pytest.raises(whyfit.InputError, match=words):
        whyfit.cluster(table or customers()[1], **options)
