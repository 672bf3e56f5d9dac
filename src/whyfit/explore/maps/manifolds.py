"""The maps that follow each row's neighbours. A library lays out a sample, and the other rows are placed among it."""

import warnings
from importlib.util import find_spec
from typing import Any

import numpy as np

from whyfit.core.arrays import Floats
from whyfit.core.errors import InputError
from whyfit.core.notes import Notes
from whyfit.data.splits import at_most
from whyfit.features.components import along
from whyfit.learners.neighbors.model import Points, closeness
from whyfit.learners.pca.model import Projection
from whyfit.report.diagnosis import Finding

_MOST_ROWS = {"isomap": 3_000, "tsne": 3_000, "umap": 5_000}
_MOST_AXES = {"isomap": 10, "tsne": 3, "umap": 10}
_FEWEST_ROWS, _WIDEST = 10, 50
_MOST_ISLANDS = 20  # scikit-learn compares each with each
_N_ANCHORS, _ROWS_AT_ONCE = 5, 20_000


def check(method: str, wanted: float | None) -> None:
    if isinstance(wanted, float):
        raise InputError(f"--method {method} has no shares of variance. Give --components a count, such as 2.")
    if wanted and wanted > _MOST_AXES[method]:
        raise InputError(f"--method {method} makes at most {_MOST_AXES[method]} components. For more, use pca.")
    if method == "umap" and not find_spec("umap"):
        raise InputError("--method umap needs an extra: pip install 'whyfit[umap]'")


def lay_out(
    method: str, points: Floats, spectrum: Projection, count: int, seed: int, notes: Notes
) -> tuple[Floats, int, tuple[Finding, ...]]:
    """All rows' coordinates, and how many the library laid out. The copies of a row count once, and share a place."""
    if len(spectrum.components) > _WIDEST:
        notes.add(
            f"Distances were measured in the first {_WIDEST} principal components, which hold "
            f"{spectrum.shares[:_WIDEST].sum():.0%} of the variance."
        )
        points = along(points - spectrum.mean, spectrum.components[:_WIDEST])
    most = _MOST_ROWS[method] // (3 if method == "tsne" and count > 2 else 1)
    distinct = np.unique(points[at_most(np.arange(len(points)), 20 * most, seed)], axis=0)
    sample = distinct[at_most(np.arange(len(distinct)), most, seed)]
    if len(sample) < (fewest := max(_FEWEST_ROWS, 3 * count)):
        raise InputError(
            f"--method {method} needs {fewest} different rows, but there are {len(sample)}. Use --method pca."
        )
    if len(distinct) > most or len(points) > 20 * most:
        notes.add(
            f"Ran --method {method} on a sample of {len(sample):,} of the {len(points):,} rows, as it is slow on more. "
            "The others were placed by their nearest rows in the sample."
        )
    anchors, findings = Points(sample, "euclidean"), tuple[Finding, ...]()
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        if method == "isomap":
            places, findings = _isomap(anchors, count)
        else:
            places = (_tsne if method == "tsne" else _umap)(anchors, count, seed % 2**32)
    places = places.astype(np.float64)
    blocks = (points[start : start + _ROWS_AT_ONCE] for start in range(0, len(points), _ROWS_AT_ONCE))
    return np.concatenate([_among(anchors, places, block) for block in blocks]), len(sample), findings


def _among(anchors: Points, places: Floats, points: Floats) -> Floats:
    """A mean of the nearest anchors' places. One far from the first hardly counts, or a row would land in a gap."""
    distances, nearest = anchors.nearest(points, _N_ANCHORS)
    offsets = places[nearest] - places[nearest[:, :1]]  # (n_rows, n_anchors, n_axes)
    gaps = (offsets**2).sum(axis=2) / (0.01 * places.var(axis=0).sum() or 1.0)
    weights = closeness(distances, "distance") / (1 + gaps) ** 2
    return np.asarray(places[nearest[:, 0]] + (weights[..., None] * offsets).sum(axis=1) / weights.sum(axis=1)[:, None])


def _isomap(anchors: Points, count: int) -> tuple[Floats, tuple[Finding, ...]]:
    from sklearn.manifold import Isomap

    k = min(10, len(anchors.rows) // 3)
    while (n_islands := _count_islands(anchors, k)) > _MOST_ISLANDS:
        k *= 2
    try:
        places = Isomap(n_neighbors=k, n_components=count, eigen_solver="dense").fit_transform(anchors.rows)
    except ValueError as error:  # an eigenvalue is negative
        raise InputError(f"Isomap finds fewer than {count} axes. Ask for fewer --components.") from error
    message = (
        f"The rows fall into {n_islands} islands that share no neighbours. Isomap joined them at their closest rows, "
        "so their shapes and the distances between them are not to be trusted."
    )
    return places, (Finding("disconnected", "warning", (), message, {"islands": n_islands}),) * (n_islands > 1)


def _count_islands(anchors: Points, k: int) -> int:
    from scipy import sparse

    ends, n_rows = anchors.nearest(anchors.rows, k + 1)[1].ravel(), len(anchors.rows)
    links = sparse.csr_array((np.ones(len(ends)), (np.arange(n_rows).repeat(k + 1), ends)), (n_rows, n_rows))
    return int(sparse.csgraph.connected_components(links, directed=False)[0])


def _tsne(anchors: Points, count: int, seed: int) -> Any:
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(anchors.rows) - 1) / 3)
    return TSNE(count, perplexity=perplexity, max_iter=750, random_state=seed).fit_transform(anchors.rows)


def _umap(anchors: Points, count: int, seed: int) -> Any:
    """It is given exact neighbours, which saves it from compiling its own search."""
    from umap import UMAP

    distances, nearest = anchors.nearest(anchors.rows, k := min(15, len(anchors.rows) // 2))
    given = nearest.astype(np.int32), distances.astype(np.float32)
    layout = UMAP(k, count, n_epochs=200, random_state=seed, precomputed_knn=given, force_approximation_algorithm=True)
    return layout.fit_transform(anchors.rows)
