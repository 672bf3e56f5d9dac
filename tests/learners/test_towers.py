from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import with_config

from whyfit.core import modelfile, threads
from whyfit.core.errors import InputError
from whyfit.learners.lists import Lists
from whyfit.learners.network.architecture import Architecture
from whyfit.learners.network.network import Network, gradient_error
from whyfit.learners.towers.batches import Sampler, cost
from whyfit.learners.towers.fitting import fit_towers
from whyfit.learners.towers.model import Towers, histories_of

RANDOM = np.random.default_rng(0)
TRAITS, TASTES = RANDOM.normal(size=(500, 3)), RANDOM.normal(size=(400, 3))
ITEM_X = np.column_stack([TRAITS * [1, 1e6, 1e-6] + [1e7, 0, 0], np.ones(500), RANDOM.normal(size=(500, 3))])
AFFINITY = TASTES @ TRAITS.T
OLD_USERS, OLD_ITEMS = 300, 400  # the rest have no pairs
CHOSEN = np.argsort(-AFFINITY[:OLD_USERS, :OLD_ITEMS] - RANDOM.gumbel(size=(OLD_USERS, OLD_ITEMS)))[:, :30]
MET = RANDOM.random((OLD_USERS, OLD_ITEMS)).argsort()[:, :60]
NOISE = RANDOM.normal(size=AFFINITY.shape)


@with_config(arbitrary_types_allowed=True)
@dataclass(frozen=True)
class Model:
    towers: Towers


def lists_of(items, values=NOISE):
    users = np.repeat(np.arange(len(items)), items.shape[1])
    return Lists.of(users, items.ravel(), values[users, items.ravel()], *values.shape)


def scores_of(towers, lists, user_X=None):
    return towers.embed_users(lists, ITEM_X, user_X) @ towers.embed_items(ITEM_X).T


def gain(scores, truth):
    """The affinity of each user's first ten, as a share of the best possible."""
    return np.take_along_axis(truth, np.argsort(-scores)[:, :10], 1).mean() / np.sort(truth)[:, -10:].mean()


@pytest.fixture(scope="module")
def towers():
    return fit_towers(lists_of(CHOSEN), ITEM_X, np.where(np.arange(400)[:, None] % 5, TASTES, np.nan))


def test_new_items_are_ranked_by_a_history_alone():
    scores = scores_of(fit_towers(lists_of(CHOSEN), ITEM_X), lists_of(CHOSEN))
    assert gain(scores[:OLD_USERS, OLD_ITEMS:], AFFINITY[:OLD_USERS, OLD_ITEMS:]) > 0.9


def test_a_new_user_is_placed_by_columns_or_by_a_history(towers):
    truth, items = AFFINITY[OLD_USERS:], towers.embed_items(ITEM_X)
    by_columns = [towers.embed_user(taste, np.empty((0, 7)), []) for taste in TASTES[OLD_USERS:]]
    by_history = [towers.embed_user(None, ITEM_X[row.argsort()[-30::6]], np.ones(5)) for row in truth]
    assert gain(by_columns @ items.T, truth) > 0.85
    assert gain(by_history @ items.T, truth) > 0.85


def test_ratings_of_new_items_come_on_their_own_scale():
    truth = 1000 + 10 * (AFFINITY + TASTES[:, :1] + TRAITS[:, 1])
    lists = lists_of(MET, truth + 5 * NOISE)
    errors = (scores_of(fit_towers(lists, ITEM_X, loss="ratings"), lists) - truth)[:OLD_USERS, OLD_ITEMS:]
    assert np.sqrt(np.mean(errors**2)) < 0.45 * truth.std()


def test_likes_come_as_log_odds():
    likes = AFFINITY + NOISE > 1.5
    lists, held = lists_of(MET, likes), np.s_[:OLD_USERS, OLD_ITEMS:]
    chances = 1 / (1 + np.exp(-scores_of(fit_towers(lists, ITEM_X, loss="likes"), lists)[held]))
    assert chances.mean() == pytest.approx(likes[held].mean(), abs=0.03)
    assert np.mean((chances - likes[held]) ** 2) < 0.75 * likes.var()


