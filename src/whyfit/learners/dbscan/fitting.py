"""DBSCAN (Ester, Kriegel, Sander and Xu 1996), in memory that is linear in the rows whatever `eps` is."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from whyfit.core import threads
from whyfit.core.arrays import Array, Floats, Ints, Mask, require
from whyfit.core.errors import InputError, unknown
from whyfit.core.lanes import WIDTH
from whyfit.learners.dbscan import walks
from whyfit.learners.dbscan.groups import MIXED, Groups
from whyfit.learners.dbscan.reach import Space
from whyfit.learners.dbscan.repeats import distinct
from whyfit.learners.neighbors.model import MEASURES
from whyfit.learners.neighbors.tree import least_under

_MEASURES = {**MEASURES, "cosine": MEASURES["euclidean"]}
_PAIRS_AT_ONCE = 2 * 10**10  # at worst and times columns, between chances for Ctrl-C
_CELLS_FOR_THREADS = 12_000


@dataclass(frozen=True)
class Clusters:
    """Each row's cluster, numbered in the order of their first core rows; -1 is noise."""

    labels: Ints
    is_core: Mask

    def __post_init__(self) -> None:
        require(self.labels, np.int64, None)
        require(self.is_core, np.bool_, len(self.labels))


def fit_dbscan(
    X: Array, eps: float, min_samples: float, *, metric: str = "euclidean", weight: Floats | None = None
) -> Clusters:
    """A core row has a weight of `min_samples` or more within `eps`, its own included.

    Core rows within `eps` of each other share a cluster. Any other row joins the first cluster that reaches it.

    >>> fit_dbscan(np.array([[9], [0], [1], [2]]), 1, 3)
    Clusters(labels=array([-1,  0,  0,  0]), is_core=array([False, False,  True, False]))
    """
    if metric not in _MEASURES:
        raise unknown("metric", metric, _MEASURES)
    if not 0 < eps < math.inf:
        raise InputError(f"eps is {eps!r}, but must be a distance above 0.")
    rows = np.require(X, np.float64, ["C", "W", "A"])
    if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
        raise InputError("DBSCAN needs a table of numbers without NaN or infinity. Fill or remove such cells.")
    if weight is not None and not (weight.shape == (len(rows),) and np.isfinite(weight).all()):
        raise InputError(f"weight must hold a finite number for each of the {len(rows):,} rows.")
    if metric == "cosine":
        rows, eps = _directions(rows), math.sqrt(2 * min(eps, 3))
    firsts, numbers = distinct(rows)
    space = Space.of(rows if len(firsts) == len(rows) else rows[firsts], float(eps), _MEASURES[metric])
    places = np.empty(len(firsts), np.int64)
    places[space.tree.order] = np.arange(len(firsts))
    places = places[numbers]  # (n_rows,)
    weight = np.bincount(places, weight, len(space.tree.panels) * WIDTH).astype(np.float64)
    is_core, accompanied = _find_cores(space, weight, float(min_samples))
    labels = _label(space, _as_sets(is_core), accompanied, places[is_core[places]])
    return Clusters(np.where(labels == walks.NOISE, -1, labels)[places], is_core[places])


def _find_cores(space: Space, weight: Floats, min_samples: float) -> tuple[Mask, Ints]:
    """Also each panel's set of rows that have a neighbour."""
    totals, accompanied = np.zeros(len(weight)), np.zeros(len(space.tree.panels), np.int64)
    enough = min_samples - weight[weight < 0].sum()  # then no negative weight that is yet to come can undo it
    _over_panels(space, partial(walks.weigh, space, weight, _as_sets(weight == 1), enough, totals, accompanied))
    totals[len(space.rows) :] = -np.inf
    return totals >= min_samples, accompanied


def _label(space: Space, cores: Ints, accompanied: Ints, core_places: Ints) -> Ints:
    n_places, n_nodes = len(cores) * WIDTH, len(space.tree.spans)
    groups = Groups(cores, np.arange(n_places), np.full(n_nodes, MIXED))
    labels = np.full(n_places, walks.NOISE)
    _over_panels(space, partial(walks.join, space, groups))
    walks.number(groups.parents, core_places, labels)
    least = least_under(space.tree.spans, labels)
    _over_panels(space, partial(walks.attach, space, cores, accompanied & ~cores, labels, least))
    return labels


def _over_panels(space: Space, walk: Callable[[int, int], None]) -> None:
    """In many short runs, because some panels take far longer than others."""
    n_panels, n_cells = len(space.tree.panels), space.rows.size
    n_runs = min(n_cells // _CELLS_FOR_THREADS + 1, 16 * threads.count())
    size = min(-(-n_panels // n_runs), _PAIRS_AT_ONCE // (n_cells * WIDTH) + 1)
    threads.each(lambda start: walk(start, min(start + size, n_panels)), range(0, n_panels, size))


def _as_sets(is_member: Mask) -> Ints:
    """A word for each panel."""
    return np.packbits(is_member, bitorder="little").view(f"<u{WIDTH // 8}").astype(np.int64)


def _directions(rows: Floats) -> Floats:
    """Rows of length 1, between which the squared distance is twice the cosine distance."""
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    if not sizes.all():
        raise InputError(f"Row {sizes.argmin()} is all zeros, so it has no cosine distance. Remove such rows.")
    rows = rows / sizes
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))
