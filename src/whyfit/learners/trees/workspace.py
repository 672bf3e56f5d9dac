"""All that the kernels read and write while they grow a tree, allocated once for a whole fit."""

from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Bytes, Floats, Ints, Records, Singles, Words

PLAN = np.dtype(
    [
        # Fixed for the fit
        ("n_parts", np.int64),
        ("count_bits", np.int64),
        ("stripe", np.int64),  # blocks in a row that go to one part
        ("max_depth", np.int64),
        ("many_rows", np.int64),  # from this many, a histogram is shared out by rows rather than by columns
        ("learning_rate", np.float64),
        ("max_step", np.float64),
        ("l1_strength", np.float64),
        ("l2_strength", np.float64),
        ("count_mask", np.int32),
        ("min_rows", np.int32),
        ("min_category_rows", np.int32),
        ("row_limit", np.uint32),  # a row is sampled if its random bits do not exceed this
        ("is_constrained", np.bool_),  # there is an L1 penalty or a monotonic constraint
        ("is_random", np.bool_),
        # For the tree; penalties and minima are in packed units
        ("output", np.int64),
        ("key", np.uint32),
        ("gradient_scale", np.float64),
        ("curvature_scale", np.float64),
        ("l1", np.float32),
        ("l2", np.float32),
        ("group_l2", np.float32),
        ("min_curvature", np.int32),
        ("curvature_of_min_rows", np.int32),
        ("spacer", np.uint8, 64),  # what follows changes often: keep it off the cache lines above
        # For the step
        ("n_splits", np.int64),
        ("smaller", np.int64),  # the leaf whose histogram is summed from its rows
        ("larger", np.int64),  # its sibling, or -1 at the root
        ("by_rows", np.bool_),
    ],
    align=True,
)

COLUMN = np.dtype(
    [
        ("start", np.int64),  # its place in a histogram, padded to a multiple of 8
        ("stop", np.int64),
        ("n_bins", np.int64),
        ("direction", np.int64),  # of a monotonic constraint: -1, 0 or 1
        ("part", np.int64),  # which thread searches it; -1 if this tree does not use it
        ("is_category", np.bool_),
        ("is_overflow", np.bool_),  # its histogram lacks the rows in `MISSING` and `OTHER`
    ],
    align=True,
)

LEAF = np.dtype(
    [
        ("total", np.int64),  # the sum of its packed rows
        ("n_rows", np.int64),
        ("depth", np.int64),
        ("parent", np.int64),  # the split that made it, and on which side
        ("side", np.int64),
        ("histogram", np.int64),
        ("best_part", np.int64),  # whose candidate is its best split
        ("gain_bits", np.int64),  # of that split; 0 if it has none
        ("lowest", np.float32),  # bounds on its value, from monotonic constraints
        ("highest", np.float32),
        ("can_split", np.bool_),
    ],
    align=True,
)

# What one part knows of one leaf: where its share of the rows is, and the best split among its columns.
SHARE = np.dtype(
    [
        ("start", np.int64),
        ("stop", np.int64),
        ("total", np.int64),
        ("gain_bits", np.int64),
        ("column", np.int64),
        ("left", np.int64),  # the packed sum of the rows that would go left
        ("goes_right", np.uint64, 4),
        ("spacer", np.uint8, 48),
    ],
    align=True,
)


class Workspace(NamedTuple):
    """Rows are dealt to the parts a stripe of blocks at a time, and stay with their part for the whole tree."""

    plan: Records  # (1,)
    mailboxes: Ints
    columns: Records
    bins: Bytes  # (n_columns, n_rows)
    words: Words  # (n_words, n_rows)
    word_starts: Ints
    gradient: Singles  # (n_outputs, n_rows)
    curvature: Singles
    weight: Singles  # (n_rows,)
    raw: Floats  # (n_outputs, n_rows)
    sizes: Floats  # (n_blocks, 3)
    packed: Ints  # (n_rows,)
    rows: Array  # (n_parts, 2, room) uint32; a leaf's rows are in the list numbered by its depth's parity
    tallies: Ints  # (n_parts, TALLY_SIZE), all zero between steps
    histograms: Ints  # (n_parts + max_leaves, all columns' bins): each part's partial sums, then the leaves'
    leaves: Records  # (max_leaves,)
    shares: Records  # (n_parts, max_leaves)
    splits: Records  # (max_leaves - 1,): with `values`, the tree
    values: Floats  # (max_leaves,)
