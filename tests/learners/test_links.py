import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.learners.links import counting
from whyfit.learners.links.followers import fit_followers
from whyfit.learners.links.ridge import fit_links
from whyfit.learners.links.scoring import add_scores
from whyfit.learners.lists import Lists

FITS = [fit_links, fit_followers]


def lists_of(has):
    users, items = np.nonzero(has)
    return Lists.of(users, items, np.ones(len(users)), *has.shape)


def dense(links):
    matrix = np.zeros((links.n_owners, links.n_members))
    np.add.at(matrix, (links.owners, links.members), links.values)
    return matrix


def hollow(matrix):
    return matrix - np.diag(matrix.diagonal())


@pytest.fixture
def has():
    """Users keep mostly to one of four groups of items. The first user and the last item have no pairs."""
    is_own = np.arange(200)[:, None] % 4 == np.arange(300) % 4
    has = np.random.default_rng(0).random(is_own.shape) < np.where(is_own, 0.4, 0.02)
    has[0] = has[:, -1] = False
    return has.astype(float)


def test_popular_links_are_a_ridge_regression_for_each_item(has):
    weights, has = dense(fit_links(lists_of(has), 2, n_links=300))[:-1, :-1], has[1:, :-1]
    weighted = has / np.sqrt(has.sum(axis=1, keepdims=True))
    ridge = 2 * (200 * weighted.sum() / has.sum() + 0.75 * weighted.sum(axis=0))
    for item in 0, 70, 298:
        others = np.arange(299) != item
        normal = weighted[:, others].T @ has[:, others] + np.diag(ridge[others])
        assert_allclose(weights[others, item], np.linalg.solve(normal, has[:, item] @ weighted[:, others]), atol=1e-6)
    assert not weights.diagonal().any()


def test_a_walk_links_the_other_items(has):
    walk = 2 * has.T @ (has / has.sum(axis=1, keepdims=True).clip(1)) / (has.sum(axis=0)[:, None] + 40)
    is_popular = np.isin(np.arange(300), np.argsort(-has.sum(axis=0), kind="stable")[:50])
    is_walked = ~np.outer(is_popular, is_popular)
    weights = dense(fit_links(lists_of(has), n_links=300, n_popular=50))
    assert_allclose(weights[is_walked], hollow(walk)[is_walked], rtol=1e-5)


def test_followers_come_later_in_the_same_list():
    lists = Lists.of(np.array([0, 0, 0, 0, 1, 1]), np.array([2, 0, 3, 1, 2, 3]), np.ones(6), 2, 4)
    expected = np.zeros((4, 4))
    expected[2, [0, 3]] = np.array([1, 1 + 0.5**0.5]) / 12
    expected[0, [3, 1]] = np.array([1, 0.5**0.5]) / 11
    expected[3, 1] = 1 / 12
    assert_allclose(dense(fit_followers(lists, window=2)), expected, rtol=1e-6)


@pytest.mark.parametrize("fit", FITS)
def test_the_strongest_links_are_kept_in_order_on_any_number_of_threads(fit, has):
    with threads.limit(1):
        every = fit(lists_of(has), n_links=300)
    with threads.limit(3):
        few = fit(lists_of(has), n_links=5)
    for item in range(300):
        assert_array_equal(few[item], np.array(every[item])[:, :5])
        assert np.all(np.diff(np.abs(every[item][1])) <= 0)


def test_long_lists_in_pieces_still_show_the_groups(has, monkeypatch):
    monkeypatch.setattr(counting, "_MOST_VISITS", 1)
    assert np.diff(counting.Company.of(lists_of(has), 0).starts).mean() <= 16
    links = fit_links(lists_of(has), n_links=5)
    assert np.mean(links.owners % 4 == links.members % 4) > 0.95


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("has", [np.zeros((0, 0)), np.zeros((2, 3)), np.ones((9, 1)), np.eye(3)])
def test_items_that_never_meet_have_no_links(fit, has):
    assert_array_equal(fit(lists_of(has)).sizes, np.zeros(has.shape[1]))


@pytest.mark.parametrize("fit", FITS)
def test_an_item_twice_in_a_list_is_not_linked_to_itself(fit):
    links = fit(Lists.of(np.arange(30) // 3, np.tile([0, 1, 0], 10), np.ones(30), 10, 2))
    assert_array_equal(links.members, [1, 0])


def test_scores_add_up_the_links(has):
    links, out = fit_links(lists_of(has)), np.ones(300, np.float32)
    add_scores(links, [3, 299, 7], [2, 1, -1], out)
    assert_allclose(out, 1 + 2 * dense(links)[3] - dense(links)[7], rtol=1e-6)
    for items, weights in ([300], [1]), ([-1], [1]), ([1, 2], [1]):
        with pytest.raises(ValueError, match="A history needs"):
            add_scores(links, items, weights, out)
    with pytest.raises(ValueError, match="belongs"):
        add_scores(links, [1], [1], out[:5])


@pytest.mark.parametrize(
    ("fit", "name", "value"),
    [
        (fit_links, "penalty", 0),
        (fit_links, "penalty", np.nan),
        (fit_links, "n_popular", 10**6),
        (fit_links, "n_links", 0),
        (fit_followers, "window", 0),
    ],
)
def test_bad_settings_are_named(fit, name, value, has):
    with pytest.raises(InputError, match=name):
        fit(lists_of(has), **{name: value})
