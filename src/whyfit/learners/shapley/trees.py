"""Boosters and forests, laid out for the one TreeSHAP kernel."""

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Matrix
from whyfit.learners.boosting.booster import Booster
from whyfit.learners.forests.model import Forest
from whyfit.learners.shapley.attribution import Attribution
from whyfit.learners.shapley.quadrature import NODE, Layout, Quadrature
from whyfit.learners.trees.binning import MISSING, N_BINS

_AS_NUMBERS = np.where(np.arange(N_BINS) == MISSING, np.nan, np.arange(N_BINS))


class TreeShap:
    """Exact SHAP values of a booster's sums before its link, or of a forest's means.

    `players` gives each column's number; columns that share one are known or unknown together.
    """

    def __init__(self, model: Booster | Forest, players: Ints, n_players: int = 0) -> None:
        if players.shape != (model.n_columns,) or players.min() < 0:
            raise ValueError(f"Each of the model's {model.n_columns} columns needs a player.")
        self._n_columns, self._bins = model.n_columns, model.bins if isinstance(model, Booster) else None
        parts = _of_booster(model, players) if isinstance(model, Booster) else _of_forest(model, players)
        self._quadrature = Quadrature.of(*parts, max(n_players, int(players.max()) + 1))
        self.base = self._quadrature.base

    def explain(self, X: Matrix) -> Attribution:
        if X.ndim != 2 or X.shape[1] != self._n_columns:
            raise ValueError(f"X has shape {X.shape}, but the model takes {self._n_columns} columns.")
        if self._bins is None:
            columns = np.array((X if isinstance(X, np.ndarray) else X.toarray()).T, np.float64, order="C")
        else:
            columns = _AS_NUMBERS.take(self._bins.apply(X))
        return Attribution(self.base, self._quadrature.values(columns))


def _of_booster(booster: Booster, players: Ints) -> tuple[Layout, Floats, Floats]:
    """The roots, and then the two children of each split."""
    trees, splits = booster.trees, booster.trees.splits
    lengths, numbers = np.diff(trees.starts), np.arange(len(trees))
    starts, first_leaves = trees.starts[:-1], trees.starts[:-1] + numbers
    following = np.where(splits["following"], splits["following"] + starts.repeat(lengths)[:, None], -1)
    split_of = np.append(np.where(lengths, starts, -1), following)
    leaves = [splits["leaf"] + first_leaves.repeat(lengths), np.arange(len(splits)) + numbers.repeat(lengths) + 1]
    leaf_of = np.append(first_leaves, np.column_stack(leaves))
    values = np.where(split_of < 0, trees.values[leaf_of], 0)

    sides = np.unpackbits(splits["goes_right"].astype("<u8").view(np.uint8), axis=1, bitorder="little")
    dividing = np.zeros(len(splits) + 1, NODE)  # the last stands for any leaf
    dividing["missing_side"][:-1], sides[:, MISSING] = sides[:, MISSING], 0
    owners, borders = np.divmod(np.flatnonzero(sides[:, 1:] != sides[:, :-1]), sides.shape[1] - 1)
    dividing["borders"][:-1] = owners.searchsorted(np.arange(len(splits))[:, None] + [0, 1])
    dividing["left"][:-1], dividing["column"][:-1] = len(trees) + 2 * np.arange(len(splits)), splits["column"]
    dividing["player"] = players[booster.bins.source[dividing["column"]]]

    outputs = numbers % len(booster.constant)
    layout = Layout(dividing.take(split_of), borders.astype(np.float64), values.reshape(-1, 1), outputs)
    return layout, trees.sizes[leaf_of].astype(np.float64), booster.constant


def _of_forest(forest: Forest, players: Ints) -> tuple[Layout, Floats, Floats]:
    """The roots, and then each tree's other nodes."""

    def joined(arrays: list[Array]) -> Array:
        return np.concatenate([array[:1] for array in arrays] + [array[1:] for array in arrays])

    trees = forest.trees
    offsets = np.cumsum([len(trees) - 1] + [len(tree.nodes) - 1 for tree in trees[:-1]])
    lefts = (tree.nodes["left"] for tree in trees)
    left = joined([np.where(own, own + offset, 0) for own, offset in zip(lefts, offsets, strict=True)])
    columns, nodes = joined([tree.nodes["column"] for tree in trees]), np.zeros(len(left), NODE)
    nodes["left"], nodes["column"], nodes["missing_side"] = left, columns >> 1, columns & 1
    nodes["player"], nodes["borders"] = players[columns >> 1], np.arange(len(nodes))[:, None] + [0, 1]
    values = np.ascontiguousarray(joined([tree.values for tree in trees]) * ((left == 0) / len(trees))[:, None])
    layout = Layout(nodes, joined([tree.nodes["threshold"] for tree in trees]), values, np.zeros(len(trees), np.int64))
    return layout, joined([tree.facts["weight"] for tree in trees]).astype(np.float64), np.zeros(forest.n_outputs)
