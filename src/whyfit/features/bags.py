"""Documents as bags of terms."""

import numpy as np

from whyfit.core.arrays import Array
from whyfit.core.kernel import kernel
from whyfit.features.spans import Block


def count_bags(block: Block, columns: Array) -> tuple[Block, Array]:
    """Each document's terms once, in ascending order, and their counts.

    Term `i` of the block becomes `columns[i]`, and is left out if that is -1. No two share a column.
    """
    n_documents, n_terms = len(block.starts) - 1, len(columns)
    order = np.argsort(columns)[np.count_nonzero(columns < 0) :]
    bags = Block(np.empty_like(block.ids), np.zeros(n_documents + 1, np.int64))
    counts, n_with = np.empty_like(block.ids), np.zeros(n_terms, np.int64)
    _tally(block, columns, np.zeros(n_terms, np.int64), bags, counts, n_with)
    places = np.zeros(n_terms, np.int64)
    places[order] = np.cumsum(n_with[order]) - n_with[order]
    by_term, result = np.empty((bags.starts[-1], 2), np.int32), np.empty((2, bags.starts[-1]), np.int32)
    _sort(bags, counts, columns, order, places, by_term, bags.starts.copy(), result)
    return Block(result[0], bags.starts), result[1]


@kernel
def _tally(block: Block, columns: Array, places: Array, bags: Block, counts: Array, n_with: Array) -> None:
    """`places` is one past each term's last entry."""
    end = 0
    for document in range(len(block.starts) - 1):
        first = end
        for signed in block.ids[block.starts[document] : block.starts[document + 1]]:
            term = np.uint32(signed)
            if columns[term] >= 0:
                is_new = places[term] <= first
                bags.ids[np.uint64(end)], counts[np.uint64(end)] = term, 0
                end += is_new
                places[term] = end if is_new else places[term]
                counts[np.uint64(places[term] - 1)] += 1
                n_with[term] += is_new
        bags.starts[document + 1] = end


@kernel
def _sort(
    bags: Block, counts: Array, columns: Array, order: Array, places: Array, by_term: Array, ends: Array, result: Array
) -> None:
    """Deal the entries out by term and gather them again by document, which compares nothing."""
    for document in range(len(bags.starts) - 1):
        for entry in range(np.uint64(bags.starts[document]), np.uint64(bags.starts[document + 1])):
            term = np.uint32(bags.ids[entry])
            place = np.uint64(places[term])
            by_term[place, 0], by_term[place, 1] = document, counts[entry]
            places[term] += 1
    first = np.uint64(0)
    for term in order:
        for entry in range(first, np.uint64(places[term])):
            owner = np.uint32(by_term[entry, 0])
            place = np.uint64(ends[owner])
            result[0, place], result[1, place] = columns[term], by_term[entry, 1]
            ends[owner] += 1
        first = np.uint64(places[term])
