import numpy as np
import pytest
from numpy.testing import assert_array_equal

from whyfit.learners.trees.binning import MISSING, OTHER, bin_table, fit_bins


@pytest.mark.parametrize(
    "values",
    [
        1.7e9 + np.arange(60),
        1 + np.arange(255) * np.finfo(float).eps,
        np.array([-np.inf, -1.7e308, -5e-324, 0, 5e-324, 1.7e308, np.inf]),
    ],
    ids=["epoch seconds", "neighbouring floats", "extremes"],
)
def test_few_values_get_a_bin_each(values):
    assert_array_equal(bin_table(values[:, None]).columns[0], 1 + np.arange(len(values)))


@pytest.mark.parametrize("layout", ["C", "F", "strided", "float32"])
def test_bins_agree_with_searchsorted(layout):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=3001).round(digits) for digits in (0, 1, 2, 9)])
    X[random.random(X.shape) < 0.1] = np.nan
    X = {"C": X, "F": np.asfortranarray(X), "strided": X[::2], "float32": X.astype(np.float32)}[layout]
    table = bin_table(X)
    for column, edges, bins in zip(X.T, table.bins.edges, table.columns, strict=True):
        assert_array_equal(bins, np.where(np.isnan(column), MISSING, 1 + np.searchsorted(edges, column)))
    assert_array_equal(table.words[0].view(np.uint8).reshape(-1, 8).T[:4], table.columns)


def test_a_dominant_value_leaves_the_bins_to_the_others():
    values = np.append(np.zeros(95_000), np.random.default_rng(0).random(5000) + 1)
    assert fit_bins(values[:, None]).n_bins[0] > 240


def test_each_frequent_category_has_a_bin_in_exactly_one_column():
    values = np.append(np.arange(600.0).repeat(10), 1000 + np.arange(50))[:, None]
    bins = fit_bins(values, np.array([True]))
    columns = bins.apply(np.append(np.arange(600.0), [1000, -7, np.inf, np.nan])[:, None])
    assert_array_equal((columns > OTHER).sum(axis=0), [1] * 600 + [0] * 4)
    assert len(np.unique(columns[:, :600], axis=1).T) == 600
    assert_array_equal(columns[0, 600:], [OTHER, OTHER, OTHER, MISSING])
