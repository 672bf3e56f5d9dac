import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from sklearn.datasets import load_iris, load_wine, make_s_curve
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.manifold import trustworthiness
from sklearn.preprocessing import scale

import whyfit
from tests.servers import serving
from tests.tables import customers
from whyfit import InputError
from whyfit.cli.app import main
from whyfit.explore.maps import manifolds

WINE, KINDS = load_wine(return_X_y=True)


def table(X, **more):
    return pl.DataFrame({f"x{i:02}": column for i, column in enumerate(X.T)} | more)


def blobs(n_rows, seed=0):
    labels = np.arange(n_rows) % 3
    return table(np.random.default_rng(seed).normal(size=(n_rows, 4)) + 30 * np.eye(4)[labels], blob=labels)


def kinds_of(diagnosis):
    return {finding.kind for finding in diagnosis.findings}


def dots_of(found):
    return found.diagnosis.sections[0].plots[0].series


@pytest.mark.parametrize("components", [2, 0.9])
def test_pca_is_scikit_learns_on_standardised_columns(components):
    found, oracle = whyfit.map(table(WINE + 1e4), components=components), PCA(components).fit(scale(WINE))
    details, expected = found.diagnosis.details, oracle.transform(scale(WINE))
    assert_allclose(found.coordinates.to_numpy(), expected, atol=1e-8)
    assert_allclose(details["explained_variance_ratio"], oracle.explained_variance_ratio_)
    assert_allclose(details["loadings"]["component_2"], oracle.components_[1], atol=1e-8)
    assert details["components_needed"]["95%"] == PCA(0.95).fit(scale(WINE)).n_components_
    assert found.diagnosis.score.value == pytest.approx(oracle.explained_variance_ratio_.sum())
    trust = trustworthiness(scale(WINE), expected[:, :2], n_neighbors=10)
    assert found.diagnosis.metrics["trustworthiness"].value == pytest.approx(trust)
    errors = ((scale(WINE) - oracle.inverse_transform(expected)) ** 2).sum(axis=1)
    assert_allclose(found.model.predict_table(table(WINE + 1e4))["reconstruction_error"], errors, atol=1e-8)


def test_ica_unmixes_sources():
    random = np.random.default_rng(0)
    sources = np.column_stack([random.uniform(size=1000), random.laplace(size=1000) / 4])
    found = whyfit.map(table(sources @ random.normal(size=(2, 5))), method="ica").coordinates.to_numpy()
    assert np.abs(np.corrcoef(sources.T, found.T)[:2, 2:]).max(axis=1).min() > 0.99


def test_lda_has_scikit_learns_axes():
    found = whyfit.map(table(WINE, kind=KINDS), method="lda", color="kind")
    expected = LinearDiscriminantAnalysis().fit_transform(WINE, KINDS)
    assert_allclose(np.abs(np.corrcoef(expected.T, found.coordinates.to_numpy().T)[:2, 2:]), np.eye(2), atol=1e-5)
    assert found.diagnosis.verdict == "good"
    assert "kind" not in found.diagnosis.columns


def test_the_second_axis_of_two_classes_is_named_and_uncorrelated():
    found = whyfit.map(table(WINE, kind=KINDS == 0), method="lda", color="kind")
    assert "The classes give one axis" in str(found)
    assert np.corrcoef(found.coordinates.to_numpy().T)[0, 1] == pytest.approx(0, abs=1e-8)


def test_lda_does_not_claim_to_part_random_classes():
    noise = table(np.random.default_rng(0).normal(size=(60, 100)), kind=np.arange(60) % 2)
    assert whyfit.map(noise, method="lda", color="kind").diagnosis.verdict == "suspect"


def test_isomap_unrolls_a_sheet_and_beats_pca():
    X, along = make_s_curve(500, random_state=0)
    found = whyfit.map(table(X), method="isomap")
    assert abs(np.corrcoef(along, found.coordinates["component_1"])[0, 1]) > 0.95
    assert found.diagnosis.comparisons["pca"].lead.low > 0
    with pytest.raises(InputError, match="no model"):
        found.predict(table(X))


def test_islands_get_a_warning_of_our_own(recwarn):
    assert "disconnected" in kinds_of(whyfit.map(blobs(90), method="isomap", color="blob").diagnosis)
    assert not recwarn