def test_noise_is_not_learned():
    lists = lists_of(MET[:, :10])
    assert scores_of(fit_towers(lists, ITEM_X, TASTES, loss="ratings"), lists, TASTES).std() < 0.15


@pytest.mark.parametrize("loss", ["ranking", "ratings", "likes"])
def test_gradients_agree_with_finite_differences(loss):
    lists = lists_of(MET, NOISE > 0)
    histories = histories_of(lists, TRAITS.astype(np.float32), loss, 0.5, 0.5)
    sampler = Sampler(lists, np.ones(MET.size, bool), histories, TASTES.astype(np.float32), loss, 0.3)
    shapes = Architecture(8, (6, 4), "tanh"), Architecture(3, (6, 4), "tanh")
    networks = [Network(shape, shape.initial_parameters()) for shape in shapes]
    arguments = *networks, sampler.draw(np.random.default_rng(0)), loss, 0.2, 1
    cost(*arguments, learns=True)
    assert max(gradient_error(network, lambda: cost(*arguments), network.gradient) for network in networks) < 1e-6


def test_a_history_in_training_never_holds_its_targets():
    lists = lists_of(CHOSEN)
    histories = histories_of(lists, np.eye(500, dtype=np.float32), "ranking", 0, 1)
    sampler = Sampler(lists, np.ones(CHOSEN.size, bool), histories, np.empty((400, 0), np.float32), "ranking", 0)
    batch = sampler.draw(np.random.default_rng(0))
    assert batch.user_X[:, :500].any()
    assert not (batch.user_X[batch.users, :500] * batch.item_X[batch.items]).any()


def test_one_user_gets_the_vector_of_the_batch(towers):
    lists = lists_of(CHOSEN)
    items, values = lists[7]
    expected = towers.embed_users(lists, ITEM_X, TASTES)[7]
    assert_allclose(towers.embed_user(TASTES[7], ITEM_X[items], values), expected, atol=1e-5)
    assert_array_equal(towers.embed_user(None, ITEM_X[:1], [1]), towers.embed_user(TASTES[0] * np.nan, ITEM_X[:1], [1]))


def test_a_seed_settles_the_fit_on_any_number_of_threads():
    with threads.limit(1):
        first = fit_towers(lists_of(CHOSEN), ITEM_X, n_steps=20)
    assert_array_equal(first.users.parameters, fit_towers(lists_of(CHOSEN), ITEM_X, n_steps=20).users.parameters)


@pytest.mark.parametrize("loss", ["ranking", "ratings", "likes"])
def test_one_pair_is_enough(loss):
    lists = lists_of(np.array([[3]]), np.ones((2, 500)))
    assert np.isfinite(scores_of(fit_towers(lists, ITEM_X, loss=loss, n_steps=10), lists)).all()


def test_towers_come_back_from_a_file_and_are_checked(towers, tmp_path):
    modelfile.save(tmp_path / "model", "towers", Model(towers))
    loaded = modelfile.load(tmp_path / "model", {"towers": f"{__name__}:Model"}).towers
    assert_array_equal(scores_of(loaded, lists_of(CHOSEN), TASTES), scores_of(towers, lists_of(CHOSEN), TASTES))
    with pytest.raises(ValueError, match="not well formed"):
        replace(towers, users=towers.items)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"item_X": ITEM_X[:9]}, "a row for each of the 500 items"),
        ({"user_X": TASTES[:9]}, "a row for each of the 400 users"),
        ({"item_X": ITEM_X * np.inf}, "infinity"),
        ({"lists": lists_of(MET[:0])}, "at least one pair"),
        ({"lists": lists_of(MET, NOISE * np.nan), "loss": "ratings"}, "must be finite"),
        ({"loss": "likes"}, "from 0 to 1"),
        ({"loss": "rating"}, "Did you mean 'ratings'"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        fit_towers(**{"lists": lists_of(MET), "item_X": ITEM_X} | changes)
