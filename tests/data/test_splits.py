import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from whyfit.data.copies import units_of
from whyfit.data.splits import Layout, k_fold, split

SHARES = [0.6, 0.2, 0.2]


def assert_apart(labels, parts):
    assert sum(len(np.unique(labels[part])) for part in parts) == len(np.unique(labels[np.concatenate(parts)]))


@pytest.mark.parametrize("seed", range(10))
def test_each_part_gets_its_share_of_each_class(seed):
    y = np.random.default_rng(seed).choice(3, 500, p=[0.9, 0.08, 0.02])
    parts = split(Layout(500, y), SHARES, seed)
    assert_array_equal(np.sort(np.concatenate(parts)), np.arange(500))
    assert_allclose([np.bincount(y[part], minlength=3) for part in parts], np.outer(SHARES, np.bincount(y)), atol=1.5)


@pytest.mark.parametrize("seed", range(10))
def test_a_class_of_one_row_trains(seed):
    assert 99 in split(Layout(100, np.arange(100) == 99), SHARES, seed)[0]


@pytest.mark.parametrize("n_groups", [3, 8, 200])
@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_whole_and_no_part_is_empty(n_groups, seed):
    random = np.random.default_rng(seed)
    groups = np.arange(n_groups).repeat(random.geometric(0.05, n_groups))
    parts = split(Layout(len(groups), random.integers(3, size=len(groups)), groups), [1, 1, 1], seed)
    assert all(map(len, parts))
    assert_apart(groups, parts)


def test_folds_validate_each_row_once():
    folds = k_fold(Layout(103, np.arange(103) % 2), 5, 0)
    assert_array_equal(np.sort(np.concatenate([rows for _, rows in folds])), np.arange(103))
    assert all(len(np.union1d(*fold)) == sum(map(len, fold)) == 103 for fold in folds)


@pytest.mark.parametrize("has_groups", [False, True])
def test_by_time_nothing_trains_on_the_future(has_groups):
    random = np.random.default_rng(0)
    groups = random.integers(150, size=1000)
    time = groups + random.integers(20, size=1000)
    layout = Layout(1000, None, groups if has_groups else None, time)
    folds = [split(layout, [0.8, 0.2], 0), *k_fold(layout, 4, 0)]
    assert len(folds) == 5
    for earlier, later in folds:
        assert time[earlier].max() < time[later].min()
        assert_apart(groups if has_groups else time, [earlier, later])


def test_copies_stay_together_but_a_dominant_row_is_spread():
    values = np.append(np.arange(700).repeat(3), np.full(900, -1))
    parts = split(Layout(3000, None, units_of(pl.DataFrame({"a": values, "b": values}), np.zeros(3000))), SHARES, 0)
    assert_apart(values, [part[values[part] >= 0] for part in parts])
    assert_allclose([np.mean(values[part] < 0) for part in parts], 0.3, atol=0.06)


def test_rows_that_repeat_because_there_are_few_possible_ones_are_not_copies():
    product = np.arange(100).repeat(30)
    assert len(np.unique(units_of(pl.DataFrame({"product": product}), product % 2))) == 3000


def test_a_copy_ties_two_groups():
    units = units_of(pl.DataFrame({"a": [1, 2, 2, 3, 4]}), np.zeros(5), np.array([0, 0, 1, 1, 2]))
    assert len(set(units[:4])) == 1 != len(set(units))