@pytest.mark.parametrize("method", ["tsne", "umap"])
def test_rows_beyond_the_sample_join_their_kind_and_copies_share_a_place(method, monkeypatch):
    monkeypatch.setitem(manifolds._MOST_ROWS, method, 120)
    found = whyfit.map(pl.concat([blobs(300)] * 2), method=method, color="blob")
    assert found.diagnosis.details["color"]["agreement"]["value"] == 1
    assert_frame_equal(found.coordinates[:300], found.coordinates[300:])
    assert "sample of 120 of the 600 rows" in found.diagnosis.notes[-1]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(manifolds, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'whyfit\[umap\]'"):
        whyfit.map(blobs(30), method="umap")


@pytest.mark.parametrize("method", ["pca", "ica", "lda", "isomap", "tsne"])
def test_one_column_gives_one_component(method):
    found = whyfit.map(table(WINE[:40, :1], kind=np.arange(40) % 2), method=method, color="kind")
    assert found.coordinates.columns == ["component_1"]
    assert "<svg" in found.diagnosis.to_html()


def test_a_blank_row_keeps_its_line():
    rows = [{"a": i % 7, "b": i % 5} for i in range(30)]
    rows[3] = {"a": None, "b": None}
    assert whyfit.map(rows).coordinates["component_1"].is_null().arg_true().to_list() == [3]


def test_infinity_counts_as_missing():
    with_infinity, with_blanks = (whyfit.map(table(np.where(WINE > 1500, cell, WINE))) for cell in (np.inf, np.nan))
    assert_frame_equal(with_infinity.coordinates, with_blanks.coordinates)


def test_numbers_and_dates_colour_in_ordered_bands():
    rows = table(WINE[:120], size=np.append(np.zeros(60), np.arange(1, 61) / 4))
    assert [dots.label for dots in dots_of(whyfit.map(rows, color="size"))] == [
        "< 0.25",
        "< 5.25",
        "< 10.25",
        "≥ 10.25",
    ]
    assert dots_of(whyfit.map(customers(), color="joined"))[0].label.startswith("< 2023-")


def test_a_far_row_is_a_warning():
    X = np.random.default_rng(0).normal(size=(200, 3))
    X[0] = 1e3
    assert "outliers" in kinds_of(whyfit.map(table(X)).diagnosis)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"components": 5}, "only 4 directions"),
        ({"components": 0}, "a share of the variance"),
        ({"components": 2.5}, "a share of the variance"),
        ({"components": 0.9, "method": "tsne"}, "a count"),
        ({"components": 4, "method": "t-SNE"}, "at most 3"),
        ({"method": "lda"}, "--color"),
        ({"method": "lda", "color": "same"}, "two classes"),
        ({"method": "tnse"}, "Did you mean 'tsne'"),
        ({"method": "isomap"}, "10 different rows"),
        ({"keep": "nothing"}, "no column"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        whyfit.map(table(np.tile(WINE[:6, :4], (5, 1)), same=["a"] * 30), **options)


@pytest.mark.parametrize("method", ["pca", "ica", "lda"])
def test_a_saved_map_places_mixed_rows_as_they_were_drawn(method, tmp_path):
    rows, found = customers(), whyfit.map(customers(), method=method, color="plan", components=3)
    found.save(tmp_path / "map.whyfit")
    model = whyfit.load(tmp_path / "map.whyfit")
    assert_array_equal(model.predict(rows), found.coordinates.to_numpy())
    assert_array_equal(model.predict(rows[7:8]), found.coordinates[7:8].to_numpy())
    assert model.predict_table(rows.clear()).shape == (0, 4)
    assert model.evaluate(rows).score.value == pytest.approx(found.diagnosis.score.value)
    assert model.monitor(customers(seed=1)).verdict == "good"
    with pytest.raises(ValueError, match="do not fit together"):
        replace(model, space=whyfit.map(table(WINE)).model.space)


def test_monitor_sees_a_broken_relation_between_unchanged_columns():
    X = load_iris().data
    model, shuffled = whyfit.map(table(X)).model, np.random.default_rng(0).permuted(X, axis=0)
    assert kinds_of(model.monitor(table(shuffled))) == {"poor_fit"}


def test_new_rows_of_a_wide_table_are_no_misfits():
    old, new = np.random.default_rng(0).normal(size=(2, 100, 80))
    assert "poor_fit" not in kinds_of(whyfit.map(table(old), components=0.9).model.monitor(table(new)))


def test_a_map_is_served(tmp_path):
    found, rows = whyfit.map(table(WINE)), table(WINE[:2]).to_dicts()
    found.save(tmp_path / "map.whyfit")
    with serving(tmp_path / "map.whyfit") as server:
        assert server.post("/predict", rows)["predictions"] == found.predict(rows).tolist()


@pytest.mark.parametrize(
    ("options", "written"),
    [
        ("", "shop-map.csv shop-map.html shop-map.whyfit"),
        ("--out x.whyfit", "x.csv x.html x.whyfit"),
        ("--out x.parquet", "x.html x.parquet x.whyfit"),
        ("--out x.whyfit --method isomap", "x.csv x.html"),
        ("--out shop.whyfit", "shop-map.csv shop-map.html shop.whyfit"),
        ("--out trained.csv", "trained-map.html trained-map.whyfit trained.csv"),
    ],
)
def test_the_command_writes_beside_out_and_replaces_only_its_own(options, written, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    customers(60).write_csv("shop.csv")
    Path("trained.whyfit").write_bytes((Path(__file__).parents[1] / "fixtures/table_linear.whyfit").read_bytes())
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for _ in range(2):
        with pytest.raises(SystemExit, match="0"):
            main(f"map shop.csv --color churn --keep id --json {options}".split())
        assert "trustworthiness" in json.loads(capsys.readouterr().out)["metrics"]
    assert sorted(path.name for path in Path().iterdir() if path not in before) == written.split()
    assert all(path.read_bytes() == content for path, content in before.items())
    (coordinates,) = (name for name in written.split() if name.endswith(("csv", "parquet")))
    assert whyfit.read_table(coordinates)["id"].to_list() == customers(60)["id"].to_list()
