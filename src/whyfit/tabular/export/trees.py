"""Boosters and forests as `TreeEnsemble` nodes, which compare and add in float64."""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Floats, Ints, Mask
from whyfit.learners.boosting.booster import Booster
from whyfit.learners.forests.model import Forest
from whyfit.learners.trees.binning import MISSING, OTHER
from whyfit.tabular.export.graph import Value

_AT_MOST, _AMONG = 0, 6  # ONNX's BRANCH_LEQ and BRANCH_MEMBER


class _Splits(NamedTuple):
    """Those of all trees. A child, like a root, is the position of a split, or `~position` of a leaf."""

    column: Ints
    threshold: Floats  # a row passes with a value up to this; NaN where it must be in a set instead
    missing_passes: Mask
    if_passed: Ints
    if_failed: Ints


def booster_sums(booster: Booster, X: Value) -> Value:
    """`(n_rows, n_outputs)`. Each set of bins turns back into a threshold, or a set of category codes."""
    trees, bins, n_outputs = booster.trees, booster.bins, len(booster.constant)
    column, lengths = trees.splits["column"], np.diff(trees.starts)
    tree = np.repeat(np.arange(len(trees)), lengths)
    start, first_leaves = trees.starts[tree], n_outputs + trees.starts[:-1] + np.arange(len(trees))
    leaves = first_leaves[tree] + np.array([trees.splits["leaf"], np.arange(len(tree)) - start + 1])
    following = trees.splits["following"].T
    left, right = np.where(following > 0, start + following, ~leaves)

    words = np.ascontiguousarray(trees.splits["goes_right"], "<u8")
    goes_right = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").view(bool)
    differs = goes_right[:, OTHER:] != goes_right[:, [OTHER]]  # from the bin of the least numbers, or of unknown codes
    threshold = bins.edges[column, differs.argmax(axis=1) - 1]  # the last edge, infinity, where no bin does

    is_set = bins.is_category[column] & np.isfinite(threshold)
    codes = bins.edges[column[is_set], : differs.shape[1]]
    is_listed = np.roll(differs[is_set], -1, axis=1) & np.isfinite(codes)
    codes[:, -1], is_listed[:, -1] = np.nan, True  # ends each set

    passes_right = goes_right[:, OTHER] ^ is_set
    splits = _Splits(
        bins.source[column],
        np.where(is_set, np.nan, threshold),
        goes_right[:, MISSING] == passes_right,
        *np.where(passes_right, [right, left], [left, right]),
    )
    roots = np.append(~np.arange(n_outputs), np.where(lengths > 0, trees.starts[:-1], ~first_leaves))
    outputs = np.append(np.arange(n_outputs), np.repeat(np.arange(len(trees)) % n_outputs, lengths + 1))
    return _sums(X, splits, roots, np.append(booster.constant, trees.values), outputs, codes[is_listed])


def forest_mean(forest: Forest, X: Value) -> Value:
    """`(n_rows, n_outputs)`. An ONNX leaf holds one number, so among classes it holds its row in a table of shares."""
    sizes = np.array([len(tree.nodes) for tree in forest.trees])
    nodes, starts = np.concatenate([tree.nodes for tree in forest.trees]), sizes.cumsum() - sizes
    is_split, tree = nodes["left"] > 0, np.repeat(np.arange(len(sizes)), sizes)
    position = np.where(is_split, is_split.cumsum() - 1, -(~is_split).cumsum())
    own, left = nodes[is_split], (starts[tree] + nodes["left"])[is_split]
    splits = _Splits(own["column"] >> 1, own["threshold"], own["column"] & 1 == 0, position[left], position[left + 1])
    values = np.concatenate([tree.values[tree.nodes["left"] == 0] for tree in forest.trees])
    if forest.n_outputs == 1:
        return _sums(X, splits, position[starts], values[:, 0], np.zeros(len(values), np.int64)) / float(len(sizes))
    _, firsts, rows = np.unique(values.view(f"V{values[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
    reached = _sums(X, splits, position[starts], rows.astype(np.float64), tree[~is_split]).cast(np.int64)
    return X.graph.sum_of_picks(values[firsts], reached) / float(len(sizes))


def _sums(X: Value, splits: _Splits, roots: Ints, values: Floats, outputs: Ints, sets: Floats | None = None) -> Value:
    """Each leaf adds its value to its output. A tree that is only a leaf gets a split with that leaf on both sides."""
    is_bare, n_splits = roots < 0, len(splits.column)
    bare = roots[is_bare]
    stumps = _Splits(np.zeros_like(bare), np.zeros(len(bare)), np.zeros(len(bare), bool), bare, bare)
    column, threshold, missing_passes, if_passed, if_failed = map(np.append, splits, stumps)
    integers = {
        "tree_roots": np.where(is_bare, n_splits + is_bare.cumsum() - 1, roots),
        "nodes_featureids": column,
        "nodes_missing_value_tracks_true": missing_passes,
        "nodes_trueleafs": if_passed < 0,
        "nodes_truenodeids": np.maximum(if_passed, ~if_passed),
        "nodes_falseleafs": if_failed < 0,
        "nodes_falsenodeids": np.maximum(if_failed, ~if_failed),
        "leaf_targetids": outputs,
    }
    return X.then(
        "TreeEnsemble",
        n_targets=int(outputs.max()) + 1,
        nodes_modes=np.where(np.isnan(threshold), _AMONG, _AT_MOST).astype(np.uint8),
        nodes_splits=np.where(np.isnan(threshold), 0.0, threshold),
        leaf_weights=values,
        **{name: array.astype(np.int64).tolist() for name, array in integers.items()},
        **({} if sets is None or not len(sets) else {"membership_values": sets}),
    )
