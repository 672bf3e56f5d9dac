import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from whyfit.core import threads
from whyfit.core.errors import InputError
from whyfit.learners.factors import solver, tables
from whyfit.learners.factors.explicit import fit_likes, fit_ratings
from whyfit.learners.factors.implicit import fit_implicit, ridge_for
from whyfit.learners.factors.ranking import fit_ranking
from whyfit.learners.factors.search import Catalogue
from whyfit.learners.lists import Lists

FITS = [fit_ratings, fit_likes, fit_implicit, fit_ranking]


def as_lists(is_seen, values=1.0):
    return Lists.of(*np.nonzero(is_seen), np.broadcast_to(values, is_seen.shape)[is_seen], *is_seen.shape)


def planted(n_users=400, n_items=200, share=0.2):
    """True scores of rank 3 with biases, and which pairs are seen. The last user and the last item have none."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(n_users, 3)) @ rng.normal(size=(3, n_items))
    scores += rng.normal(size=(n_users, 1)) + rng.normal(size=n_items)
    is_seen = rng.random(scores.shape) < share
    is_seen[-1], is_seen[:, -1] = False, False
    return scores, is_seen, rng


def all_predictions(model):
    users, items = np.indices((len(model.users), len(model.items)))
    return model.predict(users.ravel(), items.ravel()).reshape(users.shape)


def test_ratings_recover_planted_factors_and_their_number():
    scores, is_seen, rng = planted()
    model = fit_ratings(as_lists(is_seen, rng.normal(scores, 0.5)), 20, n_rounds=30)
    assert np.sqrt(np.mean((all_predictions(model) - scores)[:-1, :-1] ** 2)) < 0.25
    assert np.count_nonzero((model.users.std(axis=0) * model.items.std(axis=0)) > 0.1) == 3


def test_noise_is_not_learned():
    _, is_seen, rng = planted()
    assert all_predictions(fit_ratings(as_lists(is_seen, rng.normal(size=is_seen.shape)))).std() < 0.15


def test_ratings_on_another_scale_give_the_same_model():
    scores, is_seen, _ = planted()
    stars = np.rint(scores)
    plain, moved = (all_predictions(fit_ratings(as_lists(is_seen, each), 8)) for each in (stars, 1e6 + 100 * stars))
    assert_allclose((moved - 1e6) / 100, plain, atol=0.02)
    assert stars.min() <= plain.min() < plain.max() <= stars.max()


def test_likes_recover_planted_probabilities():
    scores, is_seen, rng = planted(share=0.5)
    chances = 1 / (1 + np.exp(-scores))
    predicted = all_predictions(fit_likes(as_lists(is_seen, rng.random(scores.shape) < chances), 3))
    assert np.abs(predicted - chances)[:-1, :-1].mean() < 0.08
    assert predicted.mean() == pytest.approx(chances.mean(), abs=0.01)


@pytest.mark.parametrize("size", [5, 40])
def test_implicit_factors_solve_the_normal_equations(size):
    scores, is_seen, rng = planted(60, 50, 0.6)
    is_seen &= scores > 0
    strengths = rng.integers(1, 4, scores.shape) * is_seen
    lists = as_lists(is_seen, strengths)
    model, ridge = fit_implicit(lists, size, 0.2, 2, n_rounds=150), ridge_for(lists, 0.2, 2)
    for own, other, weights in (model.users, model.items, strengths), (model.items, model.users, strengths.T):
        for vector, row in zip(own, 1 + 2.0 * weights, strict=True):
            exact = np.linalg.solve(other.T * row @ other + ridge * np.eye(size), (row * (row > 1)) @ other)
            assert_allclose(vector, exact, atol=2e-3)


@pytest.mark.parametrize("loss", [solver.RATINGS, solver.LIKES])
def test_the_solver_reaches_a_point_where_finite_differences_vanish(loss):
    rng = np.random.default_rng(0)
    rows, offsets, values = rng.normal(size=(23, 40)), rng.normal(size=23), rng.integers(2, size=23)
    precisions, prior = rng.uniform(2, 4, 64), rng.normal(0, 0.1, (1, 40))
    doubts = rng.uniform(0, 0.1, rows.shape) * (loss == solver.RATINGS)
    known = offsets.astype(np.float32), tables.padded(doubts), np.ones((1, 1), np.float32), tables.padded(prior)
    problem = solver.Problem(loss, tables.padded(rows), tables.padded(precisions[None]), 0.0, *known)
    own, its_doubts = tables.zeros(1, 40), tables.zeros(1, 40)
    for _ in range(20):
        solver.improve(as_lists(np.ones((1, 23), bool), values), problem, own, its_doubts, 10)

    def cost(vector):
        scores = rows @ vector + offsets
        losses = (values - scores) ** 2 / 2 if loss == solver.RATINGS else np.logaddexp(0, scores) - values * scores
        return losses.sum() + (doubts @ vector**2).sum() / 2 + precisions[:40] @ (vector - prior[0]) ** 2 / 2

    slopes = [(cost(own[0, :40] + step) - cost(own[0, :40] - step)) / 2e-5 for step in 1e-5 * np.eye(40)]
    assert_allclose(slopes, 0, atol=1e-3)
    if loss == solver.RATINGS:
        assert_allclose(its_doubts[0, :40], 1 / ((rows**2 + doubts).sum(axis=0) + precisions[:40]), rtol=1e-5)


@pytest.mark.parametrize("n_items", [200, 2400])
@pytest.mark.parametrize("fit", [fit_implicit, fit_ranking])
def test_clicks_rank_unseen_items_of_the_users_own_kind_first(fit, n_items):
    is_own = np.arange(600)[:, None] % 5 == np.arange(n_items) % 5
    lists = as_lists(np.random.default_rng(0).random(is_own.shape) < np.where(is_own, 0.2, 0.005))
    model = fit(lists, 8)
    for vectors in model.users, np.array([model.fold_in(*lists[user])[0] for user in range(600)]):
        top = Catalogue(model.items, model.item_biases).top_many(vectors, 10, lists, np.arange(600))
        assert np.take_along_axis(is_own, top, axis=1).mean() > 0.95


def test_ranking_lowers_the_softmax_loss_of_its_start():
    scores, is_seen, _ = planted(share=0.5)
    lists = as_lists(is_seen := is_seen & (scores > 1))

    def loss(model):
        odds = np.exp(all_predictions(model))
        return np.log1p((odds * ~is_seen).sum(axis=1, keepdims=True) / odds)[is_seen].mean()

    start = fit_ranking(lists, 8, n_rounds=1)
    assert loss(fit_ranking(lists, 8, 0.3, start=start)) < loss(start) - 0.1


@pytest.mark.parametrize("fit", [fit_ratings, fit_likes, fit_implicit])
def test_folding_in_a_known_user_gives_its_vector(fit):
    scores, is_seen, _ = planted()
    lists = as_lists(is_seen, 10 * scores + 50 if fit is fit_ratings else scores > 0)
    model = fit(lists, 6, n_rounds=60)
    for user in range(5):
        vector, bias = model.fold_in(*(np.append(part, -1) for part in lists[user]))
        assert_allclose([bias, *vector], [model.user_biases[user], *model.users[user]], atol=0.02 * model.users.std())


@pytest.mark.parametrize("fit", [fit_ratings, fit_implicit])
def test_a_start_saves_rounds(fit):
    scores, is_seen, _ = planted()
    lists = as_lists(is_seen, np.abs(scores))
    settled = fit(lists, 3, n_rounds=40)
    warm, cold = (all_predictions(fit(lists, 3, n_rounds=2, start=start)) for start in (settled, None))
    assert np.std(warm - all_predictions(settled)) < 0.5 * np.std(cold - all_predictions(settled))


@pytest.mark.parametrize("fit", FITS)
def test_threads_change_nothing_and_owners_without_pairs_get_zeros(fit):
    scores, is_seen, _ = planted(2100, 2100, 0.02)
    models = []
    for n_threads in 1, 3:
        with threads.limit(n_threads):
            models.append(fit(as_lists(is_seen, scores > 0), 8, n_rounds=4))
    assert_array_equal(models[0].users, models[1].users)
    assert_array_equal(models[0].items, models[1].items)
    model = models[0]
    vector, bias = model.fold_in([], [])
    assert not np.any([model.users[-1], model.items[-1], vector])
    assert bias == model.user_biases[-1] == 0
    biases = np.array([0, model.user_biases[3], model.item_biases[4]], float)
    assert_allclose(model.predict([-1, 3, -1], [-1, -1, 4]), model.outcomes(model.mean + biases))


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize(
    "is_seen", [np.ones(shape, bool) for shape in [(1, 1), (1, 9), (9, 1), (50, 50)]] + [np.eye(40) > 0]
)
@pytest.mark.parametrize("penalty", [1e-6, 1, 1e6])
def test_degenerate_pairs_give_a_finite_model(fit, is_seen, penalty):
    for values in 1, np.random.default_rng(0).integers(2, size=is_seen.shape):
        model = fit(as_lists(is_seen, values), 33, penalty)
        assert np.isfinite(all_predictions(model)).all()
        assert np.isfinite(model.fold_in([0], [1])[0]).all()


def test_huge_strengths_are_fitted():
    _, is_seen, _ = planted()
    predicted = all_predictions(fit_implicit(as_lists(is_seen, 1e9), 8, 0.1, 40))
    assert 0.5 < predicted[is_seen].mean() < 1.1


def test_bad_input_is_refused():
    lists = as_lists(np.eye(3) > 0)
    model = fit_implicit(lists, 2)
    for attempt, cause in [
        (lambda: fit_ratings(as_lists(np.eye(3) > 1)), "no pairs"),
        (lambda: fit_ratings(as_lists(np.eye(3) > 0, np.nan)), "missing"),
        (lambda: fit_likes(as_lists(np.eye(3) > 0, 2)), "0 or 1"),
        (lambda: fit_implicit(as_lists(np.eye(3) > 0, -1)), "strength"),
        (lambda: fit_implicit(lists, 3, start=model), "another size"),
        (lambda: fit_ratings(lists, 2, start=model), "clicks"),
        (lambda: fit_implicit(lists, confidence=np.nan), "confidence"),
        (lambda: fit_ranking(lists, 10**6), "limit"),
        (lambda: fit_ranking(lists, 2, 0), "penalty"),
        (lambda: model.predict([3], [0]), "user"),
        (lambda: model.predict([0, 1], [0]), "one of each"),
        (lambda: model.fold_in([0], [np.nan]), "finite"),
        (lambda: Catalogue(np.full((2, 2), np.nan)), "missing"),
        (lambda: Catalogue(model.items).top(np.ones(3), 1, []), "shape"),
        (lambda: Catalogue(model.items).top_many(model.users, 1, lists, [0, 1, 3]), "owner"),
    ]:
        with pytest.raises(InputError, match=cause):
            attempt()
    with pytest.raises(ValueError, match="belongs"):
        dataclasses.replace(model, item_biases=model.item_biases[:2])


@pytest.mark.parametrize(("n_items", "size"), [(0, 3), (1, 1), (33, 5), (3000, 64), (1000, 131)])
@pytest.mark.parametrize("kind", ["plain", "ties", "wild", "far"])
def test_the_search_agrees_with_a_full_sort(n_items, size, kind):
    rng = np.random.default_rng(0)
    vectors, biases, queries = rng.normal(size=(n_items, size)), rng.normal(size=n_items), rng.normal(size=(6, size))
    if kind == "ties":
        vectors, biases, queries = np.rint(vectors / 3), np.rint(biases), np.rint(queries)
    vectors = {"wild": vectors * 10.0 ** rng.integers(-8, 8, vectors.shape), "far": vectors + 1e3}.get(kind, vectors)
    vectors, biases, queries = (each.astype(np.float32).astype(float) for each in (vectors, biases, queries))
    queries[0] = 0
    catalogue, seen = Catalogue(vectors, biases), as_lists(rng.random((5, n_items)) < 0.3)
    for k in 0, 1, 20, n_items + 5:
        many = catalogue.top_many(queries, k, seen, np.arange(6) - 1)
        for row, query in enumerate(queries):
            own, exact = seen[row - 1][0] if row else [], vectors @ query + biases
            order = np.argsort(-exact, kind="stable")
            expected, (items, scores) = order[~np.isin(order, own)][:k], catalogue.top(query, k, own)
            assert_array_equal(items, expected)
            assert_allclose(scores, exact[expected], rtol=1e-9)
            assert_array_equal(many[row], [*expected, *[-1] * (k - len(expected))])
