"""The items with the greatest `vector @ item + bias`, exactly.

The scan reads a copy with 8 bits to an entry. With the length of each item's rounding error, that bounds its score
from above, and only items whose bound reaches the best so far are scored in full. Long vectors come first, and a
panel of vectors too short to matter is passed over.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Mask, Singles
from whyfit.core.errors import InputError, check_whole
from whyfit.core.intrinsics import trailing_zeros
from whyfit.core.kernel import helper, kernel
from whyfit.core.lanes import WIDTH, bits, filled, load
from whyfit.learners.factors.model import exact_product
from whyfit.learners.lists import Lists, Members
from whyfit.learners.neighbors import heap
from whyfit.learners.pairwise import as_panels

_LONGEST = 1e18  # of a vector, so that no product overflows


class _Index(NamedTuple):
    vectors: Singles
    biases: Singles
    order: Ints  # the item at each place of the scan
    panels: Array  # int8 (n_panels, size, WIDTH)
    terms: Singles  # (n_panels, 3, WIDTH): what 1 stands for, the length of the error, and the bias
    reach: Floats  # (n_panels, 2): the greatest length and the greatest bias


class Catalogue:
    """Item vectors, laid out to be searched.

    >>> Catalogue(np.array([[1.0, 0], [0, 1], [1, 1]])).top(np.array([2.0, 1]), 5, np.array([2]))
    (array([0, 1], dtype=int32), array([2., 1.]))
    """

    def __init__(self, vectors: Array, biases: Array | None = None) -> None:
        vectors, lengths = _checked(vectors, None)
        biases = np.zeros(len(vectors), np.float32) if biases is None else np.array(biases, np.float32)
        if biases.shape != lengths.shape or not (np.abs(biases) < _LONGEST**2).all():
            raise InputError("Each item needs one finite bias.")
        order = np.lexsort((-biases, -lengths))
        rounded, terms = np.empty(vectors.shape, np.int8), np.empty((len(vectors), 3), np.float32)
        for first in range(0, len(order), 2048):
            own = slice(first, first + 2048)
            rows = vectors[order[own]]
            units = np.maximum(np.abs(rows).max(axis=1, initial=0) / 127, 1e-30)[:, None]
            rounded[own] = np.rint(rows / units)
            terms[own, 0], terms[own, 1] = units[:, 0], _lengths(rows - rounded[own] * units)
        terms[:, 1] += 3e-7 * (vectors.shape[1] + 4) * lengths[order]  # covers the scan's own rounding
        terms[:, 2] = biases[order]
        reach = as_panels(np.column_stack([lengths * (1 + 1e-9), biases])[order]).max(axis=2)
        self._index = _Index(vectors, biases, order, as_panels(rounded), as_panels(terms), reach)

    def top(self, vector: Array, k: int, seen: Array) -> tuple[Members, Floats]:
        """At most `k` items that are not among `seen`, and their scores: best first, and equals by number."""
        check_whole("k", k, 0)
        n_items, seen = len(self._index.order), np.asarray(seen, np.int64)
        seen = seen[(seen >= 0) & (seen < n_items)].astype(np.int32)
        items, scores = self._search(np.asarray(vector)[None], k, np.array([[0, len(seen)]]), seen)
        return items[items >= 0], scores[items >= 0]

    def top_many(self, vectors: Array, k: int, seen: Lists, owners: Array) -> Members:
        """`top` for each vector, without the items of its owner (none for -1). Short rows are filled with -1."""
        check_whole("k", k, 0)
        owners = np.asarray(owners, np.int64)
        is_listed = owners.shape == (len(vectors),) and ((owners >= -1) & (owners < seen.n_owners)).all()
        if not is_listed or seen.n_members > len(self._index.order):
            raise InputError("Each vector needs an owner in the lists of seen items, which must be of this catalogue.")
        spans = np.column_stack([seen.starts[np.maximum(owners, 0)], seen.starts[owners + 1]])
        items, _ = self._search(vectors, k, spans, seen.members)
        return np.pad(items, [(0, 0), (0, k - items.shape[1])], constant_values=-1)

    def _search(self, vectors: Array, k: int, spans: Ints, seen: Members) -> tuple[Members, Floats]:
        n_items, size = self._index.vectors.shape
        vectors, lengths = _checked(vectors, size)
        shape = len(vectors), min(k, n_items)
        items, costs = np.full(shape, -1, np.int32), np.full(shape, np.inf)

        def work(first: int, stop: int) -> None:
            own, is_seen = slice(first, stop), np.zeros(n_items, bool)
            _search(self._index, vectors[own], lengths[own], spans[own], seen, is_seen, costs[own], items[own])

        if items.size:
            threads.for_blocks(work, len(vectors), 0.02 * n_items * size + 200 * shape[1])
        return items, 0 - costs


def _lengths(rows: Singles) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64)))


def _checked(vectors: Array, size: int | None) -> tuple[Singles, Floats]:
    vectors = np.require(vectors, np.float32, ["C", "W", "A"])
    if vectors.ndim != 2 or size not in (None, vectors.shape[1]):
        raise InputError(f"The vectors have shape {vectors.shape}. Give rows of one size for items and for queries.")
    if not (lengths := _lengths(vectors)).max(initial=0) < _LONGEST:
        raise InputError("A vector has missing, infinite or huge entries. Check what it was made from.")
    return vectors, lengths


@intrinsic  # type: ignore[untyped-decorator]
def _as_floats(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(signature.return_type))

    return type(lanes)(types.float32)(lanes), generate


@helper
def _scan(index: _Index, vector: Singles, length: float, is_seen: Mask, costs: Floats, items: Members) -> None:
    """Fill a heap whose costs are minus the scores."""
    size = len(vector)
    for number in range(len(index.panels)):
        if index.reach[number, 0] * length + index.reach[number, 1] < -costs[0]:
            continue
        panel, terms = index.panels[number], index.terms[number]
        a = b = c = d = filled(vector, 0.0)
        for fourth in range(size >> 2):
            at, entries = 4 * fourth * WIDTH, vector[4 * fourth :]
            a = a + _as_floats(load(panel, at)) * entries[0]
            b = b + _as_floats(load(panel, at + WIDTH)) * entries[1]
            c = c + _as_floats(load(panel, at + 2 * WIDTH)) * entries[2]
            d = d + _as_floats(load(panel, at + 3 * WIDTH)) * entries[3]
        for column in range(size & ~3, size):
            a = a + _as_floats(load(panel, column * WIDTH)) * vector[column]
        bounds = (a + b + (c + d)) * load(terms, 0) + load(terms, WIDTH) * length + load(terms, 2 * WIDTH)
        hopeful = bits(-costs[0] <= bounds) & ((1 << min(WIDTH, len(index.order) - number * WIDTH)) - 1)
        while hopeful:
            item = index.order[number * WIDTH + trailing_zeros(hopeful)]
            hopeful &= hopeful - 1
            cost = -((exact_product(index.vectors[item], vector) if length else 0.0) + index.biases[item])
            if heap.is_beyond(costs[0], items[0], cost, item) and not is_seen[item]:
                heap.replace_farthest(costs, items, cost, item)  # type: ignore[arg-type]


@kernel
def _search(
    index: _Index,
    vectors: Singles,
    lengths: Floats,
    spans: Ints,
    seen: Members,
    is_seen: Mask,
    costs: Floats,
    items: Members,
) -> None:
    for query in range(len(vectors)):
        own = seen[spans[query, 0] : spans[query, 1]]
        for item in own:
            is_seen[item] = True
        _scan(index, vectors[query], lengths[query], is_seen, costs[query], items[query])
        heap.sort(costs[query], items[query])
        for item in own:
            is_seen[item] = False
