"""Documents in order: each joins the kept document that is most like it, or else is kept.

Only kept documents enter the bands' hash tables, so a million copies of one text make one comparison each. Nor do
groups chain: each member is within the threshold of the document that stands for it.
"""

import math
from typing import NamedTuple

import numpy as np

from whyfit.core.arrays import Array, Floats, Ints, Mask, Words
from whyfit.core.intrinsics import prefetch
from whyfit.core.kernel import inlined, kernel
from whyfit.text.duplicates.sketches import N_HASHES, Sketches

_LONGEST_CHAIN = 64  # documents tried in one band; more share it only where they have much boilerplate in common
_AT_ONCE = 20_000  # documents between chances for Ctrl-C


class Groups(NamedTuple):
    leaders: Ints  # the kept document that stands for each; itself, if it is kept
    similarities: Floats  # Jaccard's, with the leader
    is_crowded: Mask  # kept, without being compared with all its candidates


class _Tables(NamedTuple):
    latest: Array  # int32 (n_bands, n_slots): the last document kept in each slot, or -1
    earlier: Array  # int32 (n_documents, n_bands): the one before it
    tried_by: Array  # int32: the last document that was compared with each


def group(sketches: Sketches, threshold: float) -> Groups:
    n_documents, n_bands = sketches.keys.shape
    latest = np.full((n_bands, 2 ** n_documents.bit_length()), -1, np.int32)
    tables = _Tables(latest, np.empty((n_documents, n_bands), np.int32), np.full(n_documents, -1, np.int32))
    groups = Groups(np.arange(n_documents), np.ones(n_documents), np.zeros(n_documents, bool))
    least_agreeing = int(N_HASHES * threshold - 4.5 * math.sqrt(N_HASHES * threshold * (1 - threshold)) - 2)
    for start in range(0, n_documents, _AT_ONCE):
        _group(sketches, tables, threshold, least_agreeing, start, min(start + _AT_ONCE, n_documents), groups)
    return groups


@kernel
def _group(
    sketches: Sketches, tables: _Tables, threshold: float, least_agreeing: int, start: int, stop: int, groups: Groups
) -> None:
    shingles, starts, keys, signatures = sketches
    last_slot = tables.latest.shape[1] - 1
    for document in range(start, stop):
        own, best, leader, is_crowded = shingles[starts[document] : starts[document + 1]], threshold, document, False
        for band in range(keys.shape[1] if len(own) else 0):
            prefetch(tables.latest[band], keys[min(document + 1, stop - 1), band] & last_slot)
            other, n_tried = tables.latest[band, keys[document, band] & last_slot], 0
            while other >= 0 and n_tried < _LONGEST_CHAIN:
                if keys[other, band] == keys[document, band] and tables.tried_by[other] != document:
                    tables.tried_by[other], n_agreeing = document, 0
                    for i in range(N_HASHES):
                        n_agreeing += signatures[document, i] == signatures[other, i]
                    if n_agreeing >= least_agreeing:
                        similarity = _jaccard(own, shingles[starts[other] : starts[other + 1]], best)
                        if similarity > best or (similarity == best and other < leader):
                            best, leader = similarity, other
                other, n_tried = tables.earlier[other, band], n_tried + 1
            is_crowded |= other >= 0
        if leader != document:
            groups.leaders[document], groups.similarities[document] = leader, best
        elif len(own):
            groups.is_crowded[document] = is_crowded
            for band in range(keys.shape[1]):
                slot = keys[document, band] & last_slot
                tables.earlier[document, band], tables.latest[band, slot] = tables.latest[band, slot], document


@inlined
def _jaccard(left: Words, right: Words, least: float) -> float:
    """Of two ascending sets; or 0, as soon as it is sure to be under `least`."""
    n_both = len(left) + len(right)
    most_unshared = n_both * (1 - least) / (1 + least) + 1
    i = j = n_shared = 0
    while i < len(left) and j < len(right):
        if i + j - 2 * n_shared > most_unshared:
            return 0.0
        first, second = left[np.uint64(i)], right[np.uint64(j)]
        i, j, n_shared = i + (first <= second), j + (second <= first), n_shared + (first == second)
    return n_shared / (n_both - n_shared)
