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
    """Each leaf adds its value to its output.

    A tree that is only a leaf gets a split with that leaf on both sides. Older releases of ONNX Runtime misread a
    root whose children have the same position, even as a split and a leaf, so such a leaf gives way to a copy.
    """
    bare = roots[roots < 0]
    stumps = _Splits(np.zeros_like(bare), np.zeros(len(bare)), np.zeros(len(bare), bool), bare, bare)
    roots = np.where(roots < 0, len(splits.column) + (roots < 0).cumsum() - 1, roots)
    splits = _Splits._make(map(np.append, splits, stumps))
    children = np.array([splits.if_passed, splits.if_failed])
    is_leaf, position = children < 0, np.maximum(children, ~children)

    misread = roots[position[0, roots] == position[1, roots]]
    leaves = np.append(np.arange(len(values)), position[0, misread])
    position[is_leaf[:, misread].argmax(axis=0), misread] = np.arange(len(values), len(leaves))

    is_set = np.isnan(splits.threshold)
    integers = {
        "tree_roots": roots,
        "nodes_featureids": splits.column,
        "nodes_missing_value_tracks_true": splits.missing_passes,
        "nodes_trueleafs": is_leaf[0],
        "nodes_truenodeids": position[0],
        "nodes_falseleafs": is_leaf[1],
        "nodes_falsenodeids": position[1],
        "leaf_targetids": outputs[leaves],
    }
    return X.then(
        "TreeEnsemble",
        n_targets=int(outputs.max()) + 1,
        nodes_modes=np.where(is_set, _AMONG, _AT_MOST).astype(np.uint8),
        nodes_splits=np.where(is_set, 0.0, splits.threshold),
        leaf_weights=values[leaves],
        **{name: array.astype(np.int64).tolist() for name, array in integers.items()},
        **({"membership_values": sets} if is_set.any() else {}),
    )
