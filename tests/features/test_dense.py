import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from whyfit.features.dense import Dense, Ordered

NAN, INF = np.nan, np.inf
IS_CATEGORY = np.array([False, True])
X = np.array([[1, 0], [3, 1], [NAN, 1], [INF, NAN], [8, 1]])


def test_numbers_are_filled_and_standardised_and_the_rest_is_flagged():
    prepared = Dense.fit(X, IS_CATEGORY, "scaled").apply(np.array([[NAN, 0], [INF, -1], [12, NAN], [-INF, 1]]))
    assert_allclose(prepared[:, 0], (np.array([3, 15, 12, -6]) - 4) / np.std([1, 3, 8]))
    assert_array_equal(prepared[:, 1:], [[1, 0, 0, 1], [0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]])


def test_every_number_raises_one_flag():
    flags = Dense.fit(X[:, :1], IS_CATEGORY[:1], "flags").apply(np.array([[-INF], [1], [2], [8], [1e300], [NAN]]))
    assert_array_equal(flags.sum(axis=1), 1)


def test_categories_are_ordered_by_their_targets_with_unknown_ones_between():
    codes, y = np.arange(90.0)[:, None] % 3, np.tile([9.0, 1.0, 7.0], 30)
    places = Ordered.fit(codes, IS_CATEGORY[1:], y, 0).apply(np.array([[1], [-1], [2], [0], [NAN]]))
    assert_array_equal(places[:, 0], [0, 1, 2, 3, NAN])
